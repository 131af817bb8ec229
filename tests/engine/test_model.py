"""Any order of requests and edits leaves N and Q where a plain model of the rules puts them."""

from dataclasses import dataclass, field
from itertools import count

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.support.api import ok

WINDOW = 3600
UNITS = st.sampled_from("uvwx")
AMOUNTS = st.sampled_from([0, 1, 2.5, 40, -3])
PICKS = st.integers(0, 99)
POLICIES = st.sampled_from(["epsilon_greedy", "fixed", "ucb", "gradient", "thompson"])
_examples = count()


@dataclass
class Decision:
    id: str
    run: int
    arm: str
    unit: str
    counted: bool
    closed: bool = False
    rewards: dict[str, float] = field(default_factory=dict)


class Experiment(RuleBasedStateMachine):
    def __init__(self, service):
        super().__init__()
        self.service = service
        self.prefix = f"{next(_examples)}-"
        self.run, self.paused = 1, False
        self.arms, self.retired = ["a", "b"], set()
        self.decisions, self.by_recency, self.sent = [], [], []
        self.person = {unit: [unit] for unit in "uvwx"}
        self.events = count()

    @initialize(
        sticky=st.booleans(),
        kind=st.sampled_from(["numeric", "binary"]),
        missing=st.sampled_from(["zero", "ignore"]),
        cap=st.sampled_from([None, 30]),
    )
    def create(self, sticky, kind, missing, cap):
        self.sticky, self.binary, self.missing, self.cap = sticky, kind == "binary", missing, cap
        reward = {"type": kind, "missing": missing, "max": cap, "window_seconds": WINDOW}
        self.key = self.service.create(sticky=sticky, reward=reward)

    def held_by(self, unit):
        theirs = [each for each in self.decisions if each.run == self.run and each.unit in self.person[unit]]
        if not self.sticky:
            return next((each for each in reversed(self.by_recency) if each in theirs), None)
        theirs.sort(key=lambda each: self.person[unit].index(each.unit))
        shown = [each for each in theirs if each.counted]
        return next(iter([each for each in shown if each.unit == unit] or shown or theirs), None)

    def count(self, decision):
        if not decision.counted:
            decision.counted = True
            self.by_recency.append(decision)

    @rule(unit=UNITS, defer=st.booleans())
    def choose(self, unit, defer):
        choice = self.service.choose(self.key, self.prefix + unit, defer=defer)
        decision = self.held_by(unit) if self.sticky else None
        if self.paused or (decision and decision.arm in self.retired):
            assert choice["reason"] == ("paused" if self.paused else "unavailable")
            return
        if decision is None:
            assert choice["reason"] == "assigned"
            assert choice["arm"] not in self.retired
            decision = Decision(choice["decision_id"], self.run, choice["arm"], unit, False)
            self.decisions.append(decision)
        if not defer:
            self.count(decision)
        assert (choice["decision_id"], choice["arm"], choice["counted"]) == (
            decision.id,
            decision.arm,
            decision.counted,
        )

    @precondition(lambda self: self.decisions)
    @rule(pick=PICKS)
    def expose(self, pick):
        decision = self.decisions[pick % len(self.decisions)]
        in_service = decision.run == self.run and not self.paused and decision.arm not in self.retired
        if in_service and not (self.sticky and self.held_by(decision.unit).counted):
            self.count(decision)
        assert (
            ok(self.service.public.post("/expose", json={"decision_id": decision.id}))["counted"]
            == decision.counted
        )

    @precondition(lambda self: self.decisions)
    @rule(pick=PICKS, amount=AMOUNTS)
    def reward_a_decision(self, pick, amount):
        decision = self.decisions[pick % len(self.decisions)]
        self.send({"decision_id": decision.id}, decision, amount, repeatable=decision.counted)

    @rule(unit=UNITS, amount=AMOUNTS)
    def reward_a_unit(self, unit, amount):
        self.send(
            {"experiment": self.key, "unit_id": self.prefix + unit},
            self.held_by(unit),
            amount,
            repeatable=True,
        )

    def send(self, names, decision, amount, repeatable):
        body = names | {"reward": amount, "event_id": f"e{next(self.events)}"}
        status = self.service.reward(**body)
        if decision is None or not decision.counted:
            assert status == "ignored"
        elif not decision.closed:
            decision.rewards[body["event_id"]] = amount
        if repeatable:
            self.sent.append(body)

    @precondition(lambda self: self.sent)
    @rule(pick=PICKS)
    def retry(self, pick):
        assert self.service.reward(**self.sent[pick % len(self.sent)]) in ("duplicate", "ignored")

    @rule(one=UNITS, other=UNITS)
    def link(self, one, other):
        self.service.link(self.prefix + one, self.prefix + other)
        joined = list(dict.fromkeys(self.person[other] + self.person[one]))
        self.person |= dict.fromkeys(joined, joined)

    @rule(policy=POLICIES, add=st.booleans(), toggle_b=st.booleans())
    def edit(self, policy, add, toggle_b):
        self.arms += [f"arm{len(self.arms)}"] * add
        self.retired ^= {"b"} if toggle_b else set()
        arms = [{"key": arm, "retired": arm in self.retired} for arm in self.arms]
        self.service.edit(self.key, policy={"type": policy}, arms=arms)

    @rule(event=st.sampled_from(["pause", "resume", "resume", "reset", "close windows"]))
    def lifecycle(self, event):
        if event == "close windows":
            self.service.clock.skip(WINDOW + 1)
            for decision in self.by_recency:
                decision.closed = True
            return
        self.service.act(self.key, event)
        self.paused = event == "pause"
        self.run += event == "reset"

    def total(self, decision):
        if self.binary:
            return float(any(amount > 0 for amount in decision.rewards.values()))
        return min(sum(decision.rewards.values()), self.cap or float("inf"))

    @invariant()
    def n_and_q_match(self):
        for run in range(max(1, self.run - 1), self.run + 1):
            observed = [
                each
                for each in self.by_recency
                if each.run == run and (each.rewards or self.missing == "zero")
            ]
            for arm in self.service.stats(self.key, run=run)["arms"]:
                totals = [self.total(each) for each in observed if each.arm == arm["key"]]
                assert arm["n"] == len(totals)
                assert arm["q"] == pytest.approx(sum(totals) / max(len(totals), 1), abs=1e-9)


def test_n_and_q_always_equal_a_simple_models(service):
    run_state_machine_as_test(
        lambda: Experiment(service), settings=settings(max_examples=20, stateful_step_count=40)
    )
