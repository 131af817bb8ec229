"""Whole tables, read and written a page at a time."""

from collections.abc import AsyncIterator

from sqlalchemy import Boolean, LargeBinary, Table

from twodoors.store import tables
from twodoors.store.database import Connection, Row

_ROWS_A_PAGE, _BYTES_A_PAGE = 5000, 4_000_000


async def rows_of(connection: Connection, table: Table) -> AsyncIterator[list[Row]]:
    """Every row, in pages that grow while rows are small. Both databases give the same values."""
    names = table.columns.keys()
    key = [names.index(column.name) for column in table.primary_key]
    flags = [i for i, column in enumerate(table.columns) if isinstance(column.type, Boolean)]
    sized = [
        i
        for i, column in enumerate(table.columns)
        if isinstance(column.type, LargeBinary) or column.type.python_type is str
    ]
    select = f"SELECT {', '.join(names)} FROM {table.name}"
    order = ", ".join(names[i] for i in key)
    beyond = f"WHERE ({order}) > ({', '.join(f'${n}' for n in range(1, len(key) + 1))})"
    last: list[object] = []
    limit = 1
    while found := await connection.fetch(
        f"{select} {beyond if last else ''} ORDER BY {order} LIMIT {limit}",
        *last,
    ):
        rows = [list(row) for row in found]
        for row in rows:
            for i in flags:
                row[i] = None if row[i] is None else bool(row[i])
        yield list(map(tuple, rows))
        last = [rows[-1][i] for i in key]
        size = sum(len(row[i] or "") for row in rows for i in sized)
        limit = max(1, min(2 * limit, _ROWS_A_PAGE, len(rows) * _BYTES_A_PAGE // (size + 1)))


async def lock_if_empty(connection: Connection) -> bool:
    """Keep everyone else from writing to this PostgreSQL database, and say whether it holds no data."""
    await connection.fetch(f"LOCK TABLE {', '.join(tables.metadata.tables)} IN EXCLUSIVE MODE")
    for table in tables.metadata.sorted_tables:
        # The counters' rows come with the schema.
        if table is not tables.counters and await connection.fetch(f"SELECT 1 FROM {table.name} LIMIT 1"):
            return False
    return True


async def analyse(connection: Connection, table: Table) -> None:
    await connection.execute(f"ANALYZE {table.name}")
