"""Unit ids that belong to one person."""

from collections.abc import Collection, Iterable

from twodoors.domain.people import People
from twodoors.store import tables
from twodoors.store.database import Connection


async def people(connection: Connection, unit_ids: Collection[str]) -> People:
    rows = await connection.fetch_each(
        "SELECT own.unit_id, own.person, other.unit_id FROM links own "
        "JOIN links other ON other.person = own.person WHERE own.unit_id = $1",
        [(unit_id,) for unit_id in unit_ids],
    )
    linked: dict[str, list[str]] = {}
    for unit_id, person, other in rows:
        ids = linked.setdefault(unit_id, [person])
        if other != person:
            ids.append(other)
    return People(linked)


async def join(connection: Connection, unit_ids: Iterable[str], person: str) -> None:
    await connection.insert(tables.links, [(unit_id, person) for unit_id in unit_ids], replace=True)
