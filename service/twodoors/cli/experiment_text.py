"""Experiments, in words for a terminal."""

import json
from collections.abc import Sequence
from typing import Any

from twodoors.cli.columns import printable, table
from twodoors.cli.stats_text import results
from twodoors.client import Experiment, Stats


def listing(experiments: Sequence[Experiment]) -> str:
    if not experiments:
        return "No experiments yet. Make one with `twodoors experiments create KEY control ARM`."
    rows = [
        (each["key"], _status(each), str(each["run"]), each["policy"]["type"], str(len(each["arms"])))
        for each in experiments
    ]
    return table([("KEY", "STATUS", "RUN", "POLICY", "ARMS"), *rows])


def headline(experiment: Experiment) -> str:
    return printable(f"{experiment['key']}: {_status(experiment)}")


def details(experiment: Experiment, stats: Stats) -> str:
    settings = [
        *([("Winner", winner)] if (winner := experiment["winner"]) else []),
        ("Started", f"{experiment['started_at'][:16].replace('T', ' ')} UTC"),
        ("Policy", _fields(experiment["policy"])),
        ("Reward", _fields(experiment["reward"])),
        (
            "Traffic",
            f"{experiment['traffic'] * 100:g}%, {'sticky' if experiment['sticky'] else 'not sticky'}",
        ),
    ]
    blocks = (printable(experiment["description"]), table(settings), results(stats))
    return "\n\n".join(filter(None, blocks))


def _status(experiment: Experiment) -> str:
    winner = experiment["winner"]
    return experiment["status"] if winner is None else f"concluded, serving {winner}"


def _fields(settings: dict[str, Any]) -> str:
    named = (
        f"{name} {json.dumps(value, ensure_ascii=False)}"
        for name, value in settings.items()
        if name != "type" and value not in (None, [], {})
    )
    return ", ".join([settings["type"], *named])
