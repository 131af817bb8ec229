"""Which arms are compared with which."""

from functools import lru_cache

import numpy as np

from twodoors.stats.arrays import IntArray

CONTROL = 0
ALL_PAIRS_LIMIT = 50


@lru_cache(maxsize=64)
def pairs(arms: int) -> IntArray:
    """Two rows: each compared arm, and the earlier arm that it is set against.

    The order is (1, 0), (2, 0), (2, 1), (3, 0), …, so that a new arm only appends. Above the limit
    just the pairs with the control remain, which keeps the sums linear in the number of arms.
    """
    if arms <= ALL_PAIRS_LIMIT:
        table = np.stack(np.tril_indices(arms, -1))
    else:
        table = np.stack([np.arange(1, arms), np.full(arms - 1, CONTROL)])
    table.flags.writeable = False
    return table
