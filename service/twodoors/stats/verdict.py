"""Whether to ship, and one sentence that says so."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from twodoors.stats import ranking
from twodoors.stats.forecast import seconds_left
from twodoors.stats.intervals import Intervals
from twodoors.stats.pairs import ALL_PAIRS_LIMIT, CONTROL
from twodoors.stats.phrases import are, duration, names, percent
from twodoors.stats.sample_ratio import mismatched
from twodoors.stats.setting import Design, Traffic
from twodoors.stats.sums import OverlapSums

_YEAR = 365 * 86400


@dataclass(frozen=True)
class Verdict:
    status: Literal["wait", "winner", "equivalent", "suspect"]
    summary: str
    winner: str | None = None
    harmed_goals: tuple[str, ...] = ()
    """Secondary goals on which the winner is proven worse than the control."""
    seconds_left: float | None = None
    """While waiting, a rough guess; None if there is none, or it is over a year."""

    @property
    def safe_to_ship(self) -> bool:
        return self.status == "winner" and not self.harmed_goals


def judge(
    sums: OverlapSums, intervals: Intervals, goals: Mapping[str, Intervals], design: Design, traffic: Traffic
) -> Verdict:
    if mismatched(sums).any():
        return Verdict(
            "suspect",
            "Do not act on these results: visitors did not reach the arms in the shares they were assigned, "
            "so something is broken.",
        )
    best = int(ranking.winner(intervals, design.live))
    if best != ranking.NOBODY:
        return _won(best, intervals, goals, design)
    if (
        design.margin is not None
        and (tied := ranking.equivalent(intervals, design.live, design.margin)).any()
    ):
        arms = design.named(tied)
        rest = ", and the other arms are worse" if len(arms) < design.live.sum() else ""
        return Verdict(
            "equivalent",
            f"Pick whichever you prefer: {names(arms)} are within your margin of {design.gap(design.margin)} "
            f"of each other{rest}.",
        )
    return _waiting(sums, intervals, design, traffic)


def _won(best: int, intervals: Intervals, goals: Mapping[str, Intervals], design: Design) -> Verdict:
    name = design.arms[best]
    everyone = "every other live arm" if design.retired and design.live.sum() > 1 else "every other arm"
    if best == CONTROL:
        rivals = names(design.arms[1:]) if len(design.arms) == 2 else everyone
        return Verdict("winner", f'Keep "{name}": the control is proven better than {rivals}.', name)
    control = design.arms[CONTROL]
    pair = int(np.flatnonzero((intervals.arm == best) & (intervals.against == CONTROL))[0])
    proof = f"proven better than {everyone}"
    if intervals.lower[pair] > 0:
        gain = _gain(intervals, pair, design)
        proof = (
            f'proven better than "{control}", {gain}'
            if len(design.arms) == 2
            else f'{proof}, and beats "{control}" {gain}'
        )
    harmed = tuple(goal for goal, compared in goals.items() if compared.upper[pair] < 0)
    if harmed:
        summary = (
            f'Weigh the trade-off before shipping "{name}": it is {proof}, but it harms {names(harmed)}.'
        )
        return Verdict("winner", summary, name, harmed)
    return Verdict("winner", f'Ship "{name}": it is {proof}.', name)


def _gain(intervals: Intervals, pair: int, design: Design) -> str:
    if np.isnan(intervals.lift_lower[pair]):
        ends = (intervals.difference, intervals.lower, intervals.upper)
        gain, lower, upper = (design.gap(end[pair]) for end in ends)
        return f"by about {gain}{'' if design.binary else ' a decision'} (between {lower} and {upper})"
    ends = (intervals.lift, intervals.lift_lower, intervals.lift_upper)
    return "by about {} (between {} and {})".format(*(percent(end[pair]) for end in ends))


def _waiting(sums: OverlapSums, intervals: Intervals, design: Design, traffic: Traffic) -> Verdict:
    if design.live.sum() < 2:
        return Verdict("wait", "There is nothing to compare until at least two arms are live.")
    if not sums.totals.decisions.any():
        if not traffic.decisions:
            return Verdict("wait", "Nothing to judge yet: no visitor has been counted.")
        closes = duration(traffic.seconds_to_first_close)
        return Verdict("wait", f"Too early to tell: the first reward window closes in about {closes}.")
    ahead = (intervals.against == CONTROL) & (intervals.lower > 0) & design.live[intervals.arm]
    by_gain = intervals.arm[ahead][np.argsort(-intervals.difference[ahead])]
    state = "no arm is proven best yet"
    if ahead.any():
        better = are([design.arms[arm] for arm in by_gain])
        state = f'{better} already proven better than "{design.arms[CONTROL]}", but {state}'
    if not traffic.running:
        return Verdict("wait", f"No verdict: {state}, and no new visitors are being counted.")
    if ahead.any() and sums.arms > ALL_PAIRS_LIMIT:
        limit = f"above {ALL_PAIRS_LIMIT} arms, each is compared only with the control"
        return Verdict("wait", f"No single winner: {state} ({limit}).")
    left = seconds_left(sums, intervals, design, traffic)
    if left is None or math.isnan(left):
        return Verdict("wait", f"Keep waiting: {state}, and there is too little data to say for how long.")
    if left > _YEAR:
        return Verdict(
            "wait", f"No verdict in sight: {state}, and on present trends that would take over a year."
        )
    return Verdict(
        "wait",
        f"Keep waiting: {state}, and if present trends hold that will take about {duration(left)}.",
        seconds_left=left,
    )
