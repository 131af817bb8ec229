import numpy as np
import pytest

from twodoors.errors import InvalidError
from twodoors.policies import EpsilonGreedy, Fixed
from twodoors.simulator.analyst import watch
from twodoors.simulator.comparison import compare
from twodoors.simulator.scenario import Arm, Scenario
from twodoors.simulator.sources import load_scenario, parse_policy
from twodoors.stats import NOBODY

SHOP = """
visitors = 1000
slots = [1, 0.5]
features = {device = ["phone", "desktop"], cart = {low = 0, high = 200}}
arms = [
  {key = "a", rate = 0.1, lifts = {"device=phone" = 9}},
  {key = "b", rate = 0.1, lifts = {"device=desktop" = 9}},
  {key = "c", rate = 0.2, lifts = {cart = 2}},
]
"""


def shop(tmp_path, text=SHOP):
    (path := tmp_path / "shop.toml").write_text(text)
    return load_scenario(str(path))


def test_an_even_split_earns_and_loses_what_the_scenario_says(tmp_path):
    found = compare(shop(tmp_path), {"even": Fixed()}, runs=3)
    assert found.true_means == pytest.approx([0.5, 0.5, 0.3])
    assert found.summary("even")["mean_reward"] == pytest.approx(1.5 * 1.3 / 3, abs=0.04)
    assert found.summary("even")["regret"] == pytest.approx(1000 * (0.9 + 0.15 - 0.65), rel=0.06)


def test_a_contextual_policy_reads_the_scenarios_features_and_gains_by_them(tmp_path):
    scenario = shop(tmp_path)
    found = compare(scenario, {text: parse_policy(text, scenario) for text in ("linucb", "ucb")}, runs=1)
    assert found.summary("linucb")["regret"] < found.summary("ucb")["regret"] / 3


def test_position_misleads_the_usual_test_but_not_the_verdict():
    arms = [Arm(key=key, rate=0.3) for key in "abc"]
    scenario = Scenario(arms=arms, slots=[1, 0.3], visitors=3000, window_hours=0.5)
    analyst, _ = watch(scenario, EpsilonGreedy(epsilon=0.3), 6, np.random.default_rng(0))
    assert (analyst.z_test.arm != NOBODY).sum() >= 4
    assert (analyst.verdict.arm == NOBODY).all()


def test_a_lift_for_an_unknown_category_is_refused(tmp_path):
    with pytest.raises(InvalidError, match="device=phnoe"):
        shop(tmp_path, SHOP.replace("device=phone", "device=phnoe"))


@pytest.mark.parametrize(
    ("source", "policy", "cause"),
    [
        ("three", "linucb", "no features"),
        ("shelf", "daily_baseline", "no contexts or slates"),
        ("segments", '{"type": "linucb", "features": {"device": "numeric"}}', "from the scenario's"),
    ],
)
def test_a_policy_that_does_not_fit_the_scenario_is_refused(source, policy, cause):
    with pytest.raises(InvalidError, match=cause):
        parse_policy(policy, load_scenario(source))


@pytest.mark.parametrize(("runs", "students_t"), [(2, 12.706), (3, 4.303), (6, 2.571), (31, 2.042)])
def test_few_runs_get_the_wider_margin_that_95_percent_needs(tmp_path, runs, students_t):
    assert compare(shop(tmp_path), {"even": Fixed()}, runs).reach == pytest.approx(students_t, rel=0.003)
