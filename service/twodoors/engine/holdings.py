"""Reading the decisions that units hold."""

from collections.abc import Iterable

from twodoors.domain.people import Holdings, People
from twodoors.domain.runs import Run
from twodoors.store import decisions
from twodoors.store.database import Connection


async def read_holdings(connection: Connection, people: People, units: Iterable[tuple[Run, str]]) -> Holdings:
    """For each (run, unit id), and every id that is linked to it."""
    keys: dict[bool, set[tuple[int, str]]] = {True: set(), False: set()}
    for run, unit_id in units:
        wanted = keys[run.spec.sticky]
        if (person := people.linked.get(unit_id)) is None:
            wanted.add((run.id, unit_id))
        elif (run.id, unit_id) not in wanted:
            wanted.update((run.id, other) for other in person.ids)
    held = await decisions.by_unit(connection, keys[True], sticky=True)
    if keys[False]:
        held += await decisions.by_unit(connection, keys[False], sticky=False)
    return Holdings(people, held)
