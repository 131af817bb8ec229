# First:            echo "POSTGRES_PASSWORD=$(openssl rand -hex 24)" >> .env
# One service:      docker compose up                              http://localhost:8000
# Three replicas:   docker compose --profile replicas up proxy     http://localhost:8080
#
# Ports are published on loopback. Set PUBLISH_ON=0.0.0.0 to open them, once TLS is in front.

name: twodoors

x-password: &password ${POSTGRES_PASSWORD:?put a random one in .env, as the top of docker-compose.yml shows}

x-confined: &confined
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]

# A setting with no value here is taken from the shell or from .env.
x-settings: &settings
  PGPASSWORD: *password
  TWODOORS_ADMIN_KEY:
  TWODOORS_ALLOWED_ORIGINS:
  TWODOORS_DRAIN_SECONDS:
  TWODOORS_KEYLESS_RATE:
  TWODOORS_LOG_LEVEL:
  TWODOORS_REQUIRE_KEY:
  TWODOORS_ROOT_PATH:
  TWODOORS_TRUSTED_PROXIES:

services:
  twodoors:
    <<: *confined
    build: .
    environment:
      <<: *settings
      TWODOORS_DATABASE_URL: postgresql://twodoors@postgres/twodoors
    ports: ["${PUBLISH_ON:-127.0.0.1}:8000:8000"]
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256m
    environment:
      POSTGRES_USER: twodoors
      POSTGRES_PASSWORD: *password
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      # Over TCP, because the server that makes the database at first start listens on a socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=twodoors]
      interval: 2s
      start_period: 60s

  pgbouncer:
    <<: *confined
    profiles: [replicas]
    build: {context: deploy, dockerfile: pgbouncer.Dockerfile}
    environment:
      PGHOST: postgres
      PGDATABASE: twodoors
      PGUSER: twodoors
      PGPASSWORD: *password
    depends_on:
      postgres: {condition: service_healthy}

  replica:
    <<: *confined
    profiles: [replicas]
    build: .
    deploy: {replicas: 3}
    environment:
      <<: *settings
      TWODOORS_DATABASE_URL: postgresql://twodoors@pgbouncer:6432/twodoors
      # Replicas publish no port, so only this file's own services can reach them.
      TWODOORS_TRUSTED_PROXIES: 10.0.0.0/8,172.16.0.0/12,192.168.0.0/16
    depends_on: [pgbouncer]

  proxy:
    <<: *confined
    profiles: [replicas]
    image: haproxy:3.2
    volumes: [./deploy/haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro]
    ports: ["${PUBLISH_ON:-127.0.0.1}:8080:8080"]
    depends_on:
      replica: {condition: service_healthy}

volumes:
  postgres:
