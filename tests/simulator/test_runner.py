import numpy as np
import pytest

from twodoors.policies import Agent, EpsilonGreedy, Fixed, Gradient, Served, Thompson, Ucb
from twodoors.simulator.daily_baseline import DailyBaseline
from twodoors.simulator.runner import run, step_sizes
from twodoors.simulator.scenario import BUILT_IN, DAY, HOUR, TWO_DOORS
from twodoors.simulator.world import World


def simulate(name, policy, runs, observers=(), visitors=None, **options):
    scenario, rng = BUILT_IN[name], np.random.default_rng(0)
    scenario = scenario.model_copy(update={"visitors": visitors or scenario.visitors})
    return run(World(scenario, runs, rng), policy, rng, observers, **options)


@pytest.mark.parametrize("name", BUILT_IN)
def test_rewards_average_to_the_true_means_and_arrive_inside_the_window(name):
    scenario = BUILT_IN[name]
    world, arms = World(scenario, 1, np.random.default_rng(1)), len(scenario.arms)
    for time in (0, 8.3 * DAY):
        rewards, delays = world.respond(time, np.tile(np.arange(arms), (1, 40_000)))
        by_arm = rewards.reshape(-1, arms)
        assert (abs(by_arm.mean(0) - world.means(time)[0]) < 4 * by_arm.std(0) / 200).all()
        assert delays.max() <= scenario.window_hours * HOUR


def test_switch_reverses_halfway():
    world = World(BUILT_IN["switch"], 1, np.random.default_rng(0))
    assert world.means(4.99 * DAY).tolist() == [[0.04, 0.05, 0.06]]
    assert world.means(5 * DAY).tolist() == [[0.06, 0.05, 0.04]]


@pytest.mark.parametrize("visitors", [1, 999, 12_345, 10_000_000])
def test_every_visitor_is_served(visitors):
    assert sum(step_sizes(visitors)) == visitors


def test_an_even_split_loses_the_average_gap_and_gains_nothing():
    outcome = simulate("three", Fixed(), 20, visitors=3000)
    assert outcome.regrets.mean() == pytest.approx(30, rel=0.02)
    assert outcome.regrets + outcome.gains == pytest.approx(30)
    assert outcome.best_share.mean.mean() == pytest.approx(1 / 3, abs=0.01)
    assert (outcome.served.sum(1) == 3000).all()


def test_pure_greed_locks_on_the_poor_door_two_times_in_three():
    outcome = simulate(TWO_DOORS.name, EpsilonGreedy(epsilon=0), 3000, visitors=100)
    assert outcome.allocation.mean[-1, 0] == pytest.approx(2 / 3, abs=0.03)


def test_exploring_finds_the_best_testbed_arm_four_times_in_five():
    assert simulate("testbed", EpsilonGreedy(), 500).best_share.mean[-1] == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize("policy", [EpsilonGreedy(), EpsilonGreedy(step_size=0.01), Ucb(), Gradient()])
def test_the_simulator_and_the_service_reach_the_same_chances(policy):
    scenario, steps = BUILT_IN["slow-best"], []
    simulate(scenario.name, policy, 2, [steps.append], visitors=400)
    agent, in_transit = Agent(policy, scenario.feedback, scenario.keys), []
    for step in steps:
        due = [sent for sent in in_transit if sent[1] + sent[3] <= step.time]
        in_transit = [sent for sent in in_transit if sent[1] + sent[3] > step.time]
        for arm, time, vector, delay in due:
            agent.rewarded(time + delay, Served([arm], [0], [time], [vector], None), [None], [1.0])
        vector = agent.chances(step.time, np.random.default_rng(0), np.ones(3, bool))
        assert vector == pytest.approx(step.vectors[1], abs=1e-4)
        arms = step.arms[1].tolist()
        agent.decided(step.time, Served(arms, [0] * len(arms), [step.time] * len(arms), [vector] * len(arms)))
        outcomes = zip(arms, step.rewards[1], step.delays[1], strict=True)
        in_transit += [(arm, step.time, vector, delay) for arm, reward, delay in outcomes if reward]
    assert any(q for *_, q in agent.totals())


def test_delay_curves_save_a_slow_best_arm():
    assert simulate("slow-best", EpsilonGreedy(), 30).regrets.mean() < 300
    assert simulate("slow-best", EpsilonGreedy(), 30, delay_aware=False).regrets.mean() > 800


def test_thompson_loses_under_half_of_the_daily_baseline_when_the_order_switches():
    baseline = simulate("switch", DailyBaseline(), 10)
    assert baseline.allocation.mean[:10] == pytest.approx(1 / 3, abs=0.03)
    assert baseline.best_share.mean[10:50].mean() > 0.7
    assert simulate("switch", Thompson(), 10).regrets.mean() < 0.45 * baseline.regrets.mean()


def test_an_observer_tells_the_policy_who_is_beaten():
    def first_arm_is_beaten(step):
        return np.array([[True, False, False]] * 2) if step.visitors == 1 else None

    outcome = simulate("three", Thompson(floor=0, prove=1), 2, [first_arm_is_beaten], visitors=100)
    assert outcome.served[:, 0].max() <= 1
