import dataclasses
import json

import numpy as np
import pytest

from tests.stats.visits import DAY, NAMES, analysed, drawn, exactly
from twodoors.stats import Design, OverlapSums, Traffic, analyse, beaten, beaten_soon, compare


def test_a_winner_comes_with_its_lift():
    verdict = analysed(exactly(60_000, [0.04, 0.06])).verdict
    assert (verdict.status, verdict.winner, verdict.safe_to_ship) == ("winner", "green", True)
    assert verdict.summary.startswith(
        'Ship "green": it is proven better than "control", by about 50% (between'
    )


def test_the_control_can_win():
    assert analysed(exactly(90_000, [0.06, 0.04, 0.04])).verdict.summary.startswith('Keep "control"')


def test_while_waiting_it_names_the_arms_that_beat_the_control():
    verdict = analysed(exactly(60_000, [0.03, 0.06, 0.062])).verdict
    assert (verdict.status, verdict.winner) == ("wait", None)
    assert '"blue" and "green" are already proven better than "control"' in verdict.summary


def test_before_anything_settles_it_says_when_the_first_window_closes():
    verdict = analysed(OverlapSums.empty(2), decisions=50, elapsed_seconds=4 * 3600).verdict
    assert "first reward window closes in about 20 hours" in verdict.summary
    assert "no visitor" in analysed(OverlapSums.empty(2)).verdict.summary


@pytest.mark.parametrize(("rates", "margin"), [([0.04, 0.05, 0.06], None), ([0.05, 0.05], 0.005)])
def test_the_time_left_is_right_if_the_trend_holds(rates, margin):
    left = analysed(exactly(6000, rates), margin=margin).verdict.seconds_left
    more = 6000 * left / DAY
    assert analysed(exactly(6000 + 0.85 * more, rates), margin=margin).verdict.status == "wait"
    assert analysed(exactly(6000 + 1.05 * more, rates), margin=margin).verdict.status != "wait"


def test_no_time_is_promised_for_identical_arms_or_without_traffic():
    assert "over a year" in analysed(exactly(6000, [0.05, 0.05])).verdict.summary
    paused = analysed(exactly(6000, [0.05, 0.06]), running=False).verdict
    assert paused.seconds_left is None
    assert "no new visitors" in paused.summary


def test_a_winner_need_not_beat_retired_arms_and_is_never_one():
    sums = exactly(90_000, [0.04, 0.06, 0.06])
    assert analysed(sums).verdict.status == "wait"
    assert analysed(sums, retired=["blue"]).verdict.winner == "green"
    assert analysed(exactly(90_000, [0.04, 0.06, 0.09]), retired=["blue"]).verdict.winner == "green"


def test_retiring_the_only_rival_proves_nothing_and_undoes_no_proof():
    assert analysed(exactly(60_000, [0.05, 0.05]), retired=["control"]).verdict.status == "wait"
    assert analysed(exactly(60_000, [0.04, 0.06]), retired=["control"]).verdict.winner == "green"


def test_a_new_arm_reopens_the_question():
    analysis = analyse(exactly(60_000, [0.04, 0.06]), Design(NAMES[:3]), Traffic(60_000, 2 * DAY, DAY, 3000))
    assert (analysis.verdict.status, analysis.settled) == ("wait", [30_000, 30_000, 0])


def test_equivalent_needs_a_margin_that_holds_the_whole_interval():
    sums = exactly(200_000, [0.05, 0.05])
    statuses = [analysed(sums, margin=margin).verdict.status for margin in (None, 0.001, 0.005)]
    assert statuses == ["wait", "wait", "equivalent"]


def test_a_beaten_arm_does_not_hold_up_equivalence():
    verdict = analysed(exactly(300_000, [0.02, 0.05, 0.05]), margin=0.005).verdict
    assert verdict.status == "equivalent"
    assert '"green" and "blue"' in verdict.summary


def test_a_winner_that_harms_a_secondary_goal_is_flagged():
    goals = {"signup": exactly(60_000, [0.2, 0.1]), "share": exactly(60_000, [0.1, 0.099])}
    analysis = analysed(exactly(60_000, [0.04, 0.06]), goals=goals)
    assert (analysis.verdict.winner, analysis.verdict.harmed_goals) == ("green", ("signup",))
    assert not analysis.verdict.safe_to_ship
    assert 'harms "signup"' in analysis.verdict.summary
    assert [warning.code for warning in analysis.warnings] == ["secondary_goal_harmed"]
    assert analysis.goals["signup"][0].upper < 0


def test_only_live_arms_can_beat_another():
    intervals = compare(exactly(90_000, [0.04, 0.06, 0.042]))
    assert beaten(intervals).tolist() == [True, False, True]
    assert not beaten(intervals, np.array([True, False, True])).any()


def test_proving_stops_once_the_pending_decisions_should_be_enough():
    sums = exactly(4000, [0.04, 0.06])
    assert beaten_soon(sums, [2000, 2000]).tolist() == [False, False]
    assert beaten_soon(sums, [9000, 9000, 5]).tolist() == [True, False, False]
    assert not beaten_soon(sums, [2000, 90_000]).any()
    assert not beaten_soon(exactly(300, [0.04, 0.06]), [10**6, 10**6]).any()


@pytest.mark.parametrize(
    ("rates", "status", "winner"),
    [
        ([0.2, *[0.1] * 59], "winner", "control"),
        ([0.2, 0.3, *[0.1] * 58], "winner", "green"),
        ([0.2, 0.3, 0.4, *[0.1] * 57], "wait", None),
        ([0.2] * 60, "equivalent", None),
    ],
)
def test_above_fifty_arms_the_verdict_goes_through_the_control(rates, status, winner):
    analysis = analysed(exactly(3_000_000, rates), margin=0.03)
    assert (analysis.verdict.status, analysis.verdict.winner) == (status, winner)
    assert {comparison.against for comparison in analysis.comparisons} == {"control"}


def test_any_run_gives_one_sentence_and_strict_json():
    rng = np.random.default_rng(0)
    for _ in range(300):
        arms = int(rng.choice([1, 2, 3, 6, 51]))
        split = rng.dirichlet(np.full(arms, rng.choice([0.02, 5])))
        sums = drawn(rng, rng.choice([0, 1, 500, 10**6]), rng.choice([0, 0.01, 0.5, 1], arms), split)
        retired = [name for name in NAMES[:arms] if rng.random() < 0.2]
        with np.errstate(all="raise", under="ignore"):
            analysis = analysed(sums, retired=retired, margin=rng.choice([None, 0.05]))
        text = json.dumps(dataclasses.asdict(analysis), allow_nan=False)
        assert " nan" not in text
        assert analysis.verdict.summary.endswith(".")
        assert ". " not in analysis.verdict.summary
        assert analysis.verdict.winner not in retired
