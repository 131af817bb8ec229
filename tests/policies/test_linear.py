import numpy as np
import pytest

from tests.policies.agents import (
    BINARY,
    HOUR,
    NUMERIC,
    RATINGS,
    START,
    chances,
    copy_changes,
    everyone,
    trained,
)
from twodoors.policies import Agent, EpsilonGreedy, LinearThompson, LinUcb, Served
from twodoors.policies.features import MAX_CATEGORIES

FEATURES = {"device": "categorical", "cart": "numeric"}
POLICY = LinearThompson(features=FEATURES)
both = pytest.mark.parametrize("policy", [LinUcb(features=FEATURES), POLICY], ids=lambda policy: policy.type)


class Shop:
    """Arm a suits phones, b suits large carts, and c is middling for all."""

    def __init__(self, agent, cart=lambda share: 200 * share):
        self.agent, self.cart, self.rng, self.now = agent, cart, np.random.default_rng(0), START

    def count(self, contexts):
        self.now += 1
        draws = self.agent.draw(self.now, self.rng, len(contexts), everyone(self.agent), contexts=contexts)
        served = Served(
            draws.arms[:, 0].tolist(), [0] * len(contexts), [self.now] * len(contexts), None, contexts
        )
        self.agent.decided(self.now, served)
        return served

    def pay(self, served, rewards):
        self.agent.rewarded(self.now, served, [None] * len(rewards), list(rewards))

    def play(self, batches=25, size=60):
        for _ in range(batches):
            phones, shares = self.rng.random(size) < 0.5, self.rng.random(size)
            served = self.count(list(map(self.visitor, phones.tolist(), shares.tolist())))
            rates = np.column_stack([0.1 + 0.7 * phones, 0.9 * shares, np.full((size, 2), 0.45)])
            self.pay(served, 1.0 * (self.rng.random(size) < rates[np.arange(size), served.arms]))
        return self

    def visitor(self, phone, share):
        return {"device": "phone" if phone else "desktop", "cart": self.cart(share)}

    def vectors(self, *contexts):
        rng, eligible = np.random.default_rng(0), everyone(self.agent)
        return self.agent.draw(self.now, rng, len(contexts), eligible, contexts=contexts).vectors

    def favourites(self):
        visitors = self.visitor(True, 0.1), self.visitor(False, 0.95), self.visitor(False, 0.05)
        return self.vectors(*visitors).argmax(1).tolist()


@both
@pytest.mark.parametrize("feedback", [BINARY, NUMERIC, RATINGS])
def test_each_visitor_comes_to_get_the_arm_that_suits_them(policy, feedback):
    assert Shop(Agent(policy, feedback, "abc")).play().favourites() == [0, 1, 2]


@pytest.mark.parametrize(("unit", "origin"), [(1e-9, 0), (1e90, 0), (86_400, 1.8e9), (-5, 0)])
def test_numbers_need_no_scaling(unit, origin):
    assert Shop(Agent(POLICY, BINARY, "abc"), lambda share: origin + unit * share).play().favourites() == [
        0,
        1,
        2,
    ]


@both
@pytest.mark.parametrize("absurd", [1e100, -1e100, 1e-300])
def test_absurd_numbers_do_not_poison_the_model_even_when_they_come_first(policy, absurd):
    shop = Shop(Agent(policy, BINARY, "abc"))
    for _ in range(3):
        shop.pay(shop.count([{"cart": absurd}] * 8), [1.0] * 8)
        shop.play(12)
    assert shop.favourites() == [0, 1, 2]
    assert shop.vectors({"cart": absurd}).sum() == pytest.approx(1)


@both
def test_draws_follow_each_contexts_logged_chances_and_keep_the_floor(policy):
    shop = Shop(Agent(policy.model_copy(update={"floor": 0.3}), BINARY, "abcd")).play(3)
    contexts = [shop.visitor(True, 0.1), {}] * 4000
    draws = shop.agent.draw(shop.now, shop.rng, 8000, np.array([True, True, False, True]), contexts=contexts)
    for kind in (0, 1):
        vector = draws.vectors[draws.vector[kind, 0]]
        assert vector[2] == 0
        assert np.delete(vector, 2).min() >= 0.1 - 1e-12
        assert np.bincount(draws.arms[kind::2, 0]) / 4000 == pytest.approx(vector, abs=0.025)


def test_categories_beyond_the_bound_count_as_missing_and_the_state_stops_growing():
    shop, sizes = Shop(Agent(LinUcb(features=FEATURES), BINARY, "abc")).play(), []
    for start in (0, 100):
        shop.count([{"device": f"model-{start + n}"} for n in range(2 * MAX_CATEGORIES)])
        shared, arms = shop.agent.dump()
        sizes.append((len(shared), len(arms[0][-1])))
    assert sizes[0] == sizes[1]
    assert b"model-" not in shared
    assert np.array_equal(*shop.vectors({"device": "model-199"}, {}))
    assert shop.favourites() == [0, 1, 2]


def test_a_replica_that_loads_each_batchs_changes_agrees_with_one_that_loads_them_all_at_once():
    shop, follower, stored = Shop(Agent(POLICY, BINARY, "abc")), Agent(POLICY, BINARY, "abc"), {}
    for batch in range(40):
        shop.play(1, size=2).count([{"device": f"model-{batch // 4}", "cart": 10.0**batch}])
        shared, arms = shop.agent.dump()
        stored |= (changes := {arm: state for arm, *_, state in arms})
        follower.load(shared, changes.items())
    restarted = Agent(POLICY, BINARY, "abc")
    restarted.load(shared, stored.items())
    copies = [agent.edited(POLICY, "abc").dump() for agent in (shop.agent, follower, restarted)]
    assert copies[0] == copies[1] == copies[2]


def test_a_batch_stores_only_the_arms_that_it_touched():
    shop = Shop(Agent(POLICY, BINARY, "abc")).play()
    copy_changes(shop.agent, Agent(POLICY, BINARY, "abc"))
    served = shop.count([{"device": "watch", "cart": 5}])
    assert [arm for arm, *_ in shop.agent.dump()[1]] == served.arms


def test_a_new_arm_starts_from_what_the_others_share():
    shop = Shop(Agent(LinUcb(features=FEATURES, alpha=0, floor=0.9), NUMERIC, "ab"))
    for _ in range(10):
        served = shop.count([{"cart": cart} for cart in shop.rng.random(50).tolist()])
        shop.pay(
            served,
            [100 * of["cart"] + 10 * arm for of, arm in zip(served.contexts, served.arms, strict=True)],
        )
    shop.agent = shop.agent.edited(LinUcb(features=FEATURES, alpha=0, floor=0), "abc")
    for cart in (0.05, 0.95):
        draws = shop.agent.draw(
            shop.now, shop.rng, 1, everyone(shop.agent), count=3, contexts=[{"cart": cart}]
        )
        assert draws.arms.tolist() == [[1, 2, 0]]


def test_more_arms_leave_room_for_fewer_categories_and_the_first_are_kept():
    shop = Shop(Agent(LinUcb(features=FEATURES, alpha=0), BINARY, "abc")).play()
    shop.count([{"device": f"model-{n}"} for n in range(40)])
    wide = len(shop.agent.dump()[1][0][-1])
    shop.agent = shop.agent.edited(shop.agent.policy, [*"abc", *map(str, range(997))])
    assert len(shop.agent.dump()[1][0][-1]) < wide / 3
    assert shop.favourites()[:2] == [0, 1]


def test_the_totals_of_an_earlier_policy_carry_over():
    assert chances(trained(EpsilonGreedy()).edited(POLICY, "abc"))[1] > 0.7


def test_a_change_between_the_linear_policies_keeps_the_model():
    shop = Shop(Agent(POLICY, BINARY, "abc")).play()
    shop.agent = shop.agent.edited(LinUcb(features=FEATURES), "abc")
    assert shop.favourites() == [0, 1, 2]


@pytest.mark.parametrize("earlier", [EpsilonGreedy(), LinUcb(features={"cart": "categorical"})])
def test_late_rewards_for_decisions_under_another_policy_do_no_harm(earlier):
    shop = Shop(Agent(earlier, BINARY, "abc"))
    old = shop.count([{"cart": "full", "device": 0.5}, {"cart": [1]}, {"cart": 1, "device": "phone"}] * 10)
    shop.agent = shop.agent.edited(POLICY, "abc")
    blind = shop.play().agent.edited(POLICY, "abc")
    shop.pay(old, [1.0] * 30)
    blind.rewarded(shop.now, Served(old.arms, old.slots, old.times, None, [{}] * 30), [None] * 30, [1.0] * 30)
    assert shop.agent.edited(POLICY, "abc").dump() == blind.dump()
    assert shop.favourites() == [0, 1, 2]


def test_an_arm_is_not_punished_for_decisions_whose_rewards_are_still_to_come():
    agent = Agent(LinUcb(features=FEATURES, floor=0), BINARY, "ab")

    def decisions(arm, size, time):
        return Served([arm] * size, [0] * size, [time] * size, None, [{"device": "phone"}] * size)

    for arm in (0, 1):
        agent.decided(START, decisions(arm, 1000, START))
    for arm, paid in enumerate((300, 200)):
        agent.rewarded(START + HOUR, decisions(arm, paid, START), [None] * paid, [1.0] * paid)
    now = START + 12 * HOUR
    agent.decided(now, decisions(0, 2000, now))
    assert agent.totals()[0][2] < agent.totals()[1][2]
    assert chances(agent, now).tolist() == [1, 0]


def test_the_reported_chances_are_the_average_over_visitors():
    shop = Shop(Agent(POLICY, BINARY, "abc")).play()
    assert chances(shop.agent, shop.now) == pytest.approx([0.47, 0.28, 0.25], abs=0.12)


@both
@pytest.mark.parametrize("reward", [0.0, 1e12, -1e12, 1e-200])
def test_extreme_rewards_leave_proper_chances(policy, reward):
    shop = Shop(Agent(policy, NUMERIC, "abc"))
    for size in (1, 50, 2000):
        shop.pay(shop.count([shop.visitor(n % 2, n / size) for n in range(size)]), [reward] * size)
        assert shop.vectors({}, {"cart": 1e100}).sum(1) == pytest.approx(1)
