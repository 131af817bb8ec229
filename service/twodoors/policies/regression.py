"""Each arm's reward as a linear function of the context: weights that all arms share, plus its own.

How far arms' own weights stray from the shared ones is estimated for each feature. A feature that does not
tell the arms apart is so shrunk away, and costs almost no exploration.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from twodoors.stats.arrays import FloatArray, IntArray

# The variances that arms' own weights may have, as shares of the reward's variance.
_LEVELS = 10 ** np.arange(-7, 0.1, 0.5)
_FIRST_LEVEL = 0.01
# Beforehand, the chance that features as a whole do not matter, and that one differs from the rest.
_IRRELEVANT, _EXCEPTIONAL = 0.5, 0.1
# A shared weight is held to this variance unless it is `_PLAIN` standard errors from 0. Arms are served where
# they suit, which makes their own effects look shared.
_SHARED_LEVEL, _PLAIN = 0.001, 4
_LEAST_NOISE = 0.001
_ROUNDS = 2
# Above this many multiplications OpenBLAS wakes its threads, which costs a server more than they save.
_ONE_THREAD = 250_000


def pieces(rows: int, columns: int) -> Iterator[slice]:
    """Runs of rows that are short enough to multiply with a square matrix on one thread."""
    step = _ONE_THREAD // (columns * (columns + 1))
    return (slice(start, start + step) for start in range(0, rows, step))


@dataclass(frozen=True, slots=True)
class Fit:
    centre: FloatArray  # [columns], the average row, with 0 for the constant
    weights: FloatArray  # [arms, columns]
    covariances: FloatArray  # [arms, columns, columns], of the arms' own weights

    def predict(self, rows: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The expected reward and its standard error, by row and arm."""
        rows = rows - self.centre
        variances = np.empty((len(rows), len(self.weights)))
        for piece in pieces(*rows.shape):
            variances[piece] = np.einsum("arc,rc->ra", rows[piece] @ self.covariances, rows[piece])
        return np.einsum("rc,ac->ra", rows, self.weights), np.sqrt(np.abs(variances))


def fit(
    grams: FloatArray, moments: FloatArray, variance: float, features: IntArray, numeric: int, least: float
) -> Fit:
    """Fit each arm's Σxx' and Σxr.

    `variance` is the reward's, `features` names each column's feature, and columns 1 to `numeric` are
    numbers. Arms' averages are taken to differ by at least `least` times the mean reward.
    """
    n = max(grams[:, 0, 0].sum(), 1e-9)
    mean, deviation = moments[:, 0].sum() / n, np.sqrt(variance)
    centre = grams[:, 0].sum(0) / n
    centre[0] = 0
    grams = grams - centre[:, None] * grams[:, :1]
    grams -= grams[:, :, :1] * centre
    moments = (moments - moments[:, :1] * centre - mean * grams[:, 0]) / deviation
    units = np.ones(len(centre))
    units[1 : 1 + numeric] = 1 / (0.05 + np.einsum("acc->c", grams)[1 : 1 + numeric] / n)

    levels, noise = np.full(len(centre), _FIRST_LEVEL), 1.0
    shared_levels = np.full(len(centre), _SHARED_LEVEL)
    for rounds_left in range(_ROUNDS, -1, -1):
        prior = np.sqrt(levels * units)
        inverses = np.linalg.inv(grams * (np.outer(prior, prior) / noise) + np.eye(len(prior)))
        alone = np.einsum("acd,ad->ac", inverses, moments * (prior / noise))
        shared_inverse = np.linalg.inv(
            np.diag(len(grams) + levels / (levels + shared_levels)) - inverses.sum(0)
        )
        shared = np.einsum("cd,d->c", shared_inverse, alone.sum(0))
        whitened = alone + np.einsum("acd,d->ac", inverses, shared)
        weights = whitened * prior
        if rounds_left:
            doubt = shared_inverse.diagonal() * levels
            # The shared weight as the data alone have it, and its variance.
            alone_variance = 1 / np.maximum(1 / doubt - 1 / (levels + shared_levels), 1e-9)
            estimate = shared * np.sqrt(levels) / doubt * alone_variance
            shared_levels = np.clip(estimate**2 - _PLAIN**2 * alone_variance, _SHARED_LEVEL, 1)
            left = np.einsum("acc->ac", inverses)
            levels = _levels((1 / left - 1) / levels, (whitened - shared) / left / np.sqrt(levels), features)
            levels[0] = max(levels[0], min((least * mean) ** 2 / variance, 1))
            explained = np.einsum("ac,ac->", weights, 2 * moments - np.einsum("acd,ad->ac", grams, weights))
            used = (1 - left).sum() + len(prior)
            noise = min(max((n - explained + 1) / max(n - used, 1e-9), _LEAST_NOISE), 1)
    weights *= deviation
    weights[:, 0] += mean
    return Fit(centre, weights, inverses * (np.outer(prior, prior) * variance))


def _levels(precisions: FloatArray, pulls: FloatArray, features: IntArray) -> FloatArray:
    """Each column's variance between arms, from what the data alone say of each arm's own weight.

    That is an estimate `pulls / precisions`. Features are first judged together, so that many weak ones
    add up to evidence and many useless ones to none.
    """
    levels = _LEVELS[:, None, None]
    kept = 1 / (1 + levels * np.maximum(precisions, 0))
    # Whatever all arms have in common belongs to the shared weight, which is integrated out.
    total = np.einsum("lac,ac->lc", kept, precisions) + 1
    common = np.einsum("lac,ac->lc", kept, pulls) ** 2 / total
    own = _LEVELS[:, None] * np.einsum("lac,ac->lc", kept, pulls**2) + np.log(kept).sum(1)
    by_column = (own + common - np.log(total)) / 2
    by_feature = np.zeros((features.max() + 1, len(_LEVELS)))
    np.add.at(by_feature, features, by_column.T)
    likelihood = _normalised(by_feature)

    as_the_rest = (1 - _EXCEPTIONAL) * likelihood[1:]
    either = as_the_rest + _EXCEPTIONAL / len(_LEVELS)
    usual = np.log(either).sum(0)
    usual[0] += np.log(len(_LEVELS) * _IRRELEVANT / (1 - _IRRELEVANT))
    usual_share = _normalised(usual) * as_the_rest / either
    likelihood[1:] = usual_share + (1 - usual_share.sum(1, keepdims=True)) * likelihood[1:]
    return np.asarray((likelihood @ _LEVELS)[features])


def _normalised(logs: FloatArray) -> FloatArray:
    odds = np.exp(logs - logs.max(-1, keepdims=True))
    return np.asarray(odds / odds.sum(-1, keepdims=True))
