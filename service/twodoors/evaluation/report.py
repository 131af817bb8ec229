"""Answer for each target, or say why the log cannot."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from twodoors.errors import InvalidError
from twodoors.evaluation.estimates import Estimate, Estimator, effective_size
from twodoors.evaluation.log import Log
from twodoors.evaluation.rerun import Rerun, rerun
from twodoors.evaluation.targets import Target

MIN_EFFECTIVE_SIZE = 50
MAX_UNCOVERED = 0.01


@dataclass(frozen=True, slots=True)
class Refusal:
    code: str
    message: str


@dataclass(frozen=True, slots=True)
class Answer:
    """`refusal` says why there is no estimate, and `replay_refusal` why replay alone is missing."""

    target: str
    doubly_robust: Estimate | None = None
    self_normalised: Estimate | None = None
    replay: Estimate | None = None
    effective_sample_size: float | None = None
    refusal: Refusal | None = None
    replay_refusal: Refusal | None = None


@dataclass(frozen=True, slots=True)
class Report:
    rows: int
    arms: int
    left_out: Mapping[str, int]
    without_reward: int
    logged: Estimate
    targets: Sequence[Answer]


def evaluate(log: Log, targets: Sequence[Target], seed: int = 0, *, offered_only: bool = False) -> Report:
    """With `offered_only`, a target chooses among the arms that each row gave a chance."""
    rewards = log.rewards[log.rewarded]
    if not len(rewards) or rewards.min() == rewards.max():
        cause = f"Every reward is {rewards[0]:g}" if len(rewards) else "No row has a reward"
        remedy = "Check --reward and --missing, or gather more rows."
        raise InvalidError("no_signal", f"The log cannot answer. {cause}, so no policy differs. {remedy}")
    if offered_only and log.vectors is None:
        raise InvalidError("no_vectors", "--offered-only needs every arm's chance. Give --probabilities.")
    estimator = Estimator(log)
    logged = estimator.ratio(np.stack([np.nan_to_num(log.rewards), log.rewarded]), len(rewards))
    answers = [_answer(log, target, estimator, seed, offered_only) for target in targets]
    left_out = {reason: count for reason, count in log.left_out.items() if count}
    return Report(len(log), len(log.keys), left_out, len(log) - len(rewards), logged, answers)


def _answer(log: Log, target: Target, estimator: Estimator, seed: int, offered_only: bool) -> Answer:
    if refusal := _unfit(log, target):
        return Answer(target.name, refusal=refusal)
    # A generator of its own, so that a target's answer does not depend on which others were asked for.
    run = rerun(log, target, np.random.default_rng(seed), offered_only=offered_only)
    size = effective_size(run.weights * log.rewarded)
    if run.squares.any():
        # A rare arm that happened never to be drawn leaves no heavy weight behind, but is no better known.
        size = min(size, log.rewarded.sum() / run.squares.mean())
    uncovered = _uncovered(log, run)
    answer = Answer(target.name, effective_sample_size=float(size))
    if refusal := _unanswerable(log, run, size, uncovered):
        return replace(answer, refusal=refusal)
    replay = _replay(log, run, estimator, uncovered)
    return replace(
        answer,
        doubly_robust=estimator.ratio(run.corrected, size, uncovered, run.luck, run.handicap),
        self_normalised=estimator.ratio(run.weights * run.outcomes, size, uncovered, run.luck, run.handicap),
        replay=replay if isinstance(replay, Estimate) else None,
        replay_refusal=replay if isinstance(replay, Refusal) else None,
    )


def _unfit(log: Log, target: Target) -> Refusal | None:
    if lacking := int(np.isnan(log.chances).sum()):
        return Refusal(
            "no_probabilities",
            f"{lacking:,} of {len(log):,} rows do not say what chance their arm had. Name that column with "
            "--probability, or add --assume-uniform if every arm always had the same chance.",
        )
    try:
        policy = target.over(log.keys)
    except ValueError as error:
        return Refusal("no_overlap", str(error))
    for context in log.contexts or () if target.features else ():
        policy.check_context(context)
    return None


def _uncovered(log: Log, run: Rerun) -> float:
    """The share of the target's decisions that the logged policy could not have made."""
    known = float(run.uncovered.mean())
    if log.vectors is not None:
        return known
    # Weights average 1 where the log covers the target, so only a shortfall can show a gap.
    mean = float(run.weights.mean())
    return max(known, 1 - mean) if mean < 1 - _noise(run) else known


def _noise(run: Rerun) -> float:
    return 4 * math.sqrt(run.weights.var() / len(run.weights))


def _unanswerable(log: Log, run: Rerun, size: float, uncovered: float) -> Refusal | None:
    if uncovered > MAX_UNCOVERED:
        remedy = (
            "Check that the probabilities are exact and that no rows were filtered out, or explore more."
            if log.vectors is None
            else "If those arms were retired, ineligible or not yet added, add --offered-only."
        )
        share = f"{uncovered:.0%} of the target's choices"
        return Refusal("no_overlap", f"The log gives no chance to {share}. {remedy}")
    if log.vectors is None and run.weights.mean() > 1.1 + _noise(run):
        return Refusal(
            "wrong_probabilities",
            f"Arms appear {run.weights.mean():.1f} times as often as their probabilities say. "
            "Check --probability, and that no rows were filtered out.",
        )
    if size < MIN_EFFECTIVE_SIZE:
        return _too_few(f"The effective sample is {math.floor(size)} of {len(log):,} rows")
    return None


def _replay(log: Log, run: Rerun, estimator: Estimator, uncovered: float) -> Estimate | Refusal:
    if not log.is_uniform():
        return Refusal("not_uniform", "The log's arms were not drawn evenly, so replay would be biased.")
    # A row that offered fewer arms matches more often.
    weights = run.matched / log.chances
    size = effective_size(weights * log.rewarded)
    if size < MIN_EFFECTIVE_SIZE:
        return _too_few(f"The target matched only {math.floor(size)} rows")
    return estimator.ratio(weights * run.outcomes, size, uncovered, run.luck, run.handicap)


def _too_few(cause: str) -> Refusal:
    remedy = "Gather more rows, or explore more."
    return Refusal("small_sample", f"{cause}, and an estimate needs {MIN_EFFECTIVE_SIZE}. {remedy}")
