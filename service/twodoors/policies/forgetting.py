"""Let go of old evidence: steadily, or at once when the leading arm has fallen behind.

The totals are never changed. Instead the notes hold the part of them that is forgotten, and four copies
that trail them by different spans, so that the totals less a copy are the recent evidence.
"""

import numpy as np

from twodoors.policies.evidence import Evidence, mean_and_variance
from twodoors.stats.arrays import BoolArray, FloatArray

# The spans have half-lives of 4, 16, 64 and 256 checks.
_CATCH_UP = 1 - 0.5 ** (1 / 4.0 ** np.arange(1, 5))
_ALARM = 4.0  # standard errors
_LEAST_RECENT = 30
ROWS = 3 * (1 + len(_CATCH_UP))


def start(evidence: Evidence) -> None:
    forgotten, trailing = _notes(evidence)
    forgotten[...] = 0
    trailing[...] = evidence.sums()


def remembered(evidence: Evidence) -> FloatArray:
    """`Evidence.sums` without what is forgotten."""
    sums: FloatArray = evidence.sums() - evidence.notes[:3]
    return sums


def fade(evidence: Evidence, decided: int, half_life: float) -> bool:
    """Fade in steps, at least a decision an arm apart, so that storing every arm is rare."""
    every = max(int(half_life / 8), len(evidence.keys))
    if steps := _crossed(evidence, decided, every):
        forgotten, _ = _notes(evidence)
        forgotten += (1 - 0.5 ** (steps * every / half_life)) * remembered(evidence)
    return steps > 0


def watch(evidence: Evidence, decided: int) -> bool:
    """Now and then check the leader. If it has fallen, keep only the shortest span that shows it."""
    if not _crossed(evidence, decided, max(250, 25 * len(evidence.keys))):
        return False
    forgotten, trailing = _notes(evidence)
    sums = evidence.sums()
    # No span reaches back into what is forgotten.
    np.copyto(trailing, forgotten, where=trailing[:, :1] < forgotten[0])
    fallen = _fallen(sums - forgotten, (sums - trailing).swapaxes(0, 1))
    for span in reversed(range(len(_CATCH_UP))):
        np.copyto(forgotten, trailing[span], where=fallen[span])
        trailing[span] += _CATCH_UP[span] * (sums - trailing[span])
    return True


def _fallen(sums: FloatArray, recent: FloatArray) -> BoolArray:
    """For each span and run: is the leader clearly below its own past, and below some rival's?"""
    n, recent_n = np.maximum(sums[0], 1), np.maximum(recent[0], 1)
    mean, variance = mean_and_variance(sums)
    recent_mean = recent[1] / recent_n
    leader = np.arange(mean.shape[-1]) == (mean - np.sqrt(variance / n)).argmax(-1, keepdims=True)
    rival = np.where(leader, -np.inf, mean).max(-1, keepdims=True)
    # A mean with exponential weights is as steady as a plain mean of twice their sum.
    error = np.sqrt(variance * np.abs(1 / recent_n - 1 / n) / 2)
    comparable = (recent_n > _LEAST_RECENT) & (n > 2 * recent_n)
    fallen = leader & comparable & (recent_mean < mean - _ALARM * error) & (recent_mean < rival)
    return np.asarray(fallen.any(-1, keepdims=True))


def _notes(evidence: Evidence) -> tuple[FloatArray, FloatArray]:
    return evidence.notes[:3], evidence.notes[3:].reshape(len(_CATCH_UP), 3, *evidence.shape)


def _crossed(evidence: Evidence, decided: int, every: int) -> int:
    return evidence.decisions // every - (evidence.decisions - decided) // every
