# Any Debian-like image with Python 3.11 or later will do.
ARG BASE_IMAGE=python:3.13-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /source
RUN python3 -m venv /opt/twodoors
COPY pyproject.toml constraints.txt README.md ./
COPY migrations migrations
COPY service service
RUN /opt/twodoors/bin/pip install --no-cache-dir --constraint constraints.txt '.[parquet]' \
    && /opt/twodoors/bin/pip uninstall --yes pip

FROM ${BASE_IMAGE}
RUN groupadd --gid 10001 twodoors \
    && useradd --uid 10001 --gid 10001 --home-dir /data --no-create-home --shell /usr/sbin/nologin twodoors \
    && install --directory --owner 10001 --group 10001 --mode 700 /data
COPY --from=build /opt/twodoors /opt/twodoors
ENV PATH=/opt/twodoors/bin:$PATH \
    PYTHONDONTWRITEBYTECODE=1 \
    TWODOORS_DATABASE_URL=sqlite:////data/twodoors.db
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
# Liveness, not readiness: restarting the service during a database outage would end its fallback answers.
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000, 3); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["twodoors"]
CMD ["serve", "--host", "0.0.0.0"]
