"""A run's changing state: locked, changed in memory, and written back with the ledger rows."""

from collections.abc import Collection, Iterable

import numpy as np

from twodoors.domain.runs import Run
from twodoors.policies import Agent, BoolArray
from twodoors.store import states
from twodoors.store.database import Connection, ContendedError
from twodoors.store.states import StateRow


class StaleRunError(ContendedError):
    """The run was edited or deleted after the catalog was read."""


class RunState:
    def __init__(self, run: Run, agent: Agent) -> None:
        self.run = run
        self.agent = agent
        self.clock = 0
        self.decisions = 0
        """Stored, whether counted or not."""
        self.rewards = 0
        self.late = 0
        self.refused = 0
        self.beaten: BoolArray | None = None
        """The arms that the verdict has shown to be beaten."""
        self.last_vector = (b"", 0)
        """The chances last stored, and their id."""
        self.stored_clock = 0

    def tick(self, now: int) -> int:
        """A time that is after all of the run's others. A state is saved only if it has ticked."""
        self.clock = now if now > self.clock else self.clock + 1
        return self.clock

    def restore(self, row: StateRow, arms: Iterable[tuple[int, bytes]]) -> None:
        self.clock = self.stored_clock = row.clock
        self.decisions, self.rewards, self.late, self.refused = (
            row.decisions,
            row.rewards,
            row.late,
            row.refused,
        )
        self.beaten = None
        if row.beaten:
            self.beaten = np.frombuffer(row.beaten.ljust(len(self.run.arm_keys), b"\0"), bool)
        self.last_vector = (b"", 0)
        self.agent.load(row.memory, arms)


async def load(
    connection: Connection, runs: Collection[Run], *, lock: bool, kept: dict[int, RunState] | None = None
) -> dict[int, RunState]:
    """These runs' states by id. Those in `kept` are taken out of it, and read again only as far as needed."""
    rows = await states.read(connection, (run.id for run in runs), lock=lock)
    loaded, behind = {}, {}
    for run in runs:
        row = rows.get(run.id)
        if row is None or row.revision != run.revision:
            raise StaleRunError
        state = kept.pop(run.id, None) if kept else None
        if state is None or state.run.revision != run.revision or state.clock > row.clock:
            state = RunState(run, run.new_agent())
        state.run = run
        loaded[run.id] = state
        if state.clock != row.clock:
            behind[run.id] = state
    if behind:
        arms: dict[int, list[tuple[int, bytes]]] = {run_id: [] for run_id in behind}
        since = [(run_id, state.clock) for run_id, state in behind.items()]
        for run_id, arm, memory in await states.arms_changed(connection, since):
            arms[run_id].append((arm, memory))
        for run_id, state in behind.items():
            state.restore(rows[run_id], arms[run_id])
    return loaded


async def save(connection: Connection, changed: Iterable[RunState]) -> None:
    rows, arm_rows = [], []
    for state in changed:
        run, clock = state.run, state.clock
        if clock == state.stored_clock:
            continue
        state.stored_clock = clock
        memory, arms = state.agent.dump()
        beaten = b"" if state.beaten is None else state.beaten.tobytes()
        counts = (state.decisions, state.rewards, state.late, state.refused)
        rows.append(StateRow(run.id, run.revision, clock, *counts, beaten, memory))
        arm_rows += [(run.id, arm, run.arm_keys[arm], clock, *totals) for arm, *totals in arms]
    await states.save(connection, rows, arm_rows)
