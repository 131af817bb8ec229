"""Creating experiments and changing them. Every change is logged, and none loses a number."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from twodoors.domain import edits
from twodoors.domain.edits import Patch
from twodoors.domain.experiments import Arm, ArmPatch, Spec
from twodoors.domain.runs import Run, Status
from twodoors.engine import states
from twodoors.engine.catalog import Catalog, CatalogCache
from twodoors.engine.states import RunState
from twodoors.errors import ConflictError, NotFoundError
from twodoors.store import counters, experiments
from twodoors.store import states as stored_states
from twodoors.store.database import Connection, Database
from twodoors.store.experiments import Change

_EDIT_SECONDS = 5


class _Edit(NamedTuple):
    connection: Connection
    catalog: Catalog
    revision: int
    """Never used twice, so it also serves as the id of whatever the edit creates."""
    now: int
    actor: str

    async def lock(self, key: str) -> RunState:
        run = self.catalog.run(key)
        return (await states.load(self.connection, [run], lock=True))[run.id]

    async def store(self, state: RunState, run: Run, action: str, changes: dict[str, Any]) -> Run:
        state.run = run = replace(run, revision=self.revision)
        await experiments.save_run(self.connection, run)
        await experiments.log_change(self.connection, run, state.tick(self.now), action, self.actor, changes)
        await states.save(self.connection, [state])
        return run

    async def start_run(self, spec: Spec, after: Run | None, action: str, changes: dict[str, Any]) -> Run:
        experiment_id, number = (after.experiment_id, after.number + 1) if after else (self.revision, 1)
        run = Run(self.revision, experiment_id, number, self.revision, spec, "running", None, self.now, None)
        return await self.store(RunState(run, run.new_agent()), run, action, changes)


class Experiments:
    def __init__(self, database: Database, catalogs: CatalogCache) -> None:
        self._database = database
        self._catalogs = catalogs

    async def create(self, spec: Spec, actor: str) -> Run:
        async with self._edit(actor) as edit:
            if spec.key in edit.catalog.current:
                raise ConflictError(
                    "experiment_exists",
                    f'Experiment "{spec.key}" already exists. Pick another key, or change it with PATCH.',
                )
            await experiments.add(edit.connection, edit.revision, spec.key, edit.now)
            return await edit.start_run(spec, None, "created", {})

    async def update(self, key: str, patch: Patch, actor: str) -> Run:
        return await self._update(key, lambda _: patch, actor)

    async def add_arms(self, key: str, arms: Sequence[Arm], actor: str) -> Run:
        def patch(run: Run) -> Patch:
            if taken := set(run.arm_keys).intersection(arm.key for arm in arms):
                raise ConflictError(
                    "arm_exists",
                    f'Experiment "{key}" already has the arm "{min(taken)}". Change it with PATCH.',
                )
            return Patch(arms=list(arms))

        return await self._update(key, patch, actor)

    async def update_arm(self, key: str, arm: str, change: ArmPatch, actor: str) -> Run:
        def patch(run: Run) -> Patch:
            if arm not in run.arm_keys:
                raise NotFoundError(
                    "unknown_arm",
                    f'Experiment "{key}" has no arm "{arm}". Add it with POST /experiments/{key}/arms.',
                )
            return Patch(arms=[Arm(key=arm, **change.model_dump(exclude_unset=True))])

        return await self._update(key, patch, actor)

    async def pause(self, key: str, actor: str) -> Run:
        return await self._set_status(key, "paused", None, "paused", actor)

    async def resume(self, key: str, actor: str) -> Run:
        return await self._set_status(key, "running", None, "resumed", actor)

    async def conclude(self, key: str, winner: str, actor: str, *, if_revision: int | None = None) -> Run:
        """With `if_revision`, an experiment that has been changed since then is left as it is."""
        return await self._set_status(key, "concluded", winner, "concluded", actor, if_revision)

    async def reset(self, key: str, patch: Patch, actor: str) -> Run:
        async with self._edit(actor) as edit:
            state = await edit.lock(key)
            old = state.run
            spec = edits.patched(old.spec, patch, replace_arms=True)
            state.run = replace(old, revision=edit.revision, ended_at=state.tick(edit.now))
            await experiments.save_run(edit.connection, state.run)
            await states.save(edit.connection, [state])
            return await edit.start_run(spec, old, "reset", edits.differences(old.spec, spec))

    async def delete(self, key: str, confirmation: str | None, actor: str) -> None:
        async with self._edit(actor) as edit:
            runs = edit.catalog.runs_of(edit.catalog.run(key))
            rows = await stored_states.read(edit.connection, (run.id for run in runs), lock=True)
            if confirmation != key and any(row.decisions for row in rows.values()):
                raise ConflictError(
                    "confirmation_needed",
                    f'Deleting "{key}" destroys its decisions and rewards. To go ahead, add ?confirm={key}. '
                    "To keep them, conclude it instead.",
                )
            await experiments.delete(edit.connection, runs[0].experiment_id, edit.revision)
            await stored_states.delete(edit.connection, rows)

    async def history(self, key: str) -> list[Change]:
        async with self._catalogs.read() as (connection, catalog):
            return await experiments.history(connection, catalog.runs_of(catalog.run(key)))

    async def _update(self, key: str, patch: Callable[[Run], Patch], actor: str) -> Run:
        async with self._edit(actor) as edit:
            state = await edit.lock(key)
            run = replace(state.run, spec=edits.patched(state.run.spec, patch(state.run)))
            changes = edits.differences(state.run.spec, run.spec)
            if not changes:
                return state.run
            _require_winner_in_service(run)
            if state.decisions:
                edits.require_same_run(key, changes)
                state.agent = state.agent.edited(run.spec.policy, run.arm_keys)
            else:
                state.agent = run.new_agent()
            return await edit.store(state, run, "edited", changes)

    async def _set_status(
        self,
        key: str,
        status: Status,
        winner: str | None,
        action: str,
        actor: str,
        if_revision: int | None = None,
    ) -> Run:
        async with self._edit(actor) as edit:
            state = await edit.lock(key)
            old = state.run
            run = replace(old, status=status, winner=None if winner is None else old.arm(winner))
            if (run.status, run.winner) == (old.status, old.winner) or if_revision not in (
                None,
                old.revision,
            ):
                return old
            if old.status == "concluded" and winner is None:
                raise ConflictError(
                    "concluded",
                    f'Experiment "{key}" is concluded, and everyone has been served its winner. Conclude '
                    f"it again with another winner, or start a new run with POST /experiments/{key}/reset.",
                )
            _require_winner_in_service(run)
            changes: dict[str, Any] = {"status": {"from": old.status, "to": status}}
            if winner is not None:
                changes["winner"] = {"from": old.winner_key, "to": winner}
            return await edit.store(state, run, action, changes)

    @asynccontextmanager
    async def _edit(self, actor: str) -> AsyncIterator[_Edit]:
        async with self._database.write(_EDIT_SECONDS) as connection:
            # Advanced only after the refresh, so that an edit that fails leaves no trace in the cache.
            await counters.lock(connection, "catalog")
            catalog = await self._catalogs.refresh(connection)
            revision = await counters.advance(connection, "catalog")
            yield _Edit(connection, catalog, revision, self._database.now(), actor)
        await self._catalogs.fresh()


def _require_winner_in_service(run: Run) -> None:
    if run.winner is not None and run.winner not in run.in_service:
        raise ConflictError(
            "retired_winner",
            f'"{run.winner_key}" cannot be both the winner and retired. Pick another winner.',
        )
