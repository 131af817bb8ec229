"""Erasing a person. Their decisions and rewards stay as numbers that lead to nobody."""

import asyncio
from typing import NamedTuple

from twodoors.store import counters, erasing, links, states
from twodoors.store.database import Connection, Database

_ROWS_A_STEP = 200


class Erased(NamedTuple):
    ids: int
    decisions: int


async def erase(database: Database, unit_id: str) -> Erased:
    """In short steps. The links go last, so that after a failure the same call finds every id again."""
    clean: set[str] = set()
    decisions, known = 0, False
    while True:
        async with database.write() as connection:
            await counters.lock(connection, "links")
            ids = (await links.people(connection, [unit_id])).person(unit_id).ids
            if (other := next((each for each in ids if each not in clean), None)) is None:
                await erasing.unlink(connection, ids)
                break
            found = await _anonymise_some(connection, other)
            decisions += found
            if found or await erasing.remove_events(connection, other, _ROWS_A_STEP):
                known = True
            else:
                clean.add(other)
        await asyncio.sleep(0)
    await database.scrub()
    return Erased(len(clean) if known or len(clean) > 1 else 0, decisions)


async def _anonymise_some(connection: Connection, unit_id: str) -> int:
    keys = await erasing.decisions_of(connection, unit_id, _ROWS_A_STEP)
    # Under the runs' locks, so that no reward slips in between a decision's change and its rewards'.
    await states.read(connection, {run_id for run_id, _ in keys}, lock=True)
    await erasing.anonymise(connection, keys)
    return len(keys)
