"""Finding the decisions that each reward credits."""

from collections.abc import Iterator, Sequence
from hmac import compare_digest
from typing import NamedTuple

from twodoors.domain.decisions import Decision, DecisionRef, unknown_decision
from twodoors.domain.people import Holdings
from twodoors.domain.rewards import Receipt, RewardRequest
from twodoors.domain.runs import PRIMARY, Run
from twodoors.engine.holdings import read_holdings
from twodoors.engine.serving.batch import Batch, Item
from twodoors.errors import InvalidError, TwodoorsError
from twodoors.store import decisions, events
from twodoors.store.events import Event, EventKey

Reward = Item[RewardRequest, Receipt]
Target = tuple[Decision, str]
"""A decision, and the goal as its ledger names it."""


class _ByUnit(NamedTuple):
    unit_id: str
    runs: list[tuple[Run, str]]
    event_keys: list[EventKey]
    """Where an earlier delivery of this event would be, one for each linked id. Empty without an event id."""


class Targeting:
    def __init__(self, batch: Batch, items: Sequence[Reward]) -> None:
        self._batch = batch
        self._items = items
        self._by_decision: dict[Reward, tuple[DecisionRef, str]] = {}
        self._by_unit: dict[Reward, _ByUnit] = {}
        self._events: dict[EventKey, Event] = {}
        self._new_events: dict[EventKey, Event] = {}
        self._found: dict[tuple[int, int], Decision] = {}

    async def plan(self) -> None:
        batch = self._batch
        for item in self._items:
            request = item.request
            try:
                if request.decision_id is not None:
                    ref = batch.need_decision(request.decision_id)
                    self._by_decision[item] = (ref, _ledger_goal(batch.runs[ref.run_id], request.goal))
                elif request.unit_id is not None:
                    self._by_unit[item] = self._plan_unit(request, request.unit_id)
            except TwodoorsError as error:
                batch.refuse(item, error)
        if keys := {key for each in self._by_unit.values() for key in each.event_keys}:
            self._events = await events.find(batch.connection, keys)
            for event in self._events.values():
                for run_id, _, _ in event.targets:
                    if run := batch.catalog.runs.get(run_id):
                        batch.need(run)

    async def read(self) -> list[tuple[Reward, list[Target]]]:
        """Each reward that names something real, in order, and its targets as the ledger stands."""
        batch = self._batch
        wanted = {(ref.run_id, ref.id) for ref, _ in self._by_decision.values()}
        wanted.update(target[:2] for event in self._events.values() for target in event.targets)
        self._found = await decisions.by_id(batch.connection, wanted)
        units = ((run, each.unit_id) for each in self._by_unit.values() for run, _ in each.runs)
        holdings = await read_holdings(batch.connection, batch.people, units)
        targeted = []
        for item in self._items:
            if item in self._by_decision:
                (run_id, decision_id, secret), goal = self._by_decision[item]
                decision = self._found.get((run_id, decision_id))
                if decision is None or not compare_digest(decision.secret, secret):
                    item.result = unknown_decision()
                else:
                    targeted.append((item, [(decision, goal)]))
            elif item in self._by_unit:
                targeted.append((item, self._unit_targets(item, self._by_unit[item], holdings)))
        return targeted

    async def write(self) -> None:
        """Fix what each new event credited, unless every delivery of it was refused."""
        fixed: dict[EventKey, Event] = {}
        for item, (_, _, keys) in self._by_unit.items():
            if keys and keys[0] in self._new_events and not isinstance(item.result, TwodoorsError):
                event = fixed.setdefault(keys[0], self._new_events[keys[0]])
                if item.result["status"] == "applied" and item.request.reward > 0:
                    fixed[keys[0]] = event._replace(earned=True)
        await events.add(self._batch.connection, fixed, self._batch.now)

    def _plan_unit(self, request: RewardRequest, unit_id: str) -> _ByUnit:
        batch, goal = self._batch, request.goal or ""
        if request.experiment is not None:
            run = batch.need(batch.catalog.run(request.experiment))
            experiment_id, runs = run.experiment_id, [(run, _ledger_goal(run, request.goal))]
        else:
            batch.doubts_catalog = True
            experiment_id = 0
            runs = [(batch.need(run), run.goals[goal]) for run in batch.catalog.by_goal.get(goal, ())]
        if request.event_id is None:
            return _ByUnit(unit_id, runs, [])
        digest = events.digest(goal, request.event_id)
        return _ByUnit(
            unit_id, runs, [(experiment_id, other, digest) for other in batch.people.person(unit_id).ids]
        )

    def _unit_targets(self, item: Reward, plan: _ByUnit, holdings: Holdings) -> list[Target]:
        runs, keyed = self._batch.runs, item.caller.trusted
        earlier = (event for key in plan.event_keys if (event := self._events.get(key)))
        first = max(earlier, key=lambda event: event.keyed, default=None)
        targets = [target for target in first.targets if target[0] in runs] if first else []
        if first is None or (keyed and not first.keyed):
            # A delivery without a key binds one with a key only where there is an amount to replace.
            targets = targets if first and first.earned else []
            targets += self._latest(plan, holdings, {runs[run_id].experiment_id for run_id, _, _ in targets})
            if plan.event_keys:
                key = plan.event_keys[0]
                self._events[key] = self._new_events[key] = Event(keyed, False, targets)
        # A decision that an old event credited may have been pruned since.
        return [(found, goal) for run_id, at, goal in targets if (found := self._found.get((run_id, at)))]

    def _latest(
        self, plan: _ByUnit, holdings: Holdings, credited: set[int]
    ) -> Iterator[tuple[int, int, str]]:
        """The unit's counted decision in each experiment but those `credited` already."""
        for run, goal in plan.runs:
            decision = holdings.decision(run, plan.unit_id)
            # A unit does not say which slot of a slate earned the reward.
            if decision and decision.counted_at and not decision.slot and run.experiment_id not in credited:
                self._found[run.id, decision.id] = decision
                yield run.id, decision.id, goal


def _ledger_goal(run: Run, goal: str | None) -> str:
    if goal is None:
        return PRIMARY
    if goal not in run.goals:
        raise InvalidError(
            "unknown_goal",
            f'Experiment "{run.spec.key}" has no goal "{goal}". Leave the goal out, or add it to the '
            "experiment's reward.secondary_goals.",
        )
    return run.goals[goal]
