"""What `experiments apply` changes, in words."""

import json
from collections.abc import Iterator
from typing import Any

from twodoors.cli.columns import printable
from twodoors.cli.experiment_plan import Step

_DONE = {"create": "created", "update": "updated", "reset": "new run started", "keep": "unchanged"}
_PLANNED = _DONE | {
    "create": "would be created",
    "update": "would be updated",
    "reset": "would start a new run",
}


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
        yield printable(f"  {_change(name, change['from'], change['to'])}")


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


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
