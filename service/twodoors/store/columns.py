"""Long results, fetched a column at a time."""

from collections.abc import Mapping
from typing import Any

from pydantic_core import from_json

from twodoors.store.database import Connection

# SQLite's JSON rounds a real to 15 digits, while `quote` keeps every bit.
_AS_JSON = {
    int: "json_group_array({0})",
    str: "json_group_array({0})",
    float: "'[' || group_concat(quote({0})) || ']'",
    bytes: "json_group_array(hex({0}))",
}


async def fetch_columns(
    connection: Connection, kinds: Mapping[str, type], source: str, *parameters: Any
) -> list[list[Any]]:
    """The named columns of the query `source`, in no set order of rows. Reals and bytes must not be NULL.

    They travel as one row, because SQLite's reader thread would wait its turn for the GIL at each of many.
    """
    on_sqlite = connection.dialect == "sqlite"
    gathered = (
        (_AS_JSON[kind] if on_sqlite else "array_agg({0})").format(name) for name, kind in kinds.items()
    )
    [row] = await connection.fetch(f"SELECT {', '.join(gathered)} FROM ({source}) AS source", *parameters)
    if not on_sqlite:
        return [column or [] for column in row]
    columns = (from_json(text or "[]", cache_strings=False) for text in row)
    return [
        list(map(bytes.fromhex, column)) if kind is bytes else column
        for column, kind in zip(columns, kinds.values(), strict=True)
    ]
