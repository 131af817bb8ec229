import numpy as np
import pytest

from tests.policies.agents import (
    BINARY,
    HOUR,
    LEARNING,
    NUMERIC,
    POLICIES,
    RATINGS,
    START,
    chances,
    copy_changes,
    everyone,
    observe,
    play,
    served,
    trained,
)
from twodoors.policies import Agent, EpsilonGreedy, Gradient, Thompson

every_policy = pytest.mark.parametrize("policy", POLICIES, ids=lambda policy: policy.type)
every_feedback = pytest.mark.parametrize("feedback", [BINARY, NUMERIC, RATINGS])


@pytest.mark.parametrize("feedback", [NUMERIC, RATINGS])
def test_n_and_q_are_the_count_and_mean_of_the_rewards(feedback):
    rng, agent, rewards = np.random.default_rng(0), Agent(EpsilonGreedy(), feedback, "abc"), [[], [], []]
    for _ in range(200):
        arm, batch = int(rng.integers(3)), rng.normal(5, 20, rng.integers(1, 5)).tolist()
        observe(agent, arm, batch)
        rewards[arm] += batch
    assert agent.totals() == [(len(own), len(own), pytest.approx(np.mean(own))) for own in rewards]


@pytest.mark.parametrize(("feedback", "expected"), [(NUMERIC, (4, 4, 2.0)), (RATINGS, (4, 1, 8.0))])
def test_silence_counts_as_the_experiment_says_and_a_refund_corrects_its_decision(feedback, expected):
    agent = Agent(EpsilonGreedy(), feedback, "ab")
    agent.decided(START, served([0] * 4))
    agent.rewarded(START, served([0, 0]), [None, 10.0], [10.0, 8.0])
    assert agent.totals() == [expected, (0, 0, 0.0)]


@every_feedback
@pytest.mark.parametrize("policy", LEARNING, ids=lambda policy: policy.type)
def test_a_learning_policy_comes_to_favour_the_best_arm(policy, feedback):
    assert chances(trained(policy, feedback))[1] > 0.7


@every_policy
def test_draws_follow_the_logged_chances_and_skip_ineligible_arms(policy):
    agent, rng = Agent(policy, BINARY, "abcd"), np.random.default_rng(2)
    play(agent, (0.3, 0.9, 0.4, 0.5), rng, 3)
    before = agent.totals()
    draws = agent.draw(START, rng, 20_000, np.array([True, False, True, True]))
    (vector,) = draws.vectors
    assert vector[1] == 0
    assert vector.sum() == pytest.approx(1)
    assert 1 not in draws.arms
    assert np.bincount(draws.arms[:, 0], minlength=4) / 20_000 == pytest.approx(vector, abs=0.012)
    assert agent.totals() == before


@every_policy
def test_a_slate_has_distinct_arms_and_each_slot_logs_its_conditional_chance(policy):
    agent, rng = Agent(policy, BINARY, "abcde"), np.random.default_rng(3)
    play(agent, (0.3, 0.9, 0.4, 0.5, 0.1), rng, 3)
    draws = agent.draw(START, rng, 3000, np.array([True, True, False, True, True]), count=4)
    assert (np.sort(draws.arms) == [0, 1, 3, 4]).all()
    logged = draws.vectors[draws.vector]
    assert np.allclose(logged.sum(-1), 1)
    for slot in range(4):
        assert not np.take_along_axis(logged[:, slot], draws.arms[:, :slot], 1).any()
        shares = np.bincount(draws.arms[:, slot], minlength=5) / 3000
        assert shares == pytest.approx(logged[:, slot].mean(0), abs=0.03)


@every_policy
@pytest.mark.parametrize("feedback", [NUMERIC, RATINGS])
@pytest.mark.filterwarnings("error")
def test_extreme_rewards_leave_a_valid_vector(policy, feedback):
    rng = np.random.default_rng(4)
    for values in ([0.0], [1e12], [-1e12], [1e-300], [1e-160, 0], [1e12, -1e12, 1e-9, 0]):
        agent = Agent(policy, feedback, "abc")
        for step in range(6):
            now = START + step * HOUR
            vector = agent.draw(now, rng, 1, everyone(agent)).vectors[0]
            assert (vector >= 0).all()
            assert vector.sum() == pytest.approx(1)
            decisions = served([step % 2] * 70, now, vector)
            agent.decided(now, decisions)
            agent.rewarded(now + step * 600, decisions, [None] * 70, rng.choice(values, 70).tolist())


@every_policy
@pytest.mark.parametrize("delay", [0, HOUR])
def test_replicas_that_take_turns_agree_with_one_agent(policy, delay):
    alone, *replicas = (Agent(policy, BINARY, "abc") for _ in range(3))
    rng, now = np.random.default_rng(5), START
    for turn in range(40):
        writer, reader = replicas[turn % 2], replicas[1 - turn % 2]
        decisions = served([int(rng.integers(3))] * 20, now, np.full(3, 1 / 3))
        rewards = (rng.random(20) < 0.3).astype(float).tolist()
        for agent in (alone, writer):
            agent.decided(now, decisions)
            agent.rewarded(now + delay, decisions, [None] * 20, rewards)
        now += delay
        copy_changes(writer, reader)
    restarted = Agent(policy, BINARY, "abc")
    copy_changes(alone.edited(policy, "abc"), restarted)
    for agent in (*replicas, restarted):
        assert agent.totals() == alone.totals()
        assert chances(agent, now) == pytest.approx(chances(alone, now))


@every_policy
def test_a_batch_stores_only_its_arms_and_state_does_not_grow(policy):
    agent = Agent(policy, BINARY, "abc")
    shared, arms = agent.dump()
    assert [arm for arm, *_ in arms] == [0, 1, 2]
    now = play(agent, (0.2, 0.8, 0.4), np.random.default_rng(6), 51, delay=HOUR)
    agent.dump()
    observe(agent, 2, [1.0], now + HOUR, np.full(3, 1 / 3))
    later_shared, [(arm, *totals, state)] = agent.dump()
    assert (arm, tuple(totals)) == (2, agent.totals()[2])
    assert (len(later_shared), len(state)) == (len(shared), len(arms[2][-1]))
    assert agent.dump()[1] == []


@every_policy
@pytest.mark.parametrize("first", [EpsilonGreedy(), Gradient(), Thompson()], ids=lambda policy: policy.type)
def test_changing_policy_and_adding_an_arm_keeps_the_numbers(first, policy):
    old = trained(first, delay=HOUR)
    new = old.edited(policy, "abcd")
    assert new.totals() == [*old.totals(), (0, 0, 0.0)]
    assert len(new.dump()[1]) == 4
    assert chances(new)[3] > 0
    new.rewarded(START, served([0], vector=np.full(3, 1 / 3)), [0.0], [1.0])
    assert new.totals()[0][2] > old.totals()[0][2]


@every_policy
def test_adding_an_arm_keeps_what_the_policy_has_learned(policy):
    old = trained(policy)
    new = old.edited(policy, "abcd")
    among_old = new.chances(START, np.random.default_rng(0), np.array([True, True, True, False]))
    assert among_old[:3] == pytest.approx(chances(old), abs=0.02)


def test_state_stored_under_another_policy_is_adopted():
    old, new = trained(Gradient()), Agent(EpsilonGreedy(step_size=0.1), BINARY, "abc")
    copy_changes(old, new)
    assert new.totals() == old.totals()
    assert chances(new).argmax() == 1
