"""Counting decisions that were deferred."""

from collections.abc import Iterable, Sequence
from hmac import compare_digest

from twodoors.domain.choices import ExposeRequest, Exposure
from twodoors.domain.decisions import Decision, DecisionRef, unknown_decision
from twodoors.domain.people import Holdings
from twodoors.domain.runs import Run
from twodoors.domain.time import SECOND
from twodoors.engine.holdings import read_holdings
from twodoors.engine.serving.batch import Batch, Item
from twodoors.errors import TwodoorsError
from twodoors.store import decisions, links


class Exposures:
    """Deferred decisions whose windows open in this batch."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._by_run: dict[int, list[Decision]] = {}

    def count(self, decision: Decision) -> Decision:
        counted = decision._replace(counted_at=self._batch.states[decision.run_id].tick(self._batch.now))
        self._by_run.setdefault(decision.run_id, []).append(counted)
        return counted

    async def write(self) -> None:
        batch = self._batch
        for run_id, counted in self._by_run.items():
            state = batch.states[run_id]
            await decisions.mark_counted(batch.connection, counted)
            state.agent.decided(state.clock / SECOND, await batch.served(state, counted))


class Exposing:
    def __init__(self, batch: Batch, items: Sequence[Item[ExposeRequest, Exposure]]) -> None:
        self._batch = batch
        self._items = items
        self._open: list[tuple[Item[ExposeRequest, Exposure], DecisionRef]] = []

    async def plan(self) -> None:
        for item in self._items:
            try:
                self._open.append((item, self._batch.need_decision(item.request.decision_id)))
            except TwodoorsError as error:
                self._batch.refuse(item, error)

    async def apply(self) -> None:
        batch = self._batch
        found = await decisions.by_id(batch.connection, {(ref.run_id, ref.id) for _, ref in self._open})
        exposures, holdings = Exposures(batch), await self._holdings(found.values())
        for item, (run_id, decision_id, secret) in self._open:
            decision = found.get((run_id, decision_id))
            if decision is None or not compare_digest(decision.secret, secret):
                item.result = unknown_decision()
                continue
            run = batch.runs[run_id]
            item.result = answer = Exposure(
                experiment=run.spec.key,
                arm=run.arm_keys[decision.arm],
                decision_id=decision.wire_id,
                status="duplicate",
                counted=True,
            )
            if decision.counted_at is not None:
                continue
            if obstacle := _obstacle(run, decision, holdings):
                answer.update({"status": "ignored", "counted": False, "detail": obstacle})
            else:
                answer["status"] = "applied"
                found[run_id, decision_id] = counted = exposures.count(decision)
                holdings.hold(counted)
        await exposures.write()

    async def _holdings(self, found: Iterable[Decision]) -> Holdings:
        """The decisions of the people that these were deferred for, if they have several ids."""
        batch = self._batch
        units = {(batch.runs[each.run_id], each.unit_id) for each in found if each.sticky and each.unit_id}
        people = await links.people(batch.connection, {unit_id for _, unit_id in units})
        return await read_holdings(
            batch.connection, people, (each for each in units if each[1] in people.linked)
        )


def _obstacle(run: Run, decision: Decision, holdings: Holdings) -> str | None:
    if run.ended_at is not None:
        return "The experiment was reset after this decision was made. Choose again."
    if run.status != "running":
        return f"The experiment is {run.status}, so it counts no new decisions."
    if run.spec.arms[decision.arm].retired:
        return "This arm has been retired, so it counts no new decisions."
    if (
        decision.sticky
        and decision.unit_id
        and (held := holdings.decision(run, decision.unit_id))
        and held.counted_at
    ):
        return "This unit has been counted already, under an id that is linked to it. Choose again."
    return None
