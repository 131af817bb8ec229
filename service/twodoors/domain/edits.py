"""How an experiment's settings may change."""

from typing import Any

from pydantic import Field

from twodoors.domain.experiments import MAX_ARMS, Arms, Options, Spec
from twodoors.domain.fields import parse
from twodoors.errors import ConflictError, InvalidError

# Decisions made under different values of these could not share one N and Q.
_FIXED_FOR_A_RUN = (
    "sticky",
    "reward.type",
    "reward.missing",
    "reward.max",
    "reward.window_seconds",
    "reward.goal",
)


class Patch(Options):
    """Fields to change; the rest stay. `reward` is merged, `policy` is replaced whole."""

    arms: Arms = Field(
        default_factory=list,
        description="PATCH merges these by key and appends new ones. A reset replaces the whole list.",
    )


def patched(spec: Spec, patch: Patch, *, replace_arms: bool = False) -> Spec:
    document = spec.model_dump()
    changes = patch.model_dump(exclude_unset=True)
    if "policy" in changes:
        changes["policy"] = patch.policy
    if "reward" in changes:
        changes["reward"] = document["reward"] | changes["reward"]
    if "arms" in changes and not replace_arms:
        arms = {arm["key"]: arm for arm in document["arms"]}
        for arm in changes["arms"]:
            if arm["key"] not in arms and arm == {"key": arm["key"], "retired": True}:
                raise InvalidError(
                    "unknown_arm",
                    f'Experiment "{spec.key}" has no arm "{arm["key"]}" to retire. Check its spelling.',
                )
            arms[arm["key"]] = arms.get(arm["key"], {}) | arm
        if len(arms) > MAX_ARMS:
            raise InvalidError(
                "too_many_arms",
                f"A run holds at most {MAX_ARMS} arms, retired ones included. Start a new run with only the "
                f'arms that you need: POST /experiments/{spec.key}/reset {{"arms": […]}}.',
            )
        changes["arms"] = list(arms.values())
    return parse(Spec, document | changes)


def differences(old: Spec, new: Spec) -> dict[str, dict[str, Any]]:
    """`{"from": …, "to": …}` for each setting that differs, by its dotted name."""
    before, after = _flat(old), _flat(new)
    return {
        name: {"from": before.get(name), "to": after.get(name)}
        for name in before | after
        # Compared as text, because Python holds that a payload of 1 equals one of true.
        if repr(before.get(name)) != repr(after.get(name))
    }


def needing_new_run(changes: dict[str, dict[str, Any]]) -> list[str]:
    """The names of the changes that a run with decisions cannot take."""
    return [name for name in _FIXED_FOR_A_RUN if name in changes]


def require_same_run(key: str, changes: dict[str, dict[str, Any]]) -> None:
    if fixed := needing_new_run(changes):
        raise ConflictError(
            "needs_new_run",
            f"This run has decisions, so changing {' and '.join(fixed)} would mix numbers that mean "
            f"different things. Send the same body to POST /experiments/{key}/reset, which makes the change "
            "in a new run and keeps this one readable.",
        )


def _flat(spec: Spec) -> dict[str, Any]:
    settings = spec.model_dump()
    settings |= {f"reward.{name}": value for name, value in settings.pop("reward").items()}
    settings |= {f"arms.{arm.pop('key')}": arm for arm in settings.pop("arms")}
    return settings
