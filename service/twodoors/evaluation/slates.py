"""Make a slate's logged chances stand alone.

The service logs a slot's chances given the slots before it. To reach a slot, an arm must also have been
passed over in each of those, so its chance is the logged one times 1 − p for every earlier slot. Weighting by
that product is unbiased for the arm's reward in that slot.
"""

import math
from array import array
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from twodoors.evaluation.log import Log, Vectors


@dataclass(frozen=True, slots=True)
class _Slate:
    visitor: int
    passed_over: dict[int, float]
    # Arms in earlier slots that might have reached this one instead.
    shown: list[int]


def join_slates(log: Log) -> Log:
    """Follow each slate down its slots. A row whose earlier slots are not in the log is left out."""
    logged = log.vectors
    if logged is None or not log.slots.any():
        return log
    waiting: defaultdict[int, list[_Slate]] = defaultdict(list)
    arms, chances, sizes = array("q"), array("d"), np.zeros(len(log), np.intp)
    own, visitors = log.chances.copy(), log.visitors.copy()
    for row, (slot, arm) in enumerate(zip(log.slots.tolist(), log.arms.tolist(), strict=True)):
        entries = logged.entries(row)
        vector = dict(zip(logged.arms[entries].tolist(), logged.chances[entries].tolist(), strict=True))
        if not slot:
            slate = _Slate(int(visitors[row]), dict.fromkeys(vector, 1.0), [])
        elif slates := waiting.get(hash((slot, frozenset(vector)))):
            slate = slates.pop()
        else:
            continue
        # An infinite chance marks an arm that the log covers in this slot, though this row could not draw it.
        alone = {other: chance * slate.passed_over[other] for other, chance in vector.items()}
        alone |= dict.fromkeys(slate.shown, math.inf)
        arms.extend(alone)
        chances.extend(alone.values())
        sizes[row], own[row], visitors[row] = len(alone), alone[arm], slate.visitor
        shown = [*slate.shown, arm] if vector.pop(arm) < 1 else slate.shown
        passed_over = {other: slate.passed_over[other] * (1 - chance) for other, chance in vector.items()}
        waiting[hash((slot + 1, frozenset(vector)))].append(_Slate(slate.visitor, passed_over, shown))
    vectors = Vectors(sizes.cumsum() - sizes, sizes, np.asarray(arms), np.asarray(chances))
    left_out = {**log.left_out, "earlier_slot_missing": int((sizes == 0).sum())}
    joined = replace(log, chances=own, visitors=visitors, vectors=vectors, left_out=left_out)
    return joined.take(np.flatnonzero(sizes))
