"""Applying a batch's rewards to the ledger and to what the runs have learned."""

from collections.abc import Sequence

from twodoors.domain.decisions import Decision
from twodoors.domain.rewards import Credit, Delivery, Outcome, Receipt, receipt, rule
from twodoors.domain.runs import PRIMARY
from twodoors.domain.time import SECOND
from twodoors.engine.serving.batch import Batch
from twodoors.engine.serving.targeting import Reward, Target, Targeting
from twodoors.errors import TwodoorsError
from twodoors.store import rewards
from twodoors.store.database import Row
from twodoors.store.rewards import DeliveryKey, OutcomeKey

_NOTHING_YET = Outcome()
_NOT_EXPOSED = "This decision is deferred. Confirm it with POST /expose before rewarding it."
_NO_DECISION = (
    "This unit had no counted decision for that experiment or goal when the event was first sent. "
    "Call /choose first, and reward a slate's items by their decision_id."
)


class Crediting:
    def __init__(self, batch: Batch, items: Sequence[Reward]) -> None:
        self._batch = batch
        self._targeting = Targeting(batch, items)
        self._outcomes: dict[OutcomeKey, Outcome] = {}
        self._deliveries: dict[DeliveryKey, Delivery] = {}
        self._rows: list[Row] = []
        self._changed: dict[OutcomeKey, Outcome] = {}
        self._lessons: dict[int, list[tuple[Decision, float | None, float]]] = {}

    async def plan(self) -> None:
        await self._targeting.plan()

    async def apply(self) -> None:
        batch = self._batch
        targeted = await self._targeting.read()
        keys = {
            (decision.run_id, decision.id, goal, item.request.event_id or "")
            for item, targets in targeted
            for decision, goal in targets
        }
        self._outcomes, self._deliveries = await rewards.earlier(batch.connection, keys)
        for item, targets in targeted:
            item.result = self._answer(item, targets)
        await rewards.add(batch.connection, self._rows, self._changed)
        await self._targeting.write()
        for run_id, lessons in self._lessons.items():
            state = batch.states[run_id]
            credited, before, after = zip(*lessons, strict=True)
            state.agent.rewarded(state.clock / SECOND, await batch.served(state, credited), before, after)

    def _answer(self, item: Reward, targets: Sequence[Target]) -> Receipt | TwodoorsError:
        """One experiment's refusal does not keep a goal's reward from the others."""
        if not targets:
            return Receipt(status="ignored", results=[], detail=_NO_DECISION)
        results, refusals = [], []
        for decision, goal in targets:
            state = self._batch.states[decision.run_id]
            run = state.run
            credit: Credit = {
                "experiment": run.spec.key,
                "arm": run.arm_keys[decision.arm],
                "status": "ignored",
            }
            results.append(credit)
            try:
                self._credit(item, decision, goal, credit)
            except TwodoorsError as refusal:
                state.tick(self._batch.now)
                state.refused += 1
                credit["detail"] = refusal.detail
                refusals.append(refusal)
        return refusals[0] if len(refusals) == len(targets) else receipt(results)

    def _credit(self, item: Reward, decision: Decision, goal: str, credit: Credit) -> None:
        if decision.counted_at is None:
            credit["detail"] = _NOT_EXPOSED
            return
        state, now, request = self._batch.states[decision.run_id], self._batch.now, item.request
        key = (decision.run_id, decision.id, goal)
        event = (*key, request.event_id or "")
        before, earlier = self._outcomes.get(key, _NOTHING_YET), self._deliveries.get(event)
        # Judged at the time that `tick` will give. So a window that has closed by the run's clock is final.
        late = max(now, state.clock + 1) > decision.counted_at + state.run.window
        delivery = Delivery(request.reward, item.caller.trusted, late)
        credit["status"], after = rule(
            state.run.spec.reward, goal, before, delivery, earlier, request.event_id is not None
        )
        if after is None:
            return
        change = (after.total or 0.0) - (before.total or 0.0)
        self._rows.append(
            (decision.run_id, state.tick(now), *event[1:], earlier is not None, *delivery, change)
        )
        self._deliveries[event] = delivery
        self._outcomes[key] = self._changed[key] = after
        state.rewards += credit["status"] == "applied"
        state.late += credit["status"] == "late"
        if goal == PRIMARY and after.total is not None and after.total != before.total:
            self._lessons.setdefault(decision.run_id, []).append((decision, before.total, after.total))
