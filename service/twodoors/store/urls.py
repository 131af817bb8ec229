"""From a database URL to a database."""

from collections.abc import Callable
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

from twodoors.errors import InvalidError
from twodoors.store.database import Database

# Hosts add these for other drivers. asyncpg would pass them to the server, which would refuse them.
_FOREIGN_OPTIONS = ("pgbouncer", "connect_timeout", "channel_binding")


def database_at(url: str, clock: Callable[[], int] | None = None) -> Database:
    """Nothing is opened until it is used. `clock` stands in for the database's own."""
    scheme, _, rest = url.partition("://")
    dialect = scheme.partition("+")[0]
    if dialect == "sqlite" and rest.startswith("/") and rest not in ("/", "/:memory:"):
        from twodoors.store.sqlite import Sqlite

        return Sqlite(Path(rest[1:]), clock)
    if dialect in ("postgres", "postgresql"):
        from twodoors.store.postgres import Postgres

        address, _, query = rest.partition("?")
        options = [option for option in parse_qsl(query) if option[0] not in _FOREIGN_OPTIONS]
        return Postgres(f"postgresql://{address}?{urlencode(options)}", clock)
    raise InvalidError(
        "invalid_database_url",
        "The database URL must look like sqlite:///twodoors.db or postgresql://user:password@host/name.",
    )
