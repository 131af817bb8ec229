"""An experiment's results, in words for a terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

from twodoors.cli.columns import printable, table
from twodoors.stats.phrases import number, percent

Document = Mapping[str, Any]


def results(stats: Document) -> str:
    arms = [
        (
            arm["key"],
            *(f"{arm[count]:,}" for count in ("pending", "settled", "n")),
            number(arm["q"]),
            "retired" if arm["retired"] else f"{arm['probability']:.1%}",
        )
        for arm in stats["arms"]
    ]
    blocks = [
        f"{stats['experiment']}, run {stats['run']}, {stats['status']}",
        printable(stats["verdict"]["summary"]),
        *(printable(f"Warning: {warning['message']}") for warning in stats["warnings"]),
        table([("ARM", "PENDING", "SETTLED", "N", "Q", "CHANCE"), *arms]),
        _comparisons(stats["comparisons"]),
    ]
    for goal in stats["secondary_goals"]:
        since = f", since {goal['since'][:16].replace('T', ' ')} UTC" if goal["since"] else ""
        blocks.append(
            f'Secondary goal "{printable(goal["goal"])}"{since}\n{_comparisons(goal["comparisons"])}'
        )
    return "\n\n".join(filter(None, blocks))


def breakdown(found: Document) -> str:
    blocks = []
    for segment in found["segments"]:
        value = "is missing" if segment["value"] is None else f'is "{segment["value"]}"'
        settled = sum(arm["settled"] for arm in segment["arms"])
        heading = printable(f"{found['by']} {value}: {settled:,} settled")
        blocks.append(f"{heading}\n{_comparisons(segment['comparisons'])}")
    if not found["complete"]:
        blocks.append("These segments do not cover every settled decision.")
    return "\n\n".join(blocks) or "No decision has settled yet."


def _comparisons(comparisons: Sequence[Document]) -> str:
    rows = [
        (
            each["arm"],
            each["against"],
            "" if each["difference"] is None else number(each["difference"]),
            "too little data"
            if each["lower"] is None
            else f"{number(each['lower'])} to {number(each['upper'])}",
            "" if each["lift"] is None else percent(each["lift"]),
            ""
            if each["lift_lower"] is None
            else f"{percent(each['lift_lower'])} to {percent(each['lift_upper'])}",
        )
        for each in comparisons
    ]
    return table([("ARM", "AGAINST", "DIFFERENCE", "INTERVAL", "LIFT", "INTERVAL"), *rows]) if rows else ""
