import numpy as np
import pytest

from tests.policies.agents import BINARY, LEARNING, NUMERIC, RATINGS, START, chances, copy_changes
from twodoors.policies import Agent, EpsilonGreedy, LinearThompson, LinUcb, Served

FEATURES = {"device": "categorical"}
# Gradient learns from each slot's own draw, and so has no mean to correct.
MEAN_BASED = [policy for policy in LEARNING if not policy.needs_vectors]
MEAN_BASED += [LinUcb(features=FEATURES), LinearThompson(features=FEATURES)]


def entrenched(policy, feedback=BINARY, lower=1, amount=1.0):
    """Arm b converts at 50% and a at 40%, but b is nearly always in a slot that gets a fifth of the looks."""
    agent = Agent(policy, feedback, "ab")
    cells = [(0, 0, 190, 76), (1, lower, 190, 19), (1, 0, 50, 25), (0, lower, 50, 4)]
    for arm, slot, size, paid in cells * 10:
        served = Served([arm] * size, [slot] * size, [START] * size, None, [{}] * size)
        agent.decided(START, served)
        agent.rewarded(START, served, [None] * size, [amount] * paid + [0.0] * (size - paid))
    return agent


@pytest.mark.parametrize("policy", MEAN_BASED, ids=lambda policy: policy.type)
def test_a_better_arm_in_a_worse_slot_is_promoted_while_q_stays_the_plain_mean(policy):
    agent = entrenched(policy)
    assert [q for *_, q in agent.totals()] == pytest.approx([80 / 240, 44 / 240])
    assert chances(agent)[1] > 0.75


@pytest.mark.parametrize(
    ("feedback", "lower", "amount"), [(NUMERIC, 99, 1e12), (NUMERIC, 13, 1e-6), (RATINGS, 2, 5.0)]
)
def test_position_is_allowed_for_in_any_slot_and_unit(feedback, lower, amount):
    assert chances(entrenched(EpsilonGreedy(), feedback, lower, amount))[1] > 0.9


def test_what_is_known_of_the_slots_reaches_replicas_and_later_policies():
    replica = Agent(EpsilonGreedy(), BINARY, "ab")
    copy_changes(entrenched(EpsilonGreedy()), replica)
    assert chances(replica)[1] > 0.9
    assert chances(replica.edited(LinUcb(features=FEATURES), "ab"))[1] > 0.9


@pytest.mark.parametrize("policy", MEAN_BASED, ids=lambda policy: policy.type)
@pytest.mark.parametrize("rewards", [(0.0, 0.0), (1e12, 0.0), (0.0, 1e12), (-1e12, 1e-9)])
def test_slots_that_pay_nothing_or_everything_leave_proper_chances(policy, rewards):
    agent = Agent(policy, NUMERIC, "abc")
    served = Served([0, 1, 1, 0] * 100, [0, 1] * 200, [START] * 400, None, [{}] * 400)
    agent.decided(START, served)
    agent.rewarded(START, served, [None] * 400, rewards * 200)
    with np.errstate(all="raise", under="ignore"):
        assert chances(agent).sum() == pytest.approx(1)
