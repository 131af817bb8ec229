"""The ledger in pages, by the time at which decisions were counted."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from twodoors.domain.runs import PRIMARY, Run
from twodoors.policies import FloatArray, IntArray
from twodoors.store import vectors
from twodoors.store.columns import fetch_columns
from twodoors.store.database import Connection

_CONTEXT_CHARACTERS = 2_000_000
_MADE = "decisions WHERE run_id = $1 AND id > $2 AND id <= $3"
_EXPOSED = "decisions WHERE run_id = $1 AND counted_at > $2 AND counted_at <= $3 AND counted_at > id"
_ARRIVED = "rewards WHERE run_id = $1 AND id > $2 AND id <= $3"
# Joins are written as look-ups, since a planner whose figures are stale would scan the whole run for them.
_TOTALS = f"""
SELECT decision_id, total FROM outcomes
WHERE run_id = $1 AND decision_id > $2 AND decision_id <= $3 AND goal = $4 AND total IS NOT NULL
UNION ALL SELECT * FROM (
  SELECT id, (SELECT total FROM outcomes WHERE run_id = $1 AND decision_id = id AND goal = $4) AS total
  FROM {_EXPOSED}
) AS exposed WHERE total IS NOT NULL"""
_VECTORS = f"""
SELECT id, chances FROM vectors WHERE run_id = $1 AND id <= $3
  AND id >= coalesce((SELECT max(id) FROM vectors WHERE run_id = $1 AND id <= $2), 0)
UNION ALL SELECT vector_id, (SELECT chances FROM vectors WHERE run_id = $1 AND id = vector_id)
FROM (SELECT DISTINCT vector_id FROM {_EXPOSED}) AS exposed"""
_IS_FIRST = """NOT EXISTS (
  SELECT 1 FROM rewards e
  WHERE e.run_id = r.run_id AND e.decision_id = r.decision_id AND e.goal = r.goal AND e.id + 0 < r.id
)"""


class Span(NamedTuple):
    """The times in (after, until] of one run."""

    run_id: int
    after: int
    until: int


@dataclass(frozen=True, eq=False)
class Page:
    """Counted decisions, oldest first. The i-th drew `arms[i]` from `vectors[vector[i]]`."""

    ids: IntArray
    counted_at: IntArray
    arms: IntArray
    vectors: FloatArray
    vector: IntArray
    rewards: dict[str, FloatArray]
    """What each decision counts for, by goal. NaN is no observation."""
    extra: dict[str, list[Any]]


async def first_time(connection: Connection, span: Span, *, rewards: bool = False) -> int | None:
    """When a decision was first made or exposed in the span, or, with `rewards`, rewarded."""
    return await _nth_time(connection, span, 0, 0 if rewards else None)


async def shortened(
    connection: Connection, span: Span, decisions: int, *, rewards: int | None = None, contexts: bool = False
) -> Span:
    """The start of the span that holds about this many rows, and no more context than fits in memory."""
    while True:
        end = await _nth_time(connection, span, decisions - 1, rewards and rewards - 1)
        span = span if end is None else span._replace(until=end)
        if not contexts or decisions == 1:
            return span
        [(size,)] = await connection.fetch(
            f"SELECT coalesce(sum(length(context)), 0) FROM ({_counted('context')}) AS page", *span
        )
        if size <= _CONTEXT_CHARACTERS:
            return span
        decisions = max(1, decisions * _CONTEXT_CHARACTERS // (2 * size))


async def counted(connection: Connection, span: Span, kinds: Mapping[str, type]) -> list[list[Any]]:
    """These columns of the decisions counted in the span, in no set order."""
    return await fetch_columns(connection, kinds, _counted(", ".join(kinds)), *span)


async def read(
    connection: Connection,
    run: Run,
    span: Span,
    goals: Iterable[str],
    extra: Mapping[str, type] | None = None,
) -> Page:
    """The decisions counted in the span, with their chances, rewards and any `extra` columns."""
    extra = extra or {}
    found = await counted(
        connection, span, {"id": int, "counted_at": int, "arm": int, "vector_id": int, **extra}
    )
    numbers = np.array(found[:4], np.intp)
    order = np.argsort(numbers[1], kind="stable")
    ids, counted_at, arms, vector_ids = numbers[:, order]
    used, vector = np.unique(vector_ids, return_inverse=True)
    rows = order.tolist() if extra else []
    return Page(
        ids,
        counted_at,
        arms,
        await _vectors(connection, span, used.tolist(), len(run.arm_keys)),
        vector,
        {goal: await _rewards(connection, run, span, goal, ids) for goal in goals},
        {name: [column[row] for row in rows] for name, column in zip(extra, found[4:], strict=True)},
    )


async def arrivals(connection: Connection, run: Run, span: Span) -> list[list[Any]]:
    """For each reward sent in the span: its decision's time and arm, and its change to N and total."""
    observes = f"CASE WHEN {_IS_FIRST} THEN 1 ELSE 0 END" if run.spec.reward.missing == "ignore" else "0"
    credited = "FROM decisions d WHERE d.run_id = r.run_id AND d.id = r.decision_id"
    source = f"""
    SELECT (SELECT counted_at {credited}) AS counted_at, (SELECT arm {credited}) AS arm,
      {observes} AS n, change
    FROM rewards r WHERE run_id = $1 AND id > $2 AND id <= $3 AND goal = '' AND NOT late"""
    return await fetch_columns(
        connection, {"counted_at": int, "arm": int, "n": int, "change": float}, source, *span
    )


def _counted(columns: str) -> str:
    return f"SELECT {columns} FROM {_MADE} AND counted_at = id UNION ALL SELECT {columns} FROM {_EXPOSED}"


async def _nth_time(connection: Connection, span: Span, decision: int, reward: int | None) -> int | None:
    streams = [("id", _MADE, decision), ("counted_at", _EXPOSED, decision)]
    if reward is not None:
        streams.append(("id", _ARRIVED, reward))
    ends = (f"(SELECT {time} FROM {rows} ORDER BY {time} LIMIT 1 OFFSET {n})" for time, rows, n in streams)
    [times] = await connection.fetch(f"SELECT {', '.join(ends)}", *span)
    return min((time for time in times if time is not None), default=None)


async def _vectors(connection: Connection, span: Span, used: list[int], arms: int) -> FloatArray:
    """A vector bears the id of the first decision drawn from it, so nearly all are found by range."""
    columns = await fetch_columns(connection, {"id": int, "chances": bytes}, _VECTORS, *span)
    stored = dict(zip(*columns, strict=True))
    missing = [(span.run_id, vector_id) for vector_id in used if vector_id not in stored]
    older = await vectors.by_id(connection, missing) if missing else {}
    table = np.zeros((len(used), arms))
    for row, vector_id in zip(table, used, strict=True):
        chances = vectors.unpack(stored[vector_id]) if vector_id in stored else older[span.run_id, vector_id]
        row[: len(chances)] = chances
    return table


async def _rewards(connection: Connection, run: Run, span: Span, goal: str, ids: IntArray) -> FloatArray:
    rewards = np.full(len(ids), np.nan if goal == PRIMARY and run.spec.reward.missing == "ignore" else 0.0)
    owners, totals = await fetch_columns(
        connection, {"decision_id": int, "total": float}, _TOTALS, *span, goal
    )
    # A decision made in the span may have been exposed after it, and is then not on this page.
    _, rows, found = np.intersect1d(ids, np.array(owners, np.intp), return_indices=True)
    rewards[rows] = np.array(totals)[found]
    return rewards
