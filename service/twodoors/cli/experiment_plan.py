"""What it takes to make the service match a file, worked out and checked before anything changes."""

import json
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from twodoors.api.bodies import require_shallow, require_size
from twodoors.client import Client, Experiment
from twodoors.domain import edits
from twodoors.domain.experiments import Spec
from twodoors.domain.fields import parse
from twodoors.errors import ConflictError, InvalidError, TwodoorsError, UnavailableError

Action = Literal["create", "update", "reset", "keep", "ignore"]


@dataclass(frozen=True)
class Step:
    key: str
    action: Action
    current: Experiment | None
    body: dict[str, Any] = field(default_factory=dict)
    changes: dict[str, dict[str, Any]] = field(default_factory=dict)

    def carry_out(self, client: Client) -> None:
        if self.action == "create":
            client.create_experiment(self.key, **self.body)
        elif self.action == "update":
            try:
                client.update_experiment(self.key, **self.body)
            except ConflictError as error:
                if error.code != "needs_new_run":
                    raise
                cause = f'Experiment "{self.key}" has deferred or new decisions, so its rules cannot change.'
                raise _new_run_needed(self.key, cause) from None
        elif self.action == "reset":
            client.reset(self.key, **self.body)


def plan(client: Client, specs: Sequence[Spec], new_runs: Collection[str]) -> list[Step]:
    """A step for each experiment in the file or on the service, or one error that lists every obstacle."""
    if strangers := set(new_runs) - {spec.key for spec in specs}:
        raise InvalidError(
            "invalid_request", f'--new-run names "{min(strangers)}", which is not in the file.'
        )
    existing = {experiment["key"]: experiment for experiment in client.experiments()}
    steps, obstacles = [], []
    for spec in specs:
        try:
            step = _step(client, spec, existing.pop(spec.key, None), spec.key in new_runs)
            require_shallow(step.body)
            require_size(len(json.dumps(step.body | {"key": step.key}, separators=(",", ":"))))
            steps.append(step)
        except UnavailableError:
            raise
        except TwodoorsError as error:
            obstacles.append(f'Experiment "{spec.key}": {error}')
    if obstacles:
        raise ConflictError("cannot_apply", f"{' '.join(obstacles)} Nothing was changed.")
    # The service may yet refuse these, if a first decision arrives or is deferred, so they go first.
    steps.sort(key=lambda step: not (step.action == "update" and edits.needing_new_run(step.changes)))
    return steps + [Step(key, "ignore", experiment) for key, experiment in existing.items()]


def _step(client: Client, wanted: Spec, current: Experiment | None, may_reset: bool) -> Step:
    key, settings = wanted.key, wanted.model_dump(exclude={"key"})
    if current is None:
        return Step(key, "create", None, settings)
    old = parse(Spec, {name: value for name, value in current.items() if name in Spec.model_fields})
    listed = {arm.key for arm in wanted.arms}
    _require_no_respelling({arm.key for arm in old.arms}, listed)
    arms = settings["arms"] + [{"key": arm.key, "retired": True} for arm in old.arms if arm.key not in listed]
    try:
        new = edits.patched(old, parse(edits.Patch, settings | {"arms": arms}))
    except InvalidError:
        obstacle: str | None = "A run holds no more arms, counting the retired ones."
    else:
        changes = edits.differences(old, new)
        obstacle = _obstacle(client, wanted, new, current, changes, may_reset)
    if obstacle is None:
        touched = {name.partition(".")[0] for name in changes}
        settings["arms"] = [arm for arm in arms if f"arms.{arm['key']}" in changes]
        body = {name: value for name, value in settings.items() if name in touched}
        return Step(key, "update" if changes else "keep", current, body, changes)
    if not may_reset:
        raise _new_run_needed(key, obstacle)
    return Step(key, "reset", current, settings, edits.differences(old, wanted) | _new_control(old, wanted))


def _obstacle(
    client: Client, wanted: Spec, new: Spec, current: Experiment, changes: dict[str, Any], may_reset: bool
) -> str | None:
    """Why the current run cannot become what the file says."""
    if _new_control(new, wanted):
        return f"The control is {json.dumps(_control(new))}, and the file puts another arm first."
    if any(arm.retired and arm.key == current["winner"] for arm in new.arms):
        return f"The file retires the winner, {json.dumps(current['winner'])}."
    if (fixed := edits.needing_new_run(changes)) and (may_reset or _has_decisions(client, wanted.key)):
        return f"This run has decisions, so changing {' and '.join(fixed)} would mix unlike numbers."
    return None


def _require_no_respelling(existing: set[str], listed: set[str]) -> None:
    """A stray space or capital would otherwise retire an arm, and start its double from nothing."""
    left_out = {_folded(arm): arm for arm in existing - listed}
    for arm in sorted(listed - existing):
        if twin := left_out.get(_folded(arm)):
            raise InvalidError(
                "respelt_arm",
                f"The arm {json.dumps(arm)} looks like another spelling of {json.dumps(twin)}. Use that one, "
                "or, if they are two arms, list that one too, as retired.",
            )


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().strip()


def _new_run_needed(key: str, cause: str) -> ConflictError:
    return ConflictError(
        "needs_new_run", f"{cause} To start a new run, and keep this one readable, add --new-run {key}."
    )


def _control(spec: Spec) -> str:
    return next(arm.key for arm in spec.arms if not arm.retired)


def _new_control(old: Spec, new: Spec) -> dict[str, dict[str, Any]]:
    before, after = _control(old), _control(new)
    return {} if before == after else {"control": {"from": before, "to": after}}


def _has_decisions(client: Client, key: str) -> bool:
    return any(arm["pending"] or arm["settled"] for arm in client.stats(key)["arms"])
