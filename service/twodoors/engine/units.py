"""Looking units up, and linking their ids."""

from typing import NamedTuple

from twodoors.domain.decisions import Decision
from twodoors.domain.people import MAX_LINKED_IDS, People
from twodoors.domain.runs import Run
from twodoors.engine.batch import held_decisions
from twodoors.engine.catalog import CatalogCache
from twodoors.errors import ConflictError
from twodoors.store import counters, links
from twodoors.store.database import Database


class Conflict(NamedTuple):
    """Two ids of one person that were shown different arms. Each keeps its own."""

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
            people = await links.people(connection, [unit_id])
            return run, people.decision(
                run, unit_id, await held_decisions(connection, people, [(run, unit_id)])
            )

    async def link(self, source: str, target: str) -> list[Conflict]:
        async with self._database.write() as connection:
            await counters.lock(connection, "links")
            before = await links.people(connection, {source, target})
            # The person is known by the id that came first, so that signing in keeps a guest's holdout too.
            groups = (before.ids(target), before.ids(source))
            ids = list(
                dict.fromkeys(
                    each for group in (groups if len(groups[0]) > 1 else groups[::-1]) for each in group
                )
            )
            if len(ids) > MAX_LINKED_IDS:
                raise ConflictError(
                    "too_many_links",
                    f"One unit has at most {MAX_LINKED_IDS} ids. Check that many people do not share one.",
                )
            if len(ids) > len(groups[0]):
                await links.join(connection, ids, ids[0])
        after = People({source: ids, target: ids})
        async with self._catalogs.read() as (connection, catalog):
            runs = [run for run in catalog.current.values() if run.spec.sticky]
            held = await held_decisions(connection, after, [(run, target) for run in runs])
        pairs = ((run, after.decision(run, source, held), after.decision(run, target, held)) for run in runs)
        return [
            Conflict(run, one, other) for run, one, other in pairs if one and other and one.arm != other.arm
        ]
