import numpy as np
import pytest

from tests.support.api import ok, refused, wait_until
from tests.support.service import Service

FEATURES = {"device": "categorical", "cart": "numeric"}
PHONE, DESKTOP = {"device": "phone", "cart": 20}, {"device": "desktop", "cart": 20}


def contextual(service, kind="linucb", **fields):
    policy = {"type": kind, "features": FEATURES}
    return service.create(policy=policy, reward={"type": "binary"}, sticky=False, **fields)


def teach(service, key, rounds=6):
    """Phones convert on a, and desktops on b."""
    contexts = [PHONE, DESKTOP] * 20
    for _ in range(rounds):
        choices = service.batch("choose", [{"experiment": key, "context": context} for context in contexts])
        paid = [choice for choice, arm in zip(choices, "ab" * 20, strict=True) if choice["arm"] == arm]
        service.batch("reward", [{"decision_id": choice["decision_id"]} for choice in paid])


def favourites(service, key):
    asks = [{"experiment": key, "context": context, "defer": True} for context in [PHONE, DESKTOP] * 5]
    likely = [
        choice["arm"] if choice["probability"] > 0.9 else "" for choice in service.batch("choose", asks)
    ]
    return "".join(set(likely[::2])), "".join(set(likely[1::2]))


def show_slates(service, key, rates, attention, rounds):
    rng, ask = np.random.default_rng(0), {"experiment": key, "count": len(attention)}
    for _ in range(rounds):
        items = [item for choice in service.batch("choose", [ask] * 100) for item in choice["items"]]
        paid = [item for item in items if rng.random() < rates[item["arm"]] * attention[item["slot"] - 1]]
        service.batch("reward", [{"decision_id": item["decision_id"]} for item in paid])


@pytest.mark.parametrize("kind", ["linucb", "linear_thompson"])
def test_what_one_replica_learned_of_contexts_is_known_to_a_new_one(service, kind):
    key = contextual(service, kind)
    teach(service, key)
    with Service(service.database_url) as replica:
        assert favourites(replica, key) == favourites(service, key) == ("a", "b")
    assert [arm["probability"] for arm in service.stats(key)["arms"]] == pytest.approx([0.5, 0.5], abs=0.15)


@pytest.mark.parametrize("context", [{"cart": "3"}, {"cart": True}, {"device": 0.5}])
def test_a_value_of_the_wrong_type_is_refused_by_name(sqlite_service, context):
    ask = {"experiment": contextual(sqlite_service), "context": context}
    detail = refused(sqlite_service.public.post("/choose", json=ask), 422, "bad_feature")
    assert f"context.{next(iter(context))}" in detail


@pytest.mark.parametrize("context", [None, {}, {"cart": None}, {"cart": 1e100, "device": 7, "other": "x"}])
def test_missing_extreme_and_undeclared_features_are_served(sqlite_service, context):
    choice = sqlite_service.choose(contextual(sqlite_service), context=context)
    assert (choice["counted"], choice["probability"]) == (True, 0.5)


def test_a_model_too_large_to_serve_is_refused_when_it_is_made_or_grown(sqlite_service):
    policy = {"type": "linucb", "features": {f"f{n}": "numeric" for n in range(100)}}
    arms = [f"item-{n}" for n in range(998)]
    created = sqlite_service.admin.post("/experiments", json={"key": "large", "arms": arms, "policy": policy})
    assert "room for 13 columns" in refused(created, 422)
    key = sqlite_service.create(policy=policy)
    assert "room for 13 columns" in refused(
        sqlite_service.admin.post(f"/experiments/{key}/arms", json=arms), 422
    )


def test_decisions_from_before_the_features_were_declared_still_take_rewards(sqlite_service):
    key = sqlite_service.create(sticky=False)
    old = sqlite_service.choose(key, context={"cart": "full", "device": 0.5})
    sqlite_service.edit(key, policy={"type": "linear_thompson", "features": FEATURES})
    teach(sqlite_service, key)
    assert sqlite_service.reward(old) == "applied"
    assert favourites(sqlite_service, key) == ("a", "b")


def test_a_contextual_slate_follows_a_catalogue_that_changes_in_bulk(service):
    key = contextual(service, arms=["a", "b", "c"])
    teach(service, key)
    ok(service.admin.post(f"/experiments/{key}/arms", json=["d", "e", "f"]))
    service.edit(key, arms=[{"key": "c", "retired": True}, {"key": "d", "retired": True}])
    items = service.choose(key, count=4, context=DESKTOP, eligible=["b", "c", "e", "f"])["items"]
    assert sorted(item["arm"] for item in items) == ["b", "e", "f"]
    assert [item["slot"] for item in items] == [1, 2, 3]
    assert items[-1]["probability"] == pytest.approx(1)
    assert [service.reward(item) for item in items] == ["applied"] * 3


def test_a_better_arm_climbs_out_of_a_slot_that_few_look_at(sqlite_service):
    policy, rates = {"type": "fixed", "weights": {"a": 9, "b": 1}}, {"a": 0.5, "b": 0.9}
    key = sqlite_service.create(policy=policy, sticky=False)
    show_slates(sqlite_service, key, rates, [1, 0.2], rounds=10)
    sqlite_service.edit(key, policy={"type": "epsilon_greedy"})
    a, b = sqlite_service.stats(key)["arms"]
    assert a["q"] > 1.4 * b["q"]
    assert b["probability"] == pytest.approx(0.95)


def test_the_top_slot_does_not_make_a_winner_of_an_equal_arm(sqlite_service):
    key = sqlite_service.create(policy={"type": "fixed", "weights": {"a": 4, "b": 1}}, sticky=False)
    show_slates(sqlite_service, key, {"a": 0.5, "b": 0.5}, [1, 0.2], rounds=15)
    sqlite_service.clock.skip(86_401)
    wait_until(lambda: sum(arm["settled"] for arm in sqlite_service.stats(key)["arms"]) == 3000)
    stats = sqlite_service.stats(key)
    (comparison,) = stats["comparisons"]
    assert stats["arms"][0]["q"] - stats["arms"][1]["q"] > 0.2
    assert comparison["lower"] < 0 < comparison["upper"]
    assert stats["verdict"]["status"] == "wait"
