"""Each arm's decisions and rewards over time."""

from collections.abc import Sequence
from typing import Any

from twodoors.store.columns import fetch_columns
from twodoors.store.database import Connection, Row


async def add(connection: Connection, rows: Sequence[Row]) -> None:
    """Add each (run id, width, start, arm, served, n, total) to its bucket."""
    await connection.execute_each(
        "INSERT INTO buckets VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (run_id, width, start, arm) "
        "DO UPDATE SET served = buckets.served + $5, n = buckets.n + $6, total = buckets.total + $7",
        rows,
    )


async def drop(connection: Connection, spans: Sequence[tuple[int, int, int]]) -> None:
    """For each (run id, width, time), remove the buckets that start before that time."""
    await connection.execute_each(
        "DELETE FROM buckets WHERE run_id = $1 AND width = $2 AND start < $3", spans
    )


async def summed(
    connection: Connection, run_id: int, width: int, start: int, end: int, step: int
) -> list[list[Any]]:
    """Columns of step number, arm, served, n and total, for the buckets of one width in [start, end)."""
    source = """
    SELECT (start - $3) / $5 AS step, arm, CAST(sum(served) AS BIGINT) AS served, CAST(sum(n) AS BIGINT) AS n,
      sum(total) AS total
    FROM buckets WHERE run_id = $1 AND width = $2 AND start >= $3 AND start < $4 GROUP BY 1, 2"""
    kinds = {"step": int, "arm": int, "served": int, "n": int, "total": float}
    return await fetch_columns(connection, kinds, source, run_id, width, start, end, step)


async def last_start(connection: Connection, run_id: int, width: int) -> int | None:
    [(start,)] = await connection.fetch(
        "SELECT max(start) FROM buckets WHERE run_id = $1 AND width = $2", run_id, width
    )
    return None if start is None else int(start)
