"""What another policy would have earned, estimated from a log of past decisions."""

from twodoors.evaluation.export import read_export
from twodoors.evaluation.log import Log
from twodoors.evaluation.reading import Layout, read_file
from twodoors.evaluation.report import Answer, Report, evaluate
from twodoors.evaluation.targets import Target, parse_target

__all__ = [
    "Answer",
    "Layout",
    "Log",
    "Report",
    "Target",
    "evaluate",
    "parse_target",
    "read_export",
    "read_file",
]
