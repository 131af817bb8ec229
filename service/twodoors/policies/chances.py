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
    edges = vectors.cumsum(-1)
    # Scaled to the last edge, which rounding may leave just short of 1.
    arms: IntArray
    if edges.ndim == 1:
        arms = edges.searchsorted(rng.random(size) * edges[-1], "right")
    else:
        arms = (edges.T[:, :, None] <= rng.random((len(edges), size)) * edges[:, -1:]).sum(0)
    return arms
