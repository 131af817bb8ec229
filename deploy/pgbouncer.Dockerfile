# PgBouncer's makers publish no image, so this takes Debian's package.
ARG BASE_IMAGE=debian:stable-slim
FROM ${BASE_IMAGE}
RUN apt-get update \
    && apt-get install --yes --no-install-recommends pgbouncer \
    && rm -rf /var/lib/apt/lists/*
COPY --chmod=755 pgbouncer.sh /usr/local/bin/pgbouncer.sh
USER nobody
ENTRYPOINT ["pgbouncer.sh"]
