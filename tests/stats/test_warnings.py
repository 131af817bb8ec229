import numpy as np
import pytest

from tests.stats.visits import analysed, converted, drawn, exactly, paying
from twodoors.stats import OverlapSums
from twodoors.stats.sample_ratio import mismatched


def codes(sums, **settings):
    return [warning.code for warning in analysed(sums, **settings).warnings]


@pytest.mark.parametrize("split", [[0.5, 0.5], [0.95, 0.05]])
def test_a_healthy_experiment_has_no_warnings(split):
    rng, sums = np.random.default_rng(0), OverlapSums.empty(2)
    for _ in range(50):
        sums += drawn(rng, 500, [0.05, 0.05], [0.5, 0.5] if rng.random() < 0.2 else split)
        assert codes(sums) == []


def test_a_split_that_changes_while_rates_drift_gives_no_winner_and_explains_the_raw_means():
    sums = exactly(5000, [0.02, 0.02]) + exactly(5000, [0.1, 0.1], [0.1, 0.9])
    assert sums.totals.total / sums.totals.observed == pytest.approx([0.0333, 0.0714], abs=1e-4)
    analysis = analysed(sums)
    assert analysis.verdict.status == "wait"
    assert analysis.comparisons[0].difference == pytest.approx(0)
    assert [warning.code for warning in analysis.warnings] == ["misleading_means"]
    assert "differ by 0.0381, but by 0 when" in analysis.warnings[0].cause


def test_drift_under_a_changing_split_is_explained_in_noisy_traffic_too():
    rng, statuses = np.random.default_rng(0), []
    for _ in range(300):
        sums = drawn(rng, 5000, [0.02, 0.02], [0.5, 0.5]) + drawn(rng, 5000, [0.1, 0.1], [0.1, 0.9])
        statuses.append(analysed(sums).verdict.status)
        assert codes(sums) == ["misleading_means"]
    assert statuses.count("wait") >= 297


def test_an_arm_that_loses_visitors_makes_even_a_clear_winner_suspect():
    analysis = analysed(OverlapSums.of_batch(np.array([0.5, 0.5]), converted([10_000, 9000], [400, 900])))
    assert (analysis.verdict.status, analysis.verdict.winner) == ("suspect", None)
    assert analysis.warnings[0].code == "sample_ratio_mismatch"
    assert "9,500" in analysis.warnings[0].message


def test_an_arm_served_against_a_probability_of_zero_is_a_mismatch():
    assert mismatched(OverlapSums.of_batch(np.array([1.0, 0.0]), converted([100, 10], [0, 0]))).any()


def test_an_uneven_shifting_split_is_no_mismatch_however_often_one_looks():
    rng, sums, alarmed = np.random.default_rng(0), OverlapSums.empty(3, (1000,)), False
    for _ in range(100):
        sums += drawn(rng, 30, [0.1] * 3, rng.dirichlet([5, 1, 0.02]), (1000,))
        alarmed |= mismatched(sums).any(axis=-1)
    assert alarmed.mean() <= 0.002


def test_traffic_without_rewards_is_noticed_before_any_window_closes():
    assert codes(OverlapSums.empty(2), decisions=1000) == ["no_rewards"]
    assert codes(OverlapSums.empty(2), decisions=1000, applied_rewards=1) == []
    assert codes(OverlapSums.empty(2), decisions=20) == []


def test_one_silent_arm_is_noticed():
    assert codes(exactly(2000, [0.05, 0])) == ["arm_without_rewards"]
    assert codes(exactly(200, [0.05, 0])) == []


@pytest.mark.parametrize("kind", ["late_rewards", "refused_rewards"])
def test_many_lost_rewards_are_noticed_and_a_few_are_not(kind):
    sums = exactly(4000, [0.05, 0.05])
    assert codes(sums, **{kind: 60}) == [kind]
    assert codes(sums, **{kind: 6}) == []


@pytest.mark.parametrize("whale", [50_000, -50_000])
def test_one_huge_reward_is_noticed_and_ordinary_skew_is_not(whale):
    control, green = np.random.default_rng(0).lognormal(3, 1, (2, 500))
    assert codes(paying(control, green)) == []
    (warning,) = analysed(paying(control, np.r_[green, whale])).warnings
    assert warning.code == "dominant_outlier"
    assert '"green"' in warning.cause


def test_a_starved_arm_has_too_little_overlap_but_a_new_one_does_not():
    assert codes(exactly(20_000, [0.05, 0.05], [0.999, 0.001])) == ["low_overlap"]
    just_added = exactly(50_000, [0.05, 0.05]) + exactly(60, [0.05] * 3)
    assert codes(just_added, probabilities=[1 / 3] * 3) == []


def test_arms_that_never_coincide_have_too_little_overlap():
    assert codes(exactly(5000, [0.05, 0], [1, 0]) + exactly(5000, [0, 0.09], [0, 1])) == ["low_overlap"]
