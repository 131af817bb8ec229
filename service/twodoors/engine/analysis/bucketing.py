"""Adding decisions and rewards to the time series as they come, without waiting for windows to close."""

from typing import NamedTuple

import numpy as np

from twodoors.domain.runs import Run
from twodoors.domain.time import SECOND
from twodoors.store import buckets, pages, tallies
from twodoors.store.database import Connection, Row
from twodoors.store.pages import Span
from twodoors.store.tallies import Cursor

SERIES = "series"
"""The cursor's name. It holds the decisions counted, and the rewards that arrived, up to its position."""
MINUTE, QUARTER_HOUR, HOUR, DAY = (seconds * SECOND for seconds in (60, 900, 3600, 86400))
WIDTHS = (HOUR, QUARTER_HOUR, MINUTE, SECOND)
"""Every time zone is a whole number of quarter hours from UTC."""
KEPT_FOR = {SECOND: 10 * MINUTE, MINUTE: DAY}
"""How far back from the cursor the fine buckets reach. The others stay for good."""
# With many arms nearly every decision has a bucket of its own, and one commit must write them all.
_PAGE_CELLS, _FEWEST_DECISIONS, _PAGE_DECISIONS, _PAGE_REWARDS = 60_000, 2000, 3000, 2000


class Additions(NamedTuple):
    start: int
    cursor: Cursor
    rows: list[Row]

    async def save(self, connection: Connection, run: Run) -> bool:
        """Add the rows, unless another replica has added any of them first."""
        won = await tallies.advance(connection, run.id, SERIES, self.start, self.cursor)
        if won:
            await buckets.add(connection, self.rows)
            await buckets.drop(
                connection, [(run.id, width, _oldest(width, self.cursor.position)) for width in KEPT_FOR]
            )
        return won


async def bucket_page(connection: Connection, run: Run, cursor: Cursor, until: int) -> Additions:
    """What the next page of the ledger adds. A reward goes to the bucket of its decision."""
    span, size = Span(run.id, cursor.position, until), len(run.arm_keys)
    most = min(max(_PAGE_CELLS // size, _FEWEST_DECISIONS), _PAGE_DECISIONS)
    span = await pages.shortened(connection, span, most, rewards=_PAGE_REWARDS)
    times, arms = await pages.counted(connection, span, {"counted_at": int, "arm": int})
    credited_times, credited_arms, firsts, changes = await pages.arrivals(connection, run, span)
    time, arm = np.array(times + credited_times, np.int64), np.array(arms + credited_arms, np.int64)
    amounts = np.zeros((3, len(time)))
    amounts[0, : len(times)] = 1
    amounts[1, : len(times)] = run.spec.reward.missing == "zero"
    amounts[1:, len(times) :] = firsts, changes
    rows: list[Row] = []
    for width in WIDTHS:
        kept = time >= _oldest(width, until)
        cells, cell = np.unique(time[kept] // width * size + arm[kept], return_inverse=True)
        sums = (np.bincount(cell, amount[kept]).tolist() for amount in amounts)
        rows += [
            (run.id, width, key // size * width, key % size, int(served), int(n), total)
            for key, served, n, total in zip(cells.tolist(), *sums, strict=True)
        ]
    return Additions(cursor.position, Cursor(span.until, cursor.first_at or min(times, default=None)), rows)


def _oldest(width: int, position: int) -> int:
    return (position - KEPT_FOR[width]) // width * width if width in KEPT_FOR else 0
