"""The pieces that chance vectors are made of, and the one sampler that draws from them."""

from functools import lru_cache

import numpy as np

from twodoors.stats.arrays import BoolArray, FloatArray, IntArray

_ROUNDING = 1e-13


def evenly(among: BoolArray, share: float = 1.0) -> FloatArray:
    """Split a share between the marked arms."""
    marked = np.count_nonzero(among) if among.ndim == 1 else among.sum(-1, keepdims=True)
    split: FloatArray = among * (share / marked)
    return split


def best(values: FloatArray, eligible: BoolArray) -> BoolArray:
    """Mark the eligible arms that tie for the highest value."""
    # The bytes are searched because that is several times quicker than `all()` on a small array.
    if b"\0" in eligible.tobytes() or eligible.ndim > values.ndim:
        values = np.where(eligible, values, -np.inf)
    top = values.item(values.argmax()) if values.ndim == 1 else values.max(-1, keepdims=True)
    # Equal means reached in another order differ in their last digits.
    tied: BoolArray = values >= top * (1 + _ROUNDING - 2 * _ROUNDING * (top > 0))
    return tied


def greedy(values: FloatArray, eligible: BoolArray, explore: float) -> FloatArray:
    """Spread `explore` over every eligible arm, and the rest over those tied for best."""
    tied = best(values, eligible)
    if tied.ndim == 1:
        return _one_greedy_vector(tied.tobytes(), eligible.tobytes(), explore)
    return _greedy_vectors(tied, eligible, explore)


def _greedy_vectors(tied: BoolArray, eligible: BoolArray, explore: float) -> FloatArray:
    return evenly(eligible, explore) + evenly(tied, 1 - explore)


# The leader seldom changes, and a look-up takes a tenth of the time of the arithmetic.
@lru_cache(maxsize=256)
def _one_greedy_vector(tied: bytes, eligible: bytes, explore: float) -> FloatArray:
    vector = _greedy_vectors(np.frombuffer(tied, bool), np.frombuffer(eligible, bool), explore)
    vector.flags.writeable = False
    return vector


def wins(samples: FloatArray, eligible: BoolArray) -> FloatArray:
    """The share of samples in which each arm is the best of those eligible."""
    winners = np.where(eligible[..., None, :], samples, -np.inf).argmax(-1)
    *rows, count = winners.shape
    arms = samples.shape[-1]
    first_cells = np.arange(0, winners.size // count * arms, arms).reshape(*rows, 1)
    counts = np.bincount((first_cells + winners).ravel(), minlength=first_cells.size * arms)
    shares: FloatArray = counts.reshape(*rows, arms) / count
    return shares


def sample(vectors: FloatArray, size: int, rng: np.random.Generator) -> IntArray:
    """Draw `size` arms from each vector. An arm whose chance is 0 is never drawn."""
    edges = np.add.accumulate(vectors, -1)
    # Scaled to the last edge, which rounding may leave just short of 1.
    if edges.ndim == 1:
        points = rng.random(size)
        points *= edges.item(-1)
        return np.asarray(edges.searchsorted(points, "right"))
    points = rng.random((len(edges), size)) * edges[:, -1:]
    # Comparing every point with every edge saves a call for each row, which pays only while rows are small.
    if size * edges.shape[1] > 2000:
        return np.array([row.searchsorted(at, "right") for row, at in zip(edges, points, strict=True)])
    return np.asarray((edges.T[:, :, None] <= points).sum(0))
