import asyncio
from itertools import count

import httpx
import numpy as np
import pytest

from tests.simulator.live.relay import relay
from tests.support.api import ADMIN_KEY
from twodoors.errors import UnavailableError
from twodoors.policies import EpsilonGreedy, Fixed, Ucb
from twodoors.simulator.comparison import compare
from twodoors.simulator.live.connections import Address
from twodoors.simulator.live.outbox import Earned, Outbox
from twodoors.simulator.live.plan import Plan
from twodoors.simulator.live.replay import create, replay
from twodoors.simulator.scenario import Arm, Scenario
from twodoors.simulator.sources import load_scenario, parse_policy

PAYING = load_scenario(None, ["a=1x2", "b=1x-5"], visitors=12)
FALLBACK = {"arm": "a", "decision_id": None, "reason": "fallback", "counted": None}


def play(url, plan, patience=15):
    async def run():
        address = Address(url, ADMIN_KEY, patience)
        return await replay(address, plan, await create(address, plan))

    return asyncio.run(run())


def at_calls(numbers, meddle):
    calls = count(1)
    return lambda body, forward: meddle(body, forward) if next(calls) in numbers else forward(body)


@pytest.mark.parametrize("batch", [1, 20])
def test_retries_and_returning_visitors_count_once(service, batch):
    scenario = load_scenario("testbed", visitors=120)
    result = play(
        service.url,
        Plan(scenario, EpsilonGreedy(), batch=batch, first_together=40, retries=0.3, returning=0.3),
    )
    books = result.traffic.books
    assert result.differences == []
    assert sum(arm.n for arm in result.arms()) == books.rewards == 120
    assert books.retries > 40
    assert books.returns > 20


def test_a_seed_fixes_what_each_visitor_pays_however_they_are_sent(sqlite_service):
    def q(**options):
        plan = Plan(load_scenario("two-doors", visitors=60), Fixed(weights={"A": 0, "B": 1}), **options)
        return play(sqlite_service.url, plan).arms()[1].q

    assert q(batch=1) == pytest.approx(q(batch=9, first_together=40, retries=0.5)) != q(seed=1)


def test_delays_and_the_window_are_compressed(sqlite_service):
    scenario = load_scenario(None, ["a=1", "b=1"], 24, visitors=100, visitors_per_day=20, window_hours=2400)
    seen, waits = {}, []

    def choose(body, forward):
        response = forward(body)
        seen[response.json()["decision_id"]] = len(seen)
        return response

    def reward(body, forward):
        waits.append(len(seen) - seen[body["decision_id"]])
        return forward(body)

    with relay(sqlite_service, choose=choose, reward=reward) as url:
        result = play(url, Plan(scenario, Fixed(), concurrency=1, rate=100))
    assert result.differences == []
    assert len(waits) == 100
    assert 12 < np.mean(waits) < 22
    assert result.seconds > 0.9
    assert result.as_json()["reward"] == {"type": "binary", "window_seconds": 22}


def test_a_reward_goes_once_when_due_or_before_its_window_closes():
    outbox, soon, slow = Outbox(), Earned("1", "a", 1), Earned("2", "a", 1)
    outbox.hold(soon, due=10, deadline=5)
    outbox.hold(slow, due=99, deadline=6)
    assert [outbox.take(9, 0), outbox.take(10, 0), outbox.take(11, 6), outbox.take()] == [
        [],
        [soon],
        [slow],
        [],
    ]
    assert outbox.hurried == 1


@pytest.mark.parametrize("committed", [False, True])
def test_a_choose_that_falls_back_is_counted_exactly_once(sqlite_service, committed):
    def fall_back(body, forward):
        if committed:
            forward(body)
        return httpx.Response(200, json=FALLBACK)

    with relay(sqlite_service, choose=at_calls({3}, fall_back)) as url:
        result = play(url, Plan(PAYING, Fixed()))
    assert result.differences == []
    assert sum(arm.n for arm in result.arms()) == 12
    assert result.traffic.meter.resent == 1


@pytest.mark.parametrize(
    ("late", "lost", "known_late"), [({2, 5}, (), 2), ((), {2}, 0), ({2}, {2}, 0), ({2}, {2, 6}, 0)]
)
def test_the_check_holds_when_rewards_are_late_or_their_answers_lost(sqlite_service, late, lost, known_late):
    calls = count(1)

    def reward(body, forward):
        call = next(calls)
        sqlite_service.clock.skip(3600 * (call in late))
        response = forward(body)
        return None if call in lost else response

    with relay(sqlite_service, reward=reward) as url:
        result = play(url, Plan(PAYING, Fixed()))
    assert result.differences == []
    assert (result.stats["late_rewards"], result.traffic.books.late) == (len(late), known_late)


def acknowledge_and_drop(status):
    return lambda body, forward: httpx.Response(200, json={"status": status})


def count_twice(body, forward):
    forward(body | {"unit_id": "stranger"})
    return forward(body)


@pytest.mark.parametrize(
    ("route", "call", "meddle", "difference"),
    [
        ("reward", 1, acknowledge_and_drop("applied"), "has Q ="),
        ("reward", 1, acknowledge_and_drop("duplicate"), "has Q ="),
        ("reward", 1, acknowledge_and_drop("late"), "late rewards"),
        ("reward", 1, lambda body, forward: forward(body | {"event_id": "another"}), "not answered as dup"),
        ("choose", 1, count_twice, "has N ="),
        ("choose", 2, lambda body, forward: forward(body | {"unit_id": "other"}), "another decision"),
    ],
)
def test_the_check_finds_a_service_that_miscounts(sqlite_service, route, call, meddle, difference):
    retries = float("has Q" not in difference and "late" not in difference)
    with relay(sqlite_service, **{route: at_calls({call}, meddle)}) as url:
        result = play(url, Plan(PAYING, Fixed(), retries=retries))
    assert difference in " ".join(result.differences)


def test_a_contextual_policy_gets_each_visitors_context(sqlite_service):
    arms = [Arm(key=key, rate=0.9, lifts={f"device={other}": 0}) for key, other in ("pt", "tp")]
    scenario = Scenario(arms=arms, features={"device": ["p", "t"]}, visitors=300)
    plan = Plan(scenario, parse_policy("linucb", scenario), batch=10, first_together=10)
    result = play(sqlite_service.url, plan)
    assert result.differences == []
    blind_regret = 300 * 0.9 / 2
    assert 0 < result.traffic.books.regret < blind_regret / 3


@pytest.mark.parametrize("lost", [(), {3}])
def test_each_slot_of_a_slate_is_a_decision_even_if_its_answer_is_lost(sqlite_service, lost):
    arms = [Arm(key="a", amounts=[2]), Arm(key="b", amounts=[6])]
    plan = Plan(Scenario(arms=arms, slots=[1, 0.5], visitors=12), Fixed(), retries=1)
    firsts = []

    def choose(body, forward):
        response = forward(body)
        firsts.append(response.json()["arm"])
        return None if len(firsts) in lost else response

    with relay(sqlite_service, choose=choose) as url:
        result = play(url, plan)
    assert result.differences == []
    assert [arm.n for arm in result.arms()] == [12 + len(lost)] * 2
    seen = [arm for call, arm in enumerate(firsts, 1) if call not in lost]
    assert result.traffic.books.regret == 2 * seen.count("a")


def test_a_lasting_outage_stops_the_replay(sqlite_service):
    with (
        relay(sqlite_service, choose=lambda *_: None) as url,
        pytest.raises(UnavailableError, match="was out"),
    ):
        play(url, Plan(PAYING, Fixed()), patience=0.1)


def test_a_greedy_learner_hears_from_its_first_visitors_one_by_one(sqlite_service):
    calls = []

    def noting(route):
        return lambda body, forward: calls.append(route) or forward(body)

    with relay(sqlite_service, choose=noting("choose"), reward=noting("reward")) as url:
        play(url, Plan(PAYING, EpsilonGreedy(epsilon=0), concurrency=64))
    assert calls == ["choose", "reward"] * 12


def test_ucb_gets_no_larger_batches_than_in_process(sqlite_service):
    def requests(policy):
        return len(
            play(sqlite_service.url, Plan(PAYING, policy, batch=6, first_together=6)).traffic.meter.choose
        )

    assert (requests(Fixed()), requests(Ucb())) == (2, 12)


def test_regret_over_http_is_the_regret_in_process(sqlite_service):
    scenario, policy = load_scenario(None, ["a=20%", "b=90%"], visitors=800), EpsilonGreedy(epsilon=0.4)
    regrets = compare(scenario, {"it": policy}, runs=500).outcomes["it"].regrets
    plans = [Plan(scenario, policy, seed, batch=50) for seed in range(2)]
    live = np.mean([play(sqlite_service.url, plan).traffic.books.regret for plan in plans])
    allowed = 4.5 * regrets.std() / np.sqrt(len(plans))
    assert abs(live - regrets.mean()) < allowed < 0.3 * regrets.mean()
