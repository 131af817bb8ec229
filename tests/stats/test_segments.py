"""Each segment's leading arm, and the gain from serving it there."""

import numpy as np
import pytest

from twodoors.stats import OverlapSums, Totals
from twodoors.stats.segments import tailoring


def segments(rng, rates, visitors, split=None):
    """One segment for each row of conversion rates."""
    found = []
    for row in rates:
        vector = np.array(split or [1 / len(row)] * len(row))
        served = rng.multinomial(visitors, vector).astype(float)
        won = rng.binomial(served.astype(int), row).astype(float)
        found.append(OverlapSums.of_batch(vector, Totals(served, served, won, won, won, won, won.clip(0, 1))))
    return found


def gains(rates, visitors, runs, split=None):
    rng, live = np.random.default_rng(1), np.ones(len(rates[0]), bool)
    return [tailoring(segments(rng, rates, visitors, split), live).gain for _ in range(runs)]


@pytest.mark.parametrize("split", [None, [0.1, 0.6, 0.3]])
def test_noise_shows_no_gain_where_picking_winners_in_hindsight_would(split):
    rates = [[0.05] * 3] * 8
    rng = np.random.default_rng(2)
    means = np.array(
        [[s.totals.total / s.totals.observed for s in segments(rng, rates, 4000, split)] for _ in range(50)]
    )
    hindsight = (means.max(axis=2).mean(axis=1) - means.mean(axis=1).max(axis=1)).mean()
    found = gains(rates, 4000, 100, split)
    assert hindsight > 0.003
    assert np.mean([gain.estimate for gain in found]) < hindsight / 10
    assert sum(gain.lower > 0 for gain in found) <= 2


def test_a_real_gain_is_found_and_covered():
    found = gains([[0.05, 0.10, 0.05], [0.05, 0.05, 0.09]], 15_000, 60)
    assert np.mean([gain.estimate for gain in found]) == pytest.approx(0.02, abs=0.001)
    assert all(gain.lower > 0 for gain in found)
    assert sum(gain.lower < 0.02 < gain.upper for gain in found) >= 57


def test_an_arm_that_is_best_everywhere_leaves_nothing_to_gain():
    [gain] = gains([[0.05, 0.15], [0.10, 0.20]], 10_000, 1)
    assert (gain.single_arm, gain.estimate) == (1, 0)


def test_a_retired_arm_is_never_picked():
    found = segments(np.random.default_rng(3), [[0.05, 0.1, 0.5], [0.05, 0.1, 0.01]], 30_000)
    gain = tailoring(found, np.array([True, True, False])).gain
    assert (gain.single_arm, gain.estimate) == (1, 0)


def test_too_little_data_gives_no_estimate():
    assert gains([[0.05, 0.1], [0.1, 0.05]], 100, 1) == [None]
    assert tailoring(segments(np.random.default_rng(5), [[0.1]] * 2, 1000), np.ones(1, bool)) == (
        [None] * 2,
        None,
    )


def test_each_segment_names_its_own_leader_and_nearest_rival():
    found = segments(np.random.default_rng(4), [[0.05, 0.15, 0.09], [0.15, 0.09, 0.05]], 30_000)
    leads = tailoring(found, np.ones(3, bool)).leads
    assert [(lead.arm, lead.rival, lead.proven) for lead in leads] == [(1, 2, True), (0, 1, True)]
    assert all(0 < lead.lower < 0.06 < lead.upper for lead in leads)


def test_a_lead_that_would_pass_alone_is_not_proven_among_fifty_segments():
    served, won = np.array([5000.0, 5000.0]), np.array([250.0, 335.0])
    sums = OverlapSums.of_batch(np.array([0.5, 0.5]), Totals(served, served, won, won, won, won, np.ones(2)))
    assert [tailoring([sums] * count, np.ones(2, bool)).leads[0].proven for count in (1, 50)] == [True, False]
