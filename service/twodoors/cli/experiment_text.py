"""Experiments and their changes, in words for a terminal."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from twodoors.cli.experiment_plan import Step
from twodoors.client import Experiment, Stats

_DONE = {"create": "created", "update": "updated", "reset": "new run started", "keep": "unchanged"}
_PLANNED = _DONE | {
    "create": "would be created",
    "update": "would be updated",
    "reset": "would start a new run",
}


def listing(experiments: Sequence[Experiment]) -> str:
    if not experiments:
        return "No experiments yet. Make one with `twodoors experiments create KEY control ARM`."
    rows = [
        (each["key"], _status(each), str(each["run"]), each["policy"]["type"], str(len(each["arms"])))
        for each in experiments
    ]
    return _table([("KEY", "STATUS", "RUN", "POLICY", "ARMS"), *rows])


def headline(experiment: Experiment) -> str:
    return _printable(f"{experiment['key']}: {_status(experiment)}")


def details(experiment: Experiment, stats: Stats) -> str:
    settings = [
        ("Run", f"{experiment['run']}, started {experiment['started_at'][:16].replace('T', ' ')} UTC"),
        ("Policy", _fields(experiment["policy"])),
        ("Reward", _fields(experiment["reward"])),
        (
            "Traffic",
            f"{experiment['traffic'] * 100:g}%, {'sticky' if experiment['sticky'] else 'not sticky'}",
        ),
    ]
    arms = [
        (
            arm["key"],
            f"{arm['n']:,}",
            f"{arm['q']:.4f}",
            "retired" if arm["retired"] else f"{arm['probability']:.1%}",
        )
        for arm in stats["arms"]
    ]
    warnings = [f"Warning: {warning['message']}" for warning in stats["warnings"]]
    return "\n\n".join(
        [
            _table([(line,) for line in (headline(experiment), experiment["description"]) if line]),
            _table(settings),
            _table([("ARM", "N", "Q", "CHANCE"), *arms]),
            _table([(line,) for line in (stats["verdict"]["summary"], *warnings)]),
        ]
    )


def step_lines(step: Step, *, dry_run: bool) -> Iterator[str]:
    if step.action == "ignore":
        yield f"{step.key}: not in the file, left as it is"
        return
    line = f"{step.key}: {(_PLANNED if dry_run else _DONE)[step.action]}"
    if step.current and step.current["status"] != "running":
        status = step.current["status"]
        line += (
            f", which is running and no longer {status}" if step.action == "reset" else f", still {status}"
        )
    yield line
    for name, change in step.changes.items():
        yield _printable(f"  {_change(name, change['from'], change['to'])}")


def _change(name: str, before: Any, after: Any) -> str:
    if not name.startswith("arms."):
        return f"{name}: {_json(before)} -> {_json(after)}"
    arm = f"arm {name.removeprefix('arms.')}"
    if before is None or after is None:
        return f"{arm}: {'added' if before is None else 'left out'}"
    parts = []
    if before["retired"] != after["retired"]:
        parts.append("retired, with its numbers kept" if after["retired"] else "back in service")
    if _json(before["payload"]) != _json(after["payload"]):
        parts.append(f"payload {_json(before['payload'])} -> {_json(after['payload'])}")
    return f"{arm}: {'; '.join(parts)}"


def _status(experiment: Experiment) -> str:
    winner = experiment["winner"]
    return experiment["status"] if winner is None else f"concluded, serving {winner}"


def _fields(settings: dict[str, Any]) -> str:
    named = (
        f"{name} {_json(value)}"
        for name, value in settings.items()
        if name != "type" and value not in (None, [], {})
    )
    return ", ".join([settings["type"], *named])


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _table(rows: Sequence[Sequence[str]]) -> str:
    cells = [[_printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def _printable(text: str) -> str:
    """An arm's name must not be able to move the cursor or start a line."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
