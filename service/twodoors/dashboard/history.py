"""An experiment's changes, in words."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from twodoors.dashboard import figures
from twodoors.domain.runs import Run
from twodoors.store.experiments import Change

_MOST_ENTRIES, _MOST_DETAILS, _MOST_CHARACTERS = 100, 4, 80


class Entry(NamedTuple):
    at: int
    actor: str
    title: str
    details: list[str]
    pin: int | None
    """Its number on the charts, if it happened during the run that they show."""


def entries(changes: Sequence[Change], run: Run) -> list[Entry]:
    """The latest changes up to the end of this run, newest first."""
    pins, marked = 0, []
    for change in (change for change in changes if change.run <= run.number):
        during = change.run == run.number and change.action not in ("created", "reset")
        pins += during
        marked.append((change, pins if during else None))
    return [
        Entry(change.at, change.actor, _title(change), _details(change), pin)
        for change, pin in reversed(marked[-_MOST_ENTRIES:])
    ]


def _title(change: Change) -> str:
    if change.action == "concluded":
        return f"Concluded with {_value(change.changes['winner']['to'])}"
    return f"Started run {change.run}" if change.action == "reset" else change.action.capitalize()


def _details(change: Change) -> list[str]:
    changed = [(name, ends) for name, ends in change.changes.items() if name not in ("status", "winner")]
    details = [_detail(name, ends["from"], ends["to"]) for name, ends in changed[:_MOST_DETAILS]]
    return details + [f"and {len(changed) - len(details):,} more"] * (len(changed) > len(details))


def _detail(name: str, old: Any, new: Any) -> str:
    if name.startswith("arms."):
        return f"{_arm_verb(old, new)} {_value(name.removeprefix('arms.'))}"
    if name == "policy" and old["type"] == new["type"]:
        return ", ".join(
            _detail(field, old.get(field), new[field]) for field in new if old.get(field) != new[field]
        )
    if name == "policy":
        old, new = old["type"], new["type"]
    if name == "reward.window_seconds":
        return f"reward window: {figures.span(old)} → {figures.span(new)}"
    return f"{name.replace('.', ' ').replace('_', ' ')}: {_value(old)} → {_value(new)}"


def _arm_verb(old: dict[str, Any] | None, new: dict[str, Any] | None) -> str:
    if old is None or new is None:
        return "added" if new else "removed"
    if old["retired"] != new["retired"]:
        return "retired" if new["retired"] else "brought back"
    return "changed the payload of"


def _value(value: object) -> str:
    text = _spelled(value)
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}…"


def _spelled(value: object) -> str:
    match value:
        case None | "" | [] | {} if not value:
            return "none"
        case bool():
            return "on" if value else "off"
        case str():
            return f"“{value}”"
        case list():
            return ", ".join(map(_spelled, value))
        case dict():
            return ", ".join(f"{name} {_spelled(part)}" for name, part in value.items())
    return str(value).removesuffix(".0")
