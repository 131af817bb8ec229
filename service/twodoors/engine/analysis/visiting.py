"""One bounded visit to a run: reading what is new in its ledger, and folding it without any lock."""

import math
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from twodoors.domain.runs import Run
from twodoors.domain.time import SECOND
from twodoors.engine.analysis import folding
from twodoors.engine.analysis.bucketing import SERIES, Additions, bucket_page
from twodoors.engine.analysis.folding import Fold, Tally
from twodoors.store import pages, states, tallies
from twodoors.store.database import Connection
from twodoors.store.pages import Span
from twodoors.store.tallies import Cursor

_FOLD_SECONDS = 0.2
# Segments rewrite up to 52 sums where the reward rewrites one, so with many arms they are folded less often.
_MANY_ARMS, _SEGMENT_DELAY = 10, 20 * SECOND


@dataclass
class Visit:
    run: Run
    clock: int
    due_at: float = math.inf
    """When the next window closes."""
    behind: bool = False
    """Whether it stopped with work left."""
    results: list[Fold | Additions] = field(default_factory=list)
    """Still to be saved."""


async def visit_run(connection: Connection, run: Run) -> Visit:
    clock = (await states.read(connection, [run.id], lock=False))[run.id].clock
    visit = Visit(run, clock)
    cursors = await tallies.cursors(connection, run.id)
    series = cursors.get(SERIES, Cursor())
    if await pages.first_time(connection, Span(run.id, series.position, clock), rewards=True) is not None:
        additions = await bucket_page(connection, run, series, clock)
        visit.results.append(additions)
        visit.behind = additions.cursor.position < clock
    # Tallies that stand together share one reading of the ledger.
    together: dict[tuple[int, int], list[Tally]] = defaultdict(list)
    for tally in await folding.tallies_of(connection, run):
        delay = _SEGMENT_DELAY if tally.field is not None and len(run.arm_keys) > _MANY_ARMS else 0
        together[tally.cursor(cursors).position, delay].append(tally)
    for (position, delay), group in together.items():
        oldest = await pages.first_time(connection, Span(run.id, position, clock))
        if oldest is not None and oldest + run.window + delay <= clock:
            position = await _settle(connection, visit, group, cursors)
            oldest = await pages.first_time(connection, Span(run.id, position, clock))
        if oldest is not None:
            visit.due_at = min(visit.due_at, oldest + run.window + delay)
    return visit


async def _settle(
    connection: Connection, visit: Visit, group: Sequence[Tally], cursors: dict[str, Cursor]
) -> int:
    run, closed = visit.run, visit.clock - visit.run.window
    folds = [
        Fold(tally, tally.cursor(cursors), await tallies.parts(connection, run.id, tally.name))
        for tally in group
    ]
    deadline = time.monotonic() + _FOLD_SECONDS
    while (position := await folding.fold_page(connection, run, folds, closed)) < closed:
        if time.monotonic() > deadline:
            visit.behind = True
            break
    visit.results += folds
    return position
