import math

import numpy as np
import pytest

from tests.stats.visits import drawn, exactly, paying
from twodoors.stats import NOBODY, OverlapSums, Totals, compare, winner


def test_conversions_under_an_even_split_give_the_documented_interval():
    intervals = compare(exactly(20_000, [0.04, 0.06]))
    radius = math.sqrt(0.06 * 0.94 / 5000 * (1 + 500 / 5000) * math.log((1 + 5000 / 500) / 0.05**2))
    assert [*intervals.lower, *intervals.upper] == pytest.approx([0.02 - radius, 0.02 + radius])
    assert intervals.lift_lower < intervals.lift == pytest.approx(0.5)
    assert intervals.lift_upper > 0.5


@pytest.mark.parametrize(
    "sums",
    [
        exactly(398, [0.1, 0.9]),
        exactly(10_000, [0, 0]),
        paying(np.full(5000, 0.1), np.full(5000, 0.1)),
        exactly(10_000, [0.1, 0.9], [1, 0]) + exactly(10_000, [0.1, 0.9], [0, 1]),
    ],
    ids=["few decisions", "no rewards", "constant rewards", "no overlap"],
)
def test_there_is_no_interval_without_evidence(sums):
    intervals = compare(sums)
    assert np.isnan([intervals.lower, intervals.upper, intervals.lift_lower, intervals.lift_upper]).all()


def test_an_arm_that_always_pays_beats_one_that_never_does():
    intervals = compare(exactly(400, [0, 1]))
    assert intervals.lower > 0
    assert np.isnan(intervals.lift)


@pytest.mark.parametrize("scale", [1e-9, 1e9, -1])
def test_the_unit_and_sign_of_rewards_do_not_change_the_conclusion(scale):
    rewards = np.random.default_rng(0).lognormal([[0], [0.2]], 1, (2, 4000))
    plain, scaled = compare(paying(*rewards)), compare(paying(*rewards * scale))
    assert sorted([*scaled.lower / scale, *scaled.upper / scale]) == pytest.approx(
        [*plain.lower, *plain.upper]
    )
    lifts = np.sign(scale) * np.r_[scaled.lift_lower, scaled.lift_upper]
    assert sorted(lifts) == pytest.approx([*plain.lift_lower, *plain.lift_upper])


def test_one_refund_barely_moves_an_interval():
    rng = np.random.default_rng(0)
    control, green = rng.lognormal(3, 1, (2, 9000)) * (rng.random((2, 9000)) < [[0.08], [0.02]]) * [[1], [4]]
    before, after = compare(paying(control, green)), compare(paying(control, np.r_[green, -20]))
    assert after.upper - after.lower == pytest.approx(before.upper - before.lower, rel=0.01)


def test_intervals_hold_the_truth_at_every_look_while_the_split_swings():
    rng, sums, missed = np.random.default_rng(0), OverlapSums.empty(2, (1000,)), False
    for look in range(100):
        sums += drawn(rng, 400, [0.05, 0.06], [[0.5, 0.5], [0.05, 0.95], [0.9, 0.1]][look // 5 % 3], (1000,))
        seen = compare(sums)
        missed |= np.array(
            [(seen.lower > 0.01) | (seen.upper < 0.01), (seen.lift_lower > 0.2) | (seen.lift_upper < 0.2)]
        )
        bounded = ~np.isnan(seen.lift_lower)
        assert ((seen.lower > 0) == (seen.lift_lower > 0))[bounded].all()
    assert bounded.all()
    assert missed.mean(axis=1).max() <= 0.05


def false_winners(draw, split, runs=1000, looks=40, visitors=400):
    rng, sums, named = np.random.default_rng(0), OverlapSums.empty(2, (runs,)), False
    for _ in range(looks):
        counts = rng.multinomial(visitors, split, runs).astype(float)
        cells, rewards = draw(rng, counts.astype(int))
        totals = Totals._make(part.reshape(runs, 2) for part in Totals.of(cells, rewards, 2 * runs))
        sums += OverlapSums.of_batch(
            np.tile(split, (runs, 1)), totals._replace(decisions=counts, observed=counts)
        )
        named |= winner(compare(sums)) != NOBODY
    assert not np.isnan(compare(sums).lower).any()
    return named.mean()


@pytest.mark.parametrize("split", [[0.5, 0.5], [0.8, 0.2], [0.95, 0.05]])
@pytest.mark.parametrize(("times", "sigma"), [(4, 1.5), (10, 1), (10, 0)])
def test_rare_large_orders_do_not_lose_to_frequent_small_ones_of_equal_worth(split, times, sigma):
    def orders(rng, counts):
        cells = np.repeat(np.arange(counts.size), rng.binomial(counts, [0.08, 0.08 / times]).ravel())
        return cells, rng.lognormal(0, sigma, len(cells)) * np.where(cells % 2, 40 * times, 40)

    assert false_winners(orders, split) <= 0.03


def test_rewards_on_both_sides_of_zero_give_no_false_winner():
    def noise(rng, counts):
        cells = np.repeat(np.arange(counts.size), counts.ravel())
        return cells, rng.normal(size=len(cells))

    assert false_winners(noise, [0.5, 0.5], runs=400) <= 0.05
