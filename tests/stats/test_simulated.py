"""Small seeded versions of benchmarks/verdict.py."""

import numpy as np
import pytest

from twodoors.policies import EpsilonGreedy, Fixed, Thompson
from twodoors.simulator.analyst import ties, watch
from twodoors.simulator.scenario import BUILT_IN
from twodoors.stats import NOBODY

FLAT, DRIFT, DELAYS, SKEW = ties(2, visitors=40_000)
THREE = BUILT_IN["three"].model_copy(update={"window_hours": 1})


@pytest.mark.parametrize(
    ("scenario", "policy"),
    [
        (FLAT, Fixed()),
        (DRIFT, EpsilonGreedy()),
        (DRIFT, Thompson()),
        (DELAYS, EpsilonGreedy()),
        (SKEW, Thompson()),
    ],
    ids=lambda part: getattr(part, "name", None) or part.type,
)
def test_hourly_looks_at_equal_arms_rarely_name_a_winner(scenario, policy):
    analyst, _ = watch(scenario, policy, 100, np.random.default_rng(0))
    false_winners = (analyst.verdict.arm != NOBODY).mean()
    assert false_winners <= 0.05 < (analyst.z_test.arm != NOBODY).mean()


def test_a_fixed_split_finds_the_best_of_three_in_35000_visitors():
    analyst, _ = watch(THREE.model_copy(update={"visitors": 35_000}), Fixed(), 400, np.random.default_rng(0))
    assert (analyst.verdict.arm == 2).mean() >= 0.5
    assert set(analyst.verdict.arm) == {2, NOBODY}


def test_thompson_with_prove_finds_the_best_of_three_at_a_fraction_of_the_cost():
    analyst, outcome = watch(THREE, Thompson(prove=0.24, floor=0.001), 200, np.random.default_rng(0))
    assert (analyst.verdict.arm == 2).mean() >= 0.9
    # The daily baseline loses about 215 conversions.
    assert outcome.regrets.mean() < 0.6 * 215
