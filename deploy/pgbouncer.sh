#!/bin/sh
# Runs PgBouncer in front of the database that PGHOST, PGPORT, PGDATABASE, PGUSER and PGPASSWORD name.
# It reads its settings from files only, so they are written here and no secret is kept in an image.
set -eu
umask 077
folder=$(mktemp -d)

printf '"%s" "%s"\n' "$PGUSER" "$(printf %s "$PGPASSWORD" | sed 's/"/""/g')" >"$folder/users"
cat >"$folder/pgbouncer.ini" <<INI
[databases]
$PGDATABASE = host=$PGHOST port=${PGPORT:-5432}

[pgbouncer]
listen_addr = ${POOLER_HOST:-*}
listen_port = ${POOLER_PORT:-6432}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = $folder/users
pool_mode = transaction
default_pool_size = 40
max_client_conn = 1000
; By default it would wait 15 s before it tried a database that had been down, or looked its address up again.
server_login_retry = 0.5
server_connect_timeout = 2
dns_max_ttl = 1
dns_nxdomain_ttl = 1
log_connections = 0
log_disconnections = 0
INI

exec pgbouncer "$folder/pgbouncer.ini"
