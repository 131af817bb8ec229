"""Drawing arms, and making decisions of them."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from pydantic_core import to_json

from twodoors.domain.choices import ChooseRequest
from twodoors.domain.decisions import SECRET_BYTES, Decision
from twodoors.domain.runs import Run
from twodoors.domain.time import SECOND
from twodoors.engine.serving.batch import Batch, as_served
from twodoors.engine.states import RunState
from twodoors.policies import Context, Draws, FloatArray
from twodoors.store import decisions, vectors


class _Counted(NamedTuple):
    """What a run's agent learns, once all of the batch is drawn."""

    decisions: list[Decision]
    vectors: list[FloatArray]
    contexts: list[Context]


class Assignments:
    """The decisions that are made in one batch."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._decisions: list[Decision] = []
        self._counted: dict[int, _Counted] = {}
        self._vectors: list[tuple[int, int, bytes]] = []

    def draw(
        self, run: Run, usable: tuple[int, ...], count: int, requests: Sequence[ChooseRequest]
    ) -> list[list[Decision]]:
        """A slate of `count` decisions for each request."""
        state = self._batch.states[run.id]
        agent, now = state.agent, self._batch.now / SECOND
        contexts = [request.context or {} for request in requests] if agent.needs_contexts else None
        draws = agent.draw(
            now,
            self._batch.rng,
            len(requests),
            run.mask(usable),
            count=count,
            contexts=contexts,
            beaten=state.beaten,
        )
        slates = self._record(state, requests, draws)
        shown = [i for i, request in enumerate(requests) if not request.defer]
        counted = self._counted.setdefault(run.id, _Counted([], [], []))
        counted.decisions.extend(decision for i in shown for decision in slates[i])
        if agent.needs_vectors:
            # One object for each distinct vector, which lets the agent handle it once.
            rows = list(draws.vectors)
            counted.vectors.extend(rows[row] for row in draws.vector[shown].ravel().tolist())
        if contexts is not None:
            counted.contexts.extend(contexts[i] for i in shown for _ in range(count))
        return slates

    async def write(self) -> None:
        for run_id, counted in self._counted.items():
            if counted.decisions:
                state, served = self._batch.states[run_id], as_served(counted.decisions)
                served.vectors, served.contexts = counted.vectors or None, counted.contexts or None
                state.agent.decided(state.clock / SECOND, served)
        await vectors.add(self._batch.connection, self._vectors)
        await decisions.add(self._batch.connection, self._decisions)

    def _record(
        self, state: RunState, requests: Sequence[ChooseRequest], draws: Draws
    ) -> list[list[Decision]]:
        run, now, ranked = state.run, self._batch.now, draws.arms.shape[1] > 1
        secrets, used = os.urandom(SECRET_BYTES * draws.arms.size), 0
        vector_ids: dict[int, int] = {}
        slates = []
        for request, arms, rows in zip(requests, draws.arms.tolist(), draws.vector.tolist(), strict=True):
            unit_id = request.unit_id
            context = to_json(request.context).decode() if request.context else None
            slate = []
            for slot, arm in enumerate(arms):
                at, row = state.tick(now), rows[slot]
                if row not in vector_ids:
                    vector_ids[row] = self._log_vector(state, vectors.as_bytes(draws.vectors[row]), at)
                decision = Decision(
                    run.id,
                    at,
                    secrets[used : (used := used + SECRET_BYTES)],
                    arm,
                    unit_id,
                    run.spec.sticky and unit_id is not None,
                    None if request.defer else at,
                    draws.vectors.item(row, arm),
                    vector_ids[row],
                    slot + 1 if ranked else None,
                    context,
                )
                slate.append(decision)
            slates.append(slate)
            self._decisions += slate
        state.decisions += draws.arms.size
        return slates

    def _log_vector(self, state: RunState, chances: bytes, decision_id: int) -> int:
        if chances != state.last_vector[0]:
            state.last_vector = (chances, decision_id)
            self._vectors.append((state.run.id, decision_id, chances))
        return state.last_vector[1]
