"""Finding the decisions that each reward credits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hmac import compare_digest

from twodoors.domain.decisions import Decision, DecisionRef, unknown_decision
from twodoors.domain.rewards import Receipt, RewardRequest
from twodoors.domain.runs import PRIMARY, Run
from twodoors.engine.batch import Batch, Item, held_decisions
from twodoors.errors import InvalidError, TwodoorsError
from twodoors.store import decisions, events
from twodoors.store.events import Event, EventKey

Reward = Item[RewardRequest, Receipt]
Target = tuple[Decision, str]
"""A decision, and the goal as its ledger names it."""


@dataclass(slots=True)
class _ByUnit:
    item: Reward
    unit_id: str
    runs: list[tuple[Run, str]]
    event_keys: list[EventKey]
    """Where an earlier delivery of this event would be, one for each linked id. Empty without an event id."""


class Targeting:
    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._by_decision: list[tuple[Reward, DecisionRef, str]] = []
        self._by_unit: list[_ByUnit] = []
        self._events: dict[EventKey, Event] = {}
        self._new_events: dict[EventKey, Event] = {}
        self._found: dict[tuple[int, int], Decision] = {}
        self._held: dict[tuple[int, str], Decision] = {}

    async def plan(self, items: Sequence[Reward]) -> None:
        batch = self._batch
        for item in items:
            request = item.request
            try:
                if request.decision_id is not None:
                    ref = batch.need_decision(request.decision_id)
                    self._by_decision.append((item, ref, _ledger_goal(batch.runs[ref.run_id], request.goal)))
                elif request.unit_id is not None:
                    self._by_unit.append(self._plan_unit(item, request.unit_id))
            except TwodoorsError as error:
                batch.refuse(item, error)
        if keys := {key for each in self._by_unit for key in each.event_keys}:
            self._events = await events.find(batch.connection, keys)
            for event in self._events.values():
                for run_id, _, _ in event.targets:
                    if run := batch.catalog.runs.get(run_id):
                        batch.need(run)

    async def read(self) -> list[tuple[Reward, list[Target]]]:
        """Each reward that names something real, and its targets as the ledger stands."""
        batch = self._batch
        wanted = {(ref.run_id, ref.id) for _, ref, _ in self._by_decision}
        wanted.update(target[:2] for event in self._events.values() for target in event.targets)
        self._found = await decisions.by_id(batch.connection, wanted)
        targeted = []
        for item, (run_id, decision_id, secret), goal in self._by_decision:
            decision = self._found.get((run_id, decision_id))
            if decision is None or not compare_digest(decision.secret, secret):
                item.result = unknown_decision()
            else:
                targeted.append((item, [(decision, goal)]))
        if self._by_unit:
            units = [(run, each.unit_id) for each in self._by_unit for run, _ in each.runs]
            self._held = await held_decisions(batch.connection, batch.people, units)
            targeted += [(each.item, self._unit_targets(each)) for each in self._by_unit]
        return targeted

    async def write(self) -> None:
        """Fix what each new event credited, unless every delivery of it was refused."""
        taken = {
            each.event_keys[0]
            for each in self._by_unit
            if each.event_keys and not isinstance(each.item.result, TwodoorsError)
        }
        fixed = {key: event for key, event in self._new_events.items() if key in taken}
        await events.add(self._batch.connection, fixed, self._batch.now)

    def _plan_unit(self, item: Reward, unit_id: str) -> _ByUnit:
        batch, request = self._batch, item.request
        if request.experiment is not None:
            run = batch.need(batch.catalog.run(request.experiment))
            experiment_id, goal = run.experiment_id, _ledger_goal(run, request.goal)
            runs = [(run, goal)]
        else:
            experiment_id, goal = 0, request.goal or ""
            batch.doubts_catalog = True
            runs = [(batch.need(run), run.goals[goal]) for run in batch.catalog.by_goal.get(goal, ())]
        if request.event_id is None:
            return _ByUnit(item, unit_id, runs, [])
        digest = events.digest(goal, request.event_id)
        return _ByUnit(
            item, unit_id, runs, [(experiment_id, other, digest) for other in batch.people.ids(unit_id)]
        )

    def _unit_targets(self, reward: _ByUnit) -> list[Target]:
        batch, keyed = self._batch, reward.item.caller.trusted
        earlier = [event for key in reward.event_keys if (event := self._events.get(key))]
        first = max(earlier, key=lambda event: event.keyed, default=None)
        fixed = [target for target in first.targets if target[0] in batch.runs] if first else []
        # A delivery without a key must not keep one with a key from the experiments that it missed.
        if first is None or (keyed and not first.keyed):
            fixed += self._latest(reward, {batch.runs[run_id].experiment_id for run_id, _, _ in fixed})
            if reward.event_keys:
                self._events[reward.event_keys[0]] = self._new_events[reward.event_keys[0]] = Event(
                    keyed, fixed
                )
        # A decision that an old event credited may have been pruned since.
        return [(found, goal) for run_id, at, goal in fixed if (found := self._found.get((run_id, at)))]

    def _latest(self, reward: _ByUnit, credited: set[int]) -> Iterator[tuple[int, int, str]]:
        """The unit's counted decision in each experiment but those `credited` already."""
        for run, goal in reward.runs:
            decision = self._batch.people.decision(run, reward.unit_id, self._held)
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
