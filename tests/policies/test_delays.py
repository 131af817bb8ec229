import numpy as np
import pytest

from tests.policies.agents import BINARY, HOUR, NUMERIC, START, WINDOW, chances, observe, served
from twodoors.policies import Agent, EpsilonGreedy
from twodoors.policies.evidence import Evidence


def steady_traffic(feedback, worth, hours):
    """100 decisions a minute on each arm. One in ten pays, after 1 h on average on a and 8 h on b."""
    evidence, rng, due = Evidence(feedback, "ab"), np.random.default_rng(0), {}
    for minute in range(hours * 60):
        evidence.delays.advance(START + 60 * minute)
        for arm, mean in enumerate((60, 480)):
            evidence.count(arm, 100)
            for wait in rng.exponential(mean, 10).astype(int).tolist():
                if wait * 60 < WINDOW:
                    due.setdefault(minute + wait, []).append((arm, wait))
        for arm, wait in due.pop(minute, []):
            evidence.credit(arm, 1, worth, worth**2)
            evidence.delays.arrive(evidence.delays.age_bin(60 * wait), arm, abs(worth))
    return evidence


@pytest.mark.parametrize(("feedback", "worth"), [(BINARY, 1), (NUMERIC, 60), (NUMERIC, -3)])
def test_the_estimate_sees_through_pending_rewards_and_is_q_again_once_settled(feedback, worth):
    evidence = steady_traffic(feedback, worth, hours=30)
    inside_window = 1 - np.exp(-24 / np.array([1, 8]))
    assert evidence.q[1] / worth < 0.08
    assert evidence.means() == pytest.approx(0.1 * worth * inside_window, rel=0.03)
    evidence.delays.advance(START + 30 * HOUR + WINDOW + 60)
    assert evidence.means().tolist() == evidence.q.tolist()


def test_prompt_rewards_leave_the_estimate_at_q():
    evidence = Evidence(BINARY, "ab")
    evidence.delays.advance(START)
    evidence.count(0, 10)
    evidence.credit(0, 1, 1, 1)
    evidence.delays.arrive(evidence.delays.age_bin(5), 0, 1)
    assert evidence.means().tolist() == [0.1, 0]


def test_a_rush_of_pending_decisions_does_not_unseat_the_leader():
    agent = Agent(EpsilonGreedy(), BINARY, "ab")
    agent.decided(START, served([0, 1] * 100))
    agent.rewarded(START + HOUR, served([0] * 30 + [1] * 20), [None] * 50, [1.0] * 50)
    now = START + 2 * WINDOW
    agent.decided(now, served([0] * 1000, now))
    assert agent.totals()[0][2] < agent.totals()[1][2]
    assert chances(agent, now + 60).argmax() == 0
    assert chances(agent, now + WINDOW + 120).argmax() == 1


def test_a_clock_that_steps_back_does_no_harm():
    agent = Agent(EpsilonGreedy(), BINARY, "ab")
    observe(agent, 0, [0], START + HOUR)
    agent.decided(START, served([1]))
    agent.rewarded(START - HOUR, served([1]), [None], [1.0])
    assert chances(agent) == pytest.approx([0.05, 0.95])


def test_one_age_and_many_fall_in_the_same_bins():
    delays, ages = Evidence(BINARY, "ab").delays, np.linspace(0, 1.5 * WINDOW, 3073)
    assert delays.age_bins(ages).tolist() == [delays.age_bin(age) for age in ages]
