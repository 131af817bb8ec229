"""Experiments, their runs' settings, and the history of both."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from twodoors.domain.experiments import Spec
from twodoors.domain.runs import Run
from twodoors.store import tables
from twodoors.store.database import Connection


class Change(NamedTuple):
    run: int
    at: int
    action: str
    actor: str
    changes: dict[str, Any]


async def add(connection: Connection, experiment_id: int, key: str, now: int) -> None:
    await connection.insert(tables.experiments, [(experiment_id, key, now)])


async def save_run(connection: Connection, run: Run) -> None:
    row = (run.id, run.experiment_id, run.number, run.revision, run.status, run.winner, run.started_at)
    await connection.insert(tables.runs, [(*row, run.ended_at, run.spec.model_dump_json())], replace=True)


async def runs_changed_since(connection: Connection, revision: int) -> dict[int, Run | None]:
    """By id, with None for a deleted run."""
    rows = await connection.fetch(
        "SELECT id, experiment_id, number, revision, spec, status, winner, started_at, ended_at "
        "FROM runs WHERE revision > $1",
        revision,
    )
    return {
        run_id: spec and Run(run_id, experiment_id, number, revision, Spec.model_validate_json(spec), *rest)
        for run_id, experiment_id, number, revision, spec, *rest in rows
    }


async def delete(connection: Connection, experiment_id: int, revision: int) -> None:
    """Free the key and leave tombstones. The sweeper removes the rest."""
    await connection.execute("DELETE FROM experiments WHERE id = $1", experiment_id)
    await connection.execute(
        "UPDATE runs SET spec = NULL, status = 'deleted', revision = $2 WHERE experiment_id = $1",
        experiment_id,
        revision,
    )


async def log_change(
    connection: Connection, run: Run, at: int, action: str, actor: str, changes: dict[str, Any]
) -> None:
    await connection.insert(tables.history, [(run.id, run.revision, at, action, actor, json.dumps(changes))])


async def history(connection: Connection, runs: Sequence[Run]) -> list[Change]:
    numbers = {run.id: run.number for run in runs}
    rows = await connection.fetch_each(
        "SELECT run_id, at, action, actor, changes FROM history WHERE run_id = $1 ORDER BY revision",
        [(run.id,) for run in runs],
    )
    return [
        Change(numbers[run_id], at, action, actor, json.loads(text))
        for run_id, at, action, actor, text in rows
    ]
