import numpy as np
import pytest
from pydantic import TypeAdapter, ValidationError

from tests.policies.agents import BINARY, NUMERIC, RATINGS, START, chances, observe, play, served
from twodoors.policies import Agent, DecayingEpsilon, EpsilonGreedy, Fixed, Gradient, Policy, Thompson, Ucb


def test_epsilon_is_spread_over_all_arms_and_tied_leaders_share_the_rest():
    agent = Agent(EpsilonGreedy(epsilon=0.3), NUMERIC, "abc")
    assert chances(agent) == pytest.approx([1 / 3] * 3)
    for arm, rewards in enumerate(([0.1, 0.7, 0.3], [0.3, 0.1, 0.7])):
        for reward in rewards:
            observe(agent, arm, [reward])
    assert chances(agent) == pytest.approx([0.45, 0.45, 0.1])


def test_the_least_bad_arm_leads_when_all_rewards_are_negative():
    agent = Agent(EpsilonGreedy(epsilon=0), NUMERIC, "ab")
    observe(agent, 0, [-5])
    observe(agent, 1, [-2])
    assert chances(agent).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ("linear", [0.8, 0.5, 0.2, 0.2]),
        ("exponential", [0.8, 0.6243, 0.5, 0.35]),
        ("inverse", [0.8] * 3 + [0.4]),
    ],
)
def test_epsilon_follows_its_schedule(schedule, expected):
    agent = Agent(DecayingEpsilon(start=0.8, end=0.2, steps=10, schedule=schedule), NUMERIC, "ab")
    for more, epsilon in zip((0, 5, 5, 10, 1000), [*expected, 0.2], strict=True):
        agent.decided(START, served([0] * more))
        assert agent.epsilon() == pytest.approx(epsilon, abs=1e-4)


@pytest.mark.parametrize("feedback", [NUMERIC, RATINGS])
def test_a_constant_step_from_an_optimistic_start_leads_where_the_textbook_does(feedback):
    agent = Agent(EpsilonGreedy(epsilon=0, initial_q=5, step_size=0.3), feedback, "abc")
    rng, estimates = np.random.default_rng(0), np.full(3, 5.0)
    for _ in range(200):
        arm, reward = int(rng.integers(3)), rng.normal()
        observe(agent, arm, [reward])
        estimates[arm] += 0.3 * (reward - estimates[arm])
        assert ((chances(agent) > 0) == (estimates == estimates.max())).all()


def test_a_constant_step_does_not_favour_the_arm_with_the_larger_batch():
    agent = Agent(EpsilonGreedy(epsilon=0, step_size=0.5), NUMERIC, "ab")
    observe(agent, 0, [1.0] * 64)
    observe(agent, 1, [2.0] * 4)
    assert chances(agent).tolist() == [0, 1]


def test_an_optimistic_start_tries_every_arm():
    agent = Agent(EpsilonGreedy(epsilon=0, initial_q=10), NUMERIC, "abc")
    observe(agent, 0, [9])
    assert chances(agent).tolist() == [0, 0.5, 0.5]


def test_fixed_weights_hold_whatever_the_rewards_and_an_unnamed_arm_gets_their_average():
    agent = Agent(Fixed(weights={"a": 90, "b": 10}), NUMERIC, "abc")
    observe(agent, 1, [100])
    assert chances(agent) == pytest.approx(np.array([90, 10, 50]) / 150)


def test_eligible_arms_that_all_weigh_nothing_share_evenly():
    agent = Agent(Fixed(weights={"a": 1, "b": 0, "c": 0}), NUMERIC, "abc")
    assert agent.chances(START, np.random.default_rng(0), np.array([False, True, True])).tolist() == [
        0,
        0.5,
        0.5,
    ]


def test_a_weight_for_an_unknown_arm_is_refused():
    with pytest.raises(ValueError, match='"gren"'):
        Fixed(weights={"gren": 1}).check_arms(["control", "green"])


def test_ucb_serves_the_highest_bound_and_untried_arms_first():
    agent, rng = Agent(Ucb(c=2, floor=0), NUMERIC, "abc"), np.random.default_rng(1)
    for step in range(1, 100):
        _, n, q = np.array(agent.totals()).T
        bounds = np.where(n > 0, q + 2 * np.sqrt(np.log(step) / np.maximum(n, 1)), np.inf)
        assert ((chances(agent) > 0) == (bounds == bounds.max())).all()
        observe(agent, int(bounds.argmax()), [rng.normal()])


def test_ucb_leaves_an_arm_that_nobody_rates():
    agent = Agent(Ucb(), RATINGS, "ab")
    observe(agent, 0, [3, 4, 5] * 10)
    agent.decided(START, served([1] * 30))
    assert chances(agent)[0] > 0.99


@pytest.mark.parametrize("feedback", [NUMERIC, RATINGS])
@pytest.mark.parametrize("baseline", [True, False])
def test_gradient_equals_the_textbook_update(feedback, baseline):
    agent = Agent(Gradient(step_size=0.2, baseline=baseline, floor=0), feedback, "abc")
    rng, preferences, rewards = np.random.default_rng(2), np.zeros(3), []
    for _ in range(100):
        softmax = np.exp(preferences) / np.exp(preferences).sum()
        assert chances(agent) == pytest.approx(softmax)
        arm = int(rng.choice(3, p=softmax))
        rewards.append(rng.normal(4 + arm))
        observe(agent, arm, rewards[-1:], vector=softmax)
        preferences += 0.2 * (rewards[-1] - baseline * np.mean(rewards)) * (np.eye(3)[arm] - softmax)


def test_textbook_thompson_gives_the_posterior_chance_of_being_best():
    agent = Agent(Thompson(floor=0, textbook=True), BINARY, "ab")
    observe(agent, 0, [1])
    observe(agent, 1, [0])
    # Beta(2, 1) exceeds Beta(1, 2) five times in six.
    assert chances(agent) == pytest.approx([5 / 6, 1 / 6], abs=0.02)


def test_floor_reaches_every_arm_and_prove_only_the_unbeaten():
    agent = Agent(Thompson(floor=0.03, prove=0.2), BINARY, "abc")
    for arm, reward in enumerate((1, 0, 0)):
        observe(agent, arm, [reward] * 60)
    assert chances(agent, beaten=np.array([False, False, True])) == pytest.approx([0.88, 0.11, 0.01])
    assert chances(agent, beaten=np.ones(3, bool)).sum() == pytest.approx(1)


@pytest.mark.parametrize("textbook", [True, False])
def test_thompson_tries_a_new_arm_however_far_rewards_are_from_zero(textbook):
    agent = Agent(Thompson(textbook=textbook), NUMERIC, "ab")
    observe(agent, 0, [999, 1001] * 500)
    assert 0.3 < chances(agent)[1] < 0.7


@pytest.mark.parametrize(
    ("policy", "follows"),
    [(Thompson(), True), (Thompson(textbook=True, half_life=500), True), (Thompson(textbook=True), False)],
)
def test_forgetting_follows_a_leader_that_falls_and_leaves_the_totals(policy, follows):
    agent, rng = Agent(policy, BINARY, "ab"), np.random.default_rng(3)
    play(agent, (0.6, 0.3), rng, 400, size=50)
    play(agent, (0.2, 0.3), rng, 60, size=50)
    assert (chances(agent)[1] > 0.5) == follows
    assert sum(n for _, n, _ in agent.totals()) == 23_000


def test_a_leader_that_falls_but_still_leads_is_kept():
    agent, rng = Agent(Thompson(), BINARY, "ab"), np.random.default_rng(4)
    play(agent, (0.8, 0.1), rng, 200, size=50)
    rival_before = agent.totals()[1][0]
    play(agent, (0.5, 0.45), rng, 60, size=50)
    assert agent.totals()[1][0] - rival_before < 40


@pytest.mark.parametrize(
    "text",
    [
        '{"type": "softmax"}',
        '{"type": "epsilon_greedy", "epsilom": 0.1}',
        '{"type": "epsilon_greedy", "epsilon": 1.5}',
        '{"type": "epsilon_greedy", "epsilon": true}',
        '{"type": "epsilon_greedy", "initial_q": NaN}',
        '{"type": "decaying_epsilon", "start": 0.1, "end": 0.5}',
        '{"type": "fixed", "weights": {"a": 0, "b": 0}}',
        '{"type": "fixed", "weights": {"a": -1}}',
        '{"type": "thompson", "floor": 0.6, "prove": 0.6}',
    ],
)
def test_nonsense_is_refused(text):
    with pytest.raises(ValidationError):
        TypeAdapter(Policy).validate_json(text)
