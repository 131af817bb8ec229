"""Looking units up, and linking their ids."""

from typing import NamedTuple

from twodoors.domain.decisions import Decision
from twodoors.domain.people import MAX_LINKED_IDS
from twodoors.domain.runs import Run
from twodoors.engine.catalog import CatalogCache
from twodoors.engine.holdings import read_holdings
from twodoors.errors import ConflictError
from twodoors.store import counters, links
from twodoors.store.database import Database


class Conflict(NamedTuple):
    """Two ids of one person that were shown different arms."""

    run: Run
    source: Decision
    target: Decision


class Units:
    def __init__(self, database: Database, catalogs: CatalogCache) -> None:
        self._database = database
        self._catalogs = catalogs

    async def look_up(self, key: str, unit_id: str, number: int | None = None) -> tuple[Run, Decision | None]:
        async with self._catalogs.read() as (connection, catalog):
            run = catalog.run(key, number)
            holdings = await read_holdings(
                connection, await links.people(connection, [unit_id]), [(run, unit_id)]
            )
            return run, holdings.decision(run, unit_id)

    async def link(self, source: str, target: str) -> list[Conflict]:
        async with self._database.write() as connection:
            await counters.lock(connection, "links")
            before = await links.people(connection, {source, target})
            person = before.person(target).joined_by(before.person(source))
            if len(person.ids) > MAX_LINKED_IDS:
                raise ConflictError(
                    "too_many_links",
                    f"One unit has at most {MAX_LINKED_IDS} ids. Check that many people do not share one.",
                )
            if len(person.ids) > len(before.person(target).ids):
                await links.save(connection, person)
        async with self._catalogs.read() as (connection, catalog):
            runs = [run for run in catalog.current.values() if run.spec.sticky]
            held = await read_holdings(
                connection, before, ((run, each) for run in runs for each in (source, target))
            )
        pairs = ((run, held.decision(run, source), held.decision(run, target)) for run in runs)
        return [
            Conflict(run, one, other)
            for run, one, other in pairs
            if one and other and one.counted_at and other.counted_at and one.arm != other.arm
        ]
