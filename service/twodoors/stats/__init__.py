"""A verdict that survives peeking and drift.

Fold settled decisions into `OverlapSums`, add those up, and `analyse` the total.
"""

from twodoors.stats.analysis import Analysis, Comparison, analyse, comparisons
from twodoors.stats.forecast import beaten_soon
from twodoors.stats.intervals import Intervals, compare
from twodoors.stats.ranking import NOBODY, beaten, winner
from twodoors.stats.setting import Design, Traffic
from twodoors.stats.sums import OverlapSums, Totals
from twodoors.stats.verdict import Verdict
from twodoors.stats.warnings import DataWarning

__all__ = [
    "NOBODY",
    "Analysis",
    "Comparison",
    "DataWarning",
    "Design",
    "Intervals",
    "OverlapSums",
    "Totals",
    "Traffic",
    "Verdict",
    "analyse",
    "beaten",
    "beaten_soon",
    "compare",
    "comparisons",
    "winner",
]
