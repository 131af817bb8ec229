import random

import pytest

from tests.support.api import ok, refused


def send(client, choice, **fields):
    return client.post("/reward", json={"decision_id": choice["decision_id"]} | fields)


@pytest.mark.parametrize("missing", ["zero", "ignore"])
def test_n_and_q_equal_a_textbook_agents(service, missing):
    rng = random.Random(7)
    key = service.create(
        arms=["a", "b", "c"], policy={"type": "epsilon_greedy", "epsilon": 0.5}, reward={"missing": missing}
    )
    n, q = dict.fromkeys("abc", 0), dict.fromkeys("abc", 0.0)
    for _ in range(100):
        choice, reward = service.choose(key), rng.gauss(1, 10)
        arm = choice["arm"]
        best = [each for each in q if q[each] == max(q.values())]
        assert choice["probability"] == pytest.approx(0.5 / 3 + 0.5 * (arm in best) / len(best))
        assert service.reward(choice, reward=reward) == "applied"
        n[arm] += 1
        q[arm] += (reward - q[arm]) / n[arm]
    arms = service.stats(key)["arms"]
    assert {arm["key"]: arm["n"] for arm in arms} == n
    assert {arm["key"]: arm["q"] for arm in arms} == pytest.approx(q, rel=1e-12)


@pytest.mark.parametrize(("missing", "totals"), [("zero", (2, 4)), ("ignore", (1, 4))])
def test_silence_is_a_zero_or_nothing_as_the_experiment_says(service, missing, totals):
    key = service.create(reward={"missing": missing})
    service.choose(key)
    service.reward(service.choose(key), reward=4)
    assert service.totals(key) == totals


def test_a_retried_reward_counts_once_and_another_value_is_refused(service):
    key = service.create()
    choice = service.choose(key)
    assert ok(send(service.public, choice)) == {
        "status": "applied",
        "results": [{"experiment": key, "arm": choice["arm"], "status": "applied"}],
    }
    assert service.reward(choice) == "duplicate"
    assert "event_id" in refused(send(service.admin, choice, reward=2), 409, "reward_conflict")
    assert service.totals(key) == (1, 1)


def test_distinct_events_add_up_to_the_max_and_a_refund_takes_away(service):
    key = service.create(reward={"max": 100})
    choice = service.choose(key)
    for event, amount, total in [("one", 80, 80), ("two", 70, 100), ("refund", -80, 70)]:
        assert [service.reward(choice, reward=amount, event_id=event) for _ in "12"] == [
            "applied",
            "duplicate",
        ]
        assert service.totals(key) == (1, total)
    refused(send(service.admin, choice, reward=5, event_id="one"), 409, "event_conflict")


def test_a_binary_decision_converts_once_and_a_zero_never_undoes_it(service):
    key = service.create(reward={"type": "binary"})
    choice = service.choose(key)
    assert service.reward(choice, reward=0) == "applied"
    assert ok(send(service.public, choice, reward=59.9))["status"] == "applied"
    later = [{"reward": 0}, {"reward": 3}, {"event_id": "again"}]
    assert [service.reward(choice, **each) for each in later] == ["duplicate"] * 3
    assert service.totals(key) == (1, 1)


def test_a_late_reward_is_stored_and_reported_but_not_counted(service):
    key = service.create(reward={"window_seconds": 60})
    prompt, slow = service.choose(key), service.choose(key)
    service.reward(prompt)
    service.clock.skip(61)
    assert [service.reward(each) for each in (slow, slow, prompt)] == ["late", "duplicate", "duplicate"]
    assert (service.totals(key), service.stats(key)["late_rewards"]) == ((2, 1), 1)


def test_rewards_without_a_key_are_bounded_and_refusals_are_counted(service):
    key = service.create()
    choice = service.choose(key)
    for event in range(10):
        ok(send(service.public, choice, reward=0.1, event_id=event))
    for amount in (0.1, -1, 2):
        detail = refused(
            send(service.public, choice, reward=amount, event_id="more"), 403, "reward_needs_key"
        )
        assert "with a key" in detail
        assert "reward.max" in detail
    assert (service.totals(key), service.stats(key)["refused_rewards"]) == ((1, 1), 3)


def test_a_reward_without_a_key_can_neither_block_nor_undo_one_with(service):
    key = service.create()
    choice = service.choose(key)
    ok(send(service.public, choice, reward=0.5))
    assert service.reward(choice, reward=60) == "applied"
    refused(send(service.public, choice, reward=0), 409)
    assert service.totals(key) == (1, 60)


def test_an_event_sent_early_without_a_key_does_not_block_the_real_one(service):
    key = service.create()
    event = {"experiment": key, "unit_id": "u", "event_id": "order-1"}
    assert ok(service.public.post("/reward", json=event))["status"] == "ignored"
    service.choose(key, "u")
    assert ok(service.public.post("/reward", json=event))["status"] == "ignored"
    assert [service.reward(**event, reward=20) for _ in "12"] == ["applied", "duplicate"]


def test_a_retry_by_unit_never_reaches_a_newer_decision(service):
    key = service.create(sticky=False)
    event = {"experiment": key, "unit_id": "u", "event_id": "order-1", "reward": 5}
    service.choose(key, "u", eligible=["a"])
    service.choose(key, "u", eligible=["b"])
    assert ok(service.admin.post("/reward", json=event))["results"][0]["arm"] == "b"
    service.choose(key, "u", eligible=["a"])
    assert service.reward(**event) == "duplicate"
    service.act(key, "reset")
    service.choose(key, "u")
    assert service.reward(**event) == "duplicate"
    assert (service.totals(key, run=1), service.totals(key)) == ((3, 5), (1, 0))


def test_a_goal_credits_each_experiment_that_the_unit_is_in_and_enrols_it_in_none(service):
    steered, other, absent = (service.create(reward={"goal": "purchase"}) for _ in "123")
    watched = service.create(reward={"goal": "click", "secondary_goals": ["purchase"]})
    for key in (steered, other, watched):
        service.choose(key, "buyer")
    receipt = ok(service.admin.post("/reward", json={"unit_id": "buyer", "goal": "purchase", "reward": 30}))
    assert {result["experiment"] for result in receipt["results"]} == {steered, other, watched}
    assert [service.totals(key) for key in (steered, other, absent, watched)] == [
        (1, 30),
        (1, 30),
        (0, 0),
        (1, 0),
    ]


def test_one_experiments_refusal_does_not_keep_a_goal_from_the_others(service):
    strict, roomy = (service.create(reward={"goal": "basket", "max": limit}) for limit in (None, 50))
    for key in (strict, roomy):
        service.choose(key, "u")
    assert (
        ok(service.public.post("/reward", json={"unit_id": "u", "goal": "basket", "reward": 9}))["status"]
        == "applied"
    )
    assert (service.totals(strict), service.totals(roomy)) == ((1, 0), (1, 9))
    assert service.stats(strict)["refused_rewards"] == 1


def test_a_unit_without_a_decision_is_ignored_with_a_reason(service):
    receipt = ok(service.public.post("/reward", json={"experiment": service.create(), "unit_id": "stranger"}))
    assert (receipt["status"], receipt["results"]) == ("ignored", [])
    assert "/choose" in receipt["detail"]


def test_a_decision_id_cannot_be_guessed_from_its_time(service):
    real = service.choose(service.create())["decision_id"]
    for guess in (real[:-20] + "0" * 20, "f" * len(real), "nonsense"):
        for route in ("/reward", "/expose"):
            refused(service.public.post(route, json={"decision_id": guess}), 404, "unknown_decision")


def test_the_longest_ids_fit_in_every_index(service):
    rng = random.Random(1)
    unit, goal, event = ("".join(chr(rng.randrange(0x10000, 0x20000)) for _ in range(256)) for _ in "123")
    service.choose(service.create(reward={"secondary_goals": [goal]}), unit)
    assert service.reward(unit_id=unit, goal=goal, event_id=event) == "applied"


@pytest.mark.parametrize(("amount", "credited"), [(0, "b"), (1, "a")])
def test_a_delivery_without_a_key_binds_the_real_one_only_if_it_earned_something(service, amount, credited):
    key = service.create(sticky=False)
    event = {"experiment": key, "unit_id": "u", "event_id": "order-881"}
    service.choose(key, "u", eligible=["a"])
    ok(service.public.post("/reward", json=event | {"reward": amount}))
    service.choose(key, "u", eligible=["b"])
    assert ok(service.admin.post("/reward", json=event | {"reward": 60}))["results"][0]["arm"] == credited
    assert service.totals(key) == (2, 60)


def test_a_retry_is_known_after_its_goal_has_become_the_one_that_steers(service):
    key = service.create(reward={"secondary_goals": ["cart"], "max": 10})
    event = {"experiment": key, "unit_id": "u", "goal": "cart", "event_id": "e", "reward": 5}
    service.choose(key, "u")
    assert ok(service.public.post("/reward", json=event))["status"] == "applied"
    service.act(key, "reset", reward={"goal": "cart", "secondary_goals": []})
    service.choose(key, "u")
    assert ok(service.public.post("/reward", json=event))["status"] == "duplicate"


def test_a_batch_is_applied_in_order(service):
    key = service.create()
    by_id = {"decision_id": service.choose(key, "u")["decision_id"], "reward": 2}
    results = service.batch("reward", [{"experiment": key, "unit_id": "u"}, by_id])
    assert [result["status"] for result in results] == ["applied", 409]
