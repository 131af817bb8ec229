"""The pieces that chance vectors are made of, and the one sampler that draws from them."""

import numpy as np

from twodoors.policies.arrays import BoolArray, FloatArray, IntArray


def evenly(among: BoolArray, share: float = 1.0) -> FloatArray:
    """Split a share between the marked arms."""
    if among.ndim == 1:
        return among * (share / np.count_nonzero(among))
    split: FloatArray = among * (share / among.sum(-1, keepdims=True))
    return split


def best(values: FloatArray, eligible: BoolArray) -> BoolArray:
    """Mark the eligible arms that tie for the highest value."""
    values = np.where(eligible, values, -np.inf)
    top = values[values.argmax()] if values.ndim == 1 else values.max(-1, keepdims=True)
    tied: BoolArray = values == top
    return tied


def greedy(values: FloatArray, eligible: BoolArray, explore: float) -> FloatArray:
    """Spread `explore` over every eligible arm, and the rest over those tied for best."""
    return evenly(eligible, explore) + evenly(best(values, eligible), 1 - explore)


def sample(vectors: FloatArray, size: int, rng: np.random.Generator) -> IntArray:
    """Draw `size` arms from each vector. An arm whose chance is 0 is never drawn."""
    edges = vectors.cumsum(-1)
    # Scaled to the last edge, which rounding may leave just short of 1.
    if edges.ndim == 1:
        return edges.searchsorted(rng.random(size) * edges[-1], "right")
    points = rng.random((len(edges), size)) * edges[:, -1:]
    arms: IntArray = (edges.T[:, :, None] <= points).sum(0)
    return arms
