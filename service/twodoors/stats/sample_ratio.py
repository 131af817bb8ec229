"""Whether arms were counted as often as their logged probabilities say."""

import numpy as np

from twodoors.stats.arrays import BoolArray
from twodoors.stats.sums import OverlapSums

FALSE_ALARM = 0.001
# Large bets catch a gross fault within dozens of decisions, small ones a slight fault in millions.
_SIZES = 2.0 ** np.arange(1, -11, -1)
_BETS = np.concatenate([_SIZES, -_SIZES])


def mismatched(sums: OverlapSums) -> BoolArray:
    """`[..., K]`: the arms whose count is too far from the sum of their probabilities to be chance.

    By Bennett's bound each bet's wealth is a supermartingale, however the probabilities were chosen. So by
    Ville's inequality a sound experiment ever trips this with probability at most `FALSE_ALARM`.
    """
    excess = (sums.totals.decisions - sums.expected)[..., None]
    cost = sums.expected_variance[..., None] * (np.expm1(np.abs(_BETS)) - np.abs(_BETS))
    log_wealth = np.logaddexp.reduce(_BETS * excess - cost, axis=-1) - np.log(len(_BETS))
    return np.asarray(log_wealth > np.log(sums.arms / FALSE_ALARM))
