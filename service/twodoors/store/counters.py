"""Named counters. Changing one locks it until the transaction ends, so its values commit in order."""

from typing import Literal

from twodoors.store.database import Connection

Name = Literal["catalog", "links"]
_VALUE = "SELECT value FROM counters WHERE name = $1"


async def read(connection: Connection, name: Name) -> int:
    [(value,)] = await connection.fetch(_VALUE, name)
    return int(value)


async def lock(connection: Connection, name: Name) -> None:
    await connection.fetch_each(_VALUE, [(name,)], lock=True)


async def advance(connection: Connection, name: Name) -> int:
    [(value,)] = await connection.execute(
        "UPDATE counters SET value = value + 1 WHERE name = $1 RETURNING value", name
    )
    return int(value)
