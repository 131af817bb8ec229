"""Unit ids that belong to one person."""

from collections.abc import Collection

from twodoors.domain.people import People, Person
from twodoors.store import tables
from twodoors.store.database import Connection


async def people(connection: Connection, unit_ids: Collection[str]) -> People:
    found = await connection.fetch_each(
        "SELECT person FROM links WHERE unit_id = $1", [(unit_id,) for unit_id in unit_ids]
    )
    if not found:
        return People({})
    ids: dict[str, list[str]] = {first_id: [] for (first_id,) in found}
    for first_id, unit_id in await connection.fetch_each(
        "SELECT person, unit_id FROM links WHERE person = $1 ORDER BY position", [(each,) for each in ids]
    ):
        ids[first_id].append(unit_id)
    persons = [Person(*each) for each in ids.items()]
    return People({unit_id: person for person in persons for unit_id in person.ids})


async def save(connection: Connection, person: Person) -> None:
    rows = [(unit_id, person.first_id, position) for position, unit_id in enumerate(person.ids)]
    await connection.insert(tables.links, rows, replace=True)
