import numpy as np
import pytest

from twodoors.stats import OverlapSums, Totals, compare
from twodoors.stats.pairs import pairs


def ledger(rng, arms, size=200):
    vectors = rng.dirichlet(np.ones(arms), 7)
    index = rng.integers(len(vectors), size=size)
    chosen = np.array([rng.choice(arms, p=vectors[row]) for row in index])
    return chosen, rng.normal(size=size) * rng.integers(2, size=size), vectors, index


def assert_same(one, two):
    np.testing.assert_allclose(np.frombuffer(one.to_bytes()), np.frombuffer(two.to_bytes()), atol=1e-12)


@pytest.mark.parametrize("arms", [2, 5, 50, 51])
def test_folding_equals_the_definition_applied_row_by_row(arms):
    chosen, rewards, vectors, index = ledger(np.random.default_rng(arms), arms)
    sums = OverlapSums.fold(chosen, rewards, vectors, index)
    for side in (0, 1):
        for pair, (own, other) in enumerate(zip(pairs(arms)[side], pairs(arms)[1 - side], strict=True)):
            r, p = rewards[chosen == own], vectors[index[chosen == own]]
            u = p[:, other] / (p[:, own] + p[:, other])
            wanted = [u.sum(), u @ r, u @ u, u**2 @ r, u**2 @ r**2, u**2 @ abs(r), u**2 @ (r != 0)]
            assert [moment[side, pair] for moment in sums.moments] == pytest.approx(wanted)
    assert sums.expected == pytest.approx(vectors[index].sum(axis=0))
    assert sums.totals.largest.max() == abs(rewards).max()


@pytest.mark.parametrize(("before", "after"), [(3, 3), (1, 2), (2, 6), (49, 50), (50, 51), (4, 70), (60, 90)])
def test_sums_add_up_to_one_fold_of_everything_even_when_arms_were_added(before, after):
    rng = np.random.default_rng(0)
    early, late = ledger(rng, before), ledger(rng, after)
    whole = OverlapSums.fold(
        np.r_[early[0], late[0]],
        np.r_[early[1], late[1]],
        [*early[2], *late[2]],
        np.r_[early[3], late[3] + 7],
    )
    assert_same(OverlapSums.fold(*early) + OverlapSums.fold(*late), whole)
    assert_same(OverlapSums.fold(*late) + OverlapSums.fold(*early), whole)


def test_folding_nothing_changes_nothing():
    sums = OverlapSums.fold(*ledger(np.random.default_rng(0), 3))
    assert_same(sums + OverlapSums.fold([], [], [], []) + OverlapSums.empty(2), sums)


def test_runs_side_by_side_equal_runs_folded_alone():
    rng = np.random.default_rng(0)
    vectors, chosen, rewards = (
        rng.dirichlet(np.ones(3), 4),
        rng.integers(3, size=(4, 900)),
        rng.random((4, 900)),
    )
    together = compare(OverlapSums.of_batch(vectors, Totals.by_run(chosen, rewards, 3)))
    for run in range(4):
        alone = compare(OverlapSums.fold(chosen[run], rewards[run], vectors, np.full(900, run)))
        assert together.lower[run] == pytest.approx(alone.lower)


def test_stored_sums_come_back_exactly_and_can_still_be_added_to():
    sums = OverlapSums.fold(*ledger(np.random.default_rng(0), 4))
    loaded = OverlapSums.from_bytes(sums.to_bytes())
    assert (loaded + sums).to_bytes() == (sums + sums).to_bytes()
    assert OverlapSums.from_bytes(OverlapSums.empty(3, (5, 2)).to_bytes()).expected.shape == (5, 2, 3)


def test_a_thousand_arms_stay_small():
    sums = OverlapSums.fold(*ledger(np.random.default_rng(0), 1000))
    assert len(sums.to_bytes()) < 200_000
    assert set(compare(sums).against) == {0}


def test_a_decision_without_an_observation_is_settled_but_not_compared():
    sums = OverlapSums.fold([0, 0, 1, 1], [3, None, 5, np.nan], [[0.5, 0.5]], [0] * 4)
    assert sums.totals.decisions.tolist() == [2, 2]
    assert compare(sums).difference.tolist() == [2]
