from collections import Counter
from math import sqrt

import pytest

from tests.support.api import ok, refused

EVEN = {"type": "fixed"}
GOOGLEBOT = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"


def uncounted(choice):
    assert (choice["decision_id"], choice["probability"], choice["counted"]) == (None, None, False)
    return choice["reason"], choice["arm"]


def test_a_choice_has_the_arm_its_payload_and_its_chance(service):
    key = service.create(arms=[{"key": "green", "payload": {"color": "#0a0"}}])
    response = service.public.post("/choose", json={"experiment": key, "unit_id": "u-17"})
    assert response.headers["cache-control"] == "no-store"
    assert ok(response) | {"decision_id": "…"} == {
        "experiment": key,
        "arm": "green",
        "payload": {"color": "#0a0"},
        "decision_id": "…",
        "probability": 1.0,
        "reason": "assigned",
        "counted": True,
    }


def test_a_unit_keeps_its_decision_through_a_change_of_policy_and_counts_once(service):
    key = service.create()
    first = service.choose(key, 42)
    service.edit(key, policy={"type": "thompson"})
    assert service.choose(key, "42") == first | {"reason": "sticky"}
    assert service.totals(key) == (1, 0)


def test_a_unit_that_appears_twice_in_a_batch_gets_one_decision(service):
    key = service.create()
    results = service.batch("choose", [{"experiment": key, "unit_id": "u"}] * 5)
    assert [result["reason"] for result in results] == ["assigned"] + ["sticky"] * 4
    assert len({result["decision_id"] for result in results}) == service.totals(key)[0] == 1


@pytest.mark.parametrize(("sticky", "unit"), [(True, None), (False, "u")])
def test_without_a_unit_or_stickiness_every_call_is_a_new_decision(service, sticky, unit):
    key = service.create(sticky=sticky)
    ids = [service.choose(key, unit)["decision_id"] for _ in range(5)]
    assert ids == sorted(set(ids))
    assert service.totals(key) == (5, 0)


def test_draws_match_the_reported_probabilities(service):
    key = service.create(arms=["a", "b", "c"], policy={"type": "epsilon_greedy", "epsilon": 0.3})
    service.reward(service.choose(key, eligible=["b"]), reward=5)
    draws = [each for _ in range(4) for each in service.batch("choose", [{"experiment": key}] * 1000)]
    seen = Counter(draw["arm"] for draw in draws)
    reported = {arm["key"]: arm["probability"] for arm in service.stats(key)["arms"]}
    assert reported == pytest.approx({"a": 0.1, "b": 0.8, "c": 0.1})
    assert all(draw["probability"] == pytest.approx(reported[draw["arm"]]) for draw in draws)
    for arm, chance in reported.items():
        assert abs(seen[arm] - 4000 * chance) < 4 * sqrt(4000 * chance * (1 - chance))


@pytest.mark.parametrize(("schedule", "epsilon"), [("linear", 0.2), ("exponential", 0.4), ("inverse", 0.5)])
def test_epsilon_decays_with_the_runs_decisions(service, schedule, epsilon):
    key = service.create(
        policy={"type": "decaying_epsilon", "start": 1, "end": 0.2, "steps": 50, "schedule": schedule}
    )
    service.batch("choose", [{"experiment": key}] * 100)
    assert service.stats(key)["epsilon"] == pytest.approx(epsilon)


def test_eligible_limits_the_draw_and_its_probabilities(service):
    key = service.create(arms=["a", "b", "c"], policy=EVEN)
    draws = service.batch("choose", [{"experiment": key, "eligible": ["c", "a", "c"]}] * 50)
    assert {(draw["arm"], draw["probability"]) for draw in draws} == {("a", 0.5), ("c", 0.5)}
    refused(service.public.post("/choose", json={"experiment": key, "eligible": ["z"]}), 422, "unknown_arm")


def test_the_first_reason_that_applies_wins(service):
    key = service.create(arms=["a", "b", "c"])
    service.choose(key, "u", eligible=["b"])
    service.edit(key, traffic=0)
    assert uncounted(service.choose(key, "other")) == ("holdout", "a")
    assert service.choose(key, "u")["reason"] == "sticky"
    assert uncounted(service.choose(key, "u", eligible=["c"])) == ("unavailable", "c")
    service.edit(key, arms=[{"key": "a", "retired": True}])
    assert uncounted(service.choose(key, "u", eligible=["c"], user_agent=GOOGLEBOT)) == ("bot", "c")
    service.act(key, "pause")
    assert uncounted(service.choose(key, "u", user_agent=GOOGLEBOT)) == ("paused", "b")
    service.act(key, "conclude", winner="c")
    assert uncounted(service.choose(key, "u")) == ("concluded", "c")
    assert uncounted(service.choose(key, "u", force="a")) == ("forced", "a")
    assert service.totals(key) == (1, 0)


def test_a_crawler_is_known_by_its_header_unless_a_server_forwards_the_visitors(service):
    key = service.create()

    def reason(**fields):
        body = {"experiment": key} | fields
        return ok(service.public.post("/choose", json=body, headers={"User-Agent": GOOGLEBOT}))["reason"]

    assert (reason(), reason(user_agent="Mozilla/5.0 Firefox/130.0")) == ("bot", "assigned")


def test_traffic_enrols_a_stable_share_evenly_and_independently_of_other_experiments(service):
    def enrolled(key):
        asks = [{"experiment": key, "unit_id": unit} for unit in range(10_000)]
        results = [
            each
            for start in range(0, 10_000, 1000)
            for each in service.batch("choose", asks[start : start + 1000])
        ]
        return {unit: result["arm"] for unit, result in enumerate(results) if result["counted"]}

    keys = [service.create(key=name, traffic=0.1, policy=EVEN) for name in ("tenth-one", "tenth-two")]
    one, two = map(enrolled, keys)
    assert abs(len(one) - 1000) < 4 * 30
    assert abs(Counter(one.values())["a"] - len(one) / 2) < 4 * 16
    assert abs(len(one.keys() & two.keys()) - 100) < 4 * 10
    service.edit(keys[0], traffic=0.2)
    assert enrolled(keys[0]).items() > one.items()


def test_a_deferred_decision_counts_once_it_is_exposed(service):
    key = service.create(reward={"window_seconds": 60})
    choice = service.choose(key, "u", defer=True)
    assert (choice["counted"], service.reward(choice), service.totals(key)) == (False, "ignored", (0, 0))
    service.clock.skip(600)
    exposures = [
        ok(service.public.post("/expose", json={"decision_id": choice["decision_id"]})) for _ in "12"
    ]
    assert [(each["status"], each["counted"]) for each in exposures] == [
        ("applied", True),
        ("duplicate", True),
    ]
    assert (service.reward(choice), service.totals(key)) == ("applied", (1, 1))


def test_a_plain_choose_counts_a_deferred_decision(service):
    key = service.create()
    deferred = service.choose(key, "u", defer=True)
    assert service.choose(key, "u", defer=True) == deferred | {"reason": "sticky"}
    assert service.choose(key, "u") == deferred | {"reason": "sticky", "counted": True}
    assert service.totals(key) == (1, 0)


def test_looking_a_unit_up_does_not_enrol_it(service):
    key = service.create()
    refused(service.admin.get(f"/experiments/{key}/units/shop%2F7"), 404, "not_enrolled")
    assert service.totals(key) == (0, 0)
    choice = service.choose(key, "shop/7")
    assert ok(service.admin.get(f"/experiments/{key}/units/shop%2F7"))["decision_id"] == choice["decision_id"]


def test_an_unknown_experiment_is_named(service):
    assert '"chekout"' in refused(service.public.post("/choose", json={"experiment": "chekout"}), 404)


def test_the_winner_is_served_even_when_only_retired_arms_are_eligible(service):
    key = service.create(arms=["a", {"key": "b", "retired": True}])
    refused(service.public.post("/choose", json={"experiment": key, "eligible": ["b"]}), 422, "no_usable_arm")
    service.act(key, "conclude", winner="a")
    assert uncounted(service.choose(key, eligible=["b"])) == ("concluded", "a")
