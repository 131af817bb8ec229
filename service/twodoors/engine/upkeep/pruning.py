"""Retention: deleting old decisions whose every effect is already held in a total.

Events are kept, since they are what stops a retry from reaching a unit's newer decision.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from dataclasses import astuple

from twodoors.domain.runs import Run
from twodoors.engine.analysis import folding
from twodoors.engine.analysis.bucketing import SERIES
from twodoors.engine.catalog import CatalogCache
from twodoors.engine.upkeep.replay import WHOLE_LEDGER_SECONDS, pruned_totals, replay
from twodoors.errors import ConflictError
from twodoors.store import entries, pages, pruning, states, tallies
from twodoors.store.database import Connection, Database
from twodoors.store.entries import END_OF_TIME, Entry
from twodoors.store.pages import Span
from twodoors.store.tallies import Cursor

_ROWS_A_STEP = 500
_STEP_SECONDS = 30
_REST_SECONDS = 0.01


async def prune(
    database: Database, catalogs: CatalogCache, age: int, *, dry_run: bool = False
) -> AsyncIterator[tuple[Run, int]]:
    """Delete what is older than `age`, and give each run with the number of decisions that it lost."""
    for run in sorted((await catalogs.fresh()).runs.values(), key=lambda run: run.id):
        removed = await _prune_decisions(database, run, database.now() - age, dry_run)
        if not dry_run:
            await _prune_vectors(database, run)
        yield run, removed


async def _folded_until(connection: Connection, run: Run) -> int:
    """Decisions counted up to this time are in every tally, and in the time series with their rewards."""
    cursors = await tallies.cursors(connection, run.id)
    positions = [tally.cursor(cursors).position for tally in await folding.tallies_of(connection, run)]
    charted = cursors.get(SERIES, Cursor()).position
    if await pages.first_time(connection, Span(run.id, charted, END_OF_TIME), rewards=True) is not None:
        positions.append(charted - run.window)
    return min(positions)


async def _prune_decisions(database: Database, run: Run, cutoff: int, dry_run: bool) -> int:
    async with database.read(_STEP_SECONDS) as connection:
        folded = min(cutoff, await _folded_until(connection, run))
    cutoff = min(cutoff, database.now() - run.window)
    may_serve_again = run.ended_at is None and run.status != "concluded"

    def expired(entry: Entry) -> bool:
        return (entry.counted_at is None or entry.counted_at <= folded) and not (
            entry.sticky and may_serve_again
        )

    removed = after = 0
    while True:
        # Looked at without the lock first, since most of a sticky run stays.
        async with database.read(_STEP_SECONDS) as connection:
            page = await entries.page(connection, run.id, after, cutoff, _ROWS_A_STEP)
        if not page:
            return removed
        if dry_run:
            removed += sum(map(expired, page))
        elif any(map(expired, page)):
            async with database.write(_STEP_SECONDS) as connection:
                removed += await _remove(connection, run, after, page[-1].id, expired)
            await asyncio.sleep(_REST_SECONDS)
        after = page[-1].id


async def _remove(
    connection: Connection, run: Run, after: int, until: int, expired: Callable[[Entry], bool]
) -> int:
    if not await states.read(connection, [run.id], lock=True):
        return 0
    doomed = list(filter(expired, await entries.page(connection, run.id, after, until, _ROWS_A_STEP)))
    totals = await pruned_totals(connection, run.id)
    if not all(replay(run, entry, totals[entry.arm]) for entry in doomed):
        raise ConflictError(
            "ledger_differs",
            f'Some decisions of "{run.spec.key}" disagree with their own rewards, so they were kept. '
            "Run `twodoors db verify`.",
        )
    changed = [(arm, *astuple(totals[arm])) for arm in {entry.arm for entry in doomed}]
    await pruning.remove(connection, run.id, [entry.id for entry in doomed], changed)
    return len(doomed)


async def _prune_vectors(database: Database, run: Run) -> None:
    # The tick comes first: a decision that the next read cannot see uses a vector stored after it.
    async with database.write(_STEP_SECONDS) as connection:
        ticked = await pruning.tick(connection, run.id)
    if ticked is None:
        return
    async with database.read(WHOLE_LEDGER_SECONDS) as connection:
        before = min(ticked, await pruning.oldest_vector_in_use(connection, run.id) or ticked)
    while True:
        async with database.write(_STEP_SECONDS) as connection:
            if await pruning.remove_vectors(connection, run.id, before, _ROWS_A_STEP) < _ROWS_A_STEP:
                return
        await asyncio.sleep(_REST_SECONDS)
