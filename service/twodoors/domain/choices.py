"""Asking for an arm, and the answers that need no ledger."""

from collections.abc import Sequence
from typing import Any, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from twodoors.domain.callers import Caller, is_crawler
from twodoors.domain.decisions import Decision
from twodoors.domain.experiments import MAX_ARMS
from twodoors.domain.fields import Context, Identifier, Model, Prose, Text
from twodoors.domain.runs import Run
from twodoors.errors import InvalidError

MAX_SLOTS = 100

Reason = Literal[
    "assigned", "sticky", "forced", "bot", "holdout", "paused", "concluded", "unavailable", "fallback"
]


class ChooseRequest(Model):
    experiment: Text
    unit_id: Identifier | None = Field(
        None, description="The visitor, account or device. 42 is the same as '42'."
    )
    context: Context | None = Field(
        None, description="Stored with the decision; contextual policies read it."
    )
    eligible: list[Text] | None = Field(
        None, min_length=1, max_length=MAX_ARMS, fail_fast=True, description="Draw among these arms only."
    )
    defer: bool = Field(False, description="Assign now, and count at /expose or the next plain choose.")
    force: Text | None = Field(None, description="Preview this arm. Nothing is stored.")
    count: int | None = Field(None, ge=1, le=MAX_SLOTS, description="Rank this many distinct arms.")
    user_agent: Prose | None = Field(
        None, description="The visitor's User-Agent, when a server asks for them."
    )


class ExposeRequest(Model):
    decision_id: Text


class Slot(TypedDict):
    arm: str
    payload: Any
    decision_id: str | None
    probability: float | None
    slot: int


class Choice(TypedDict):
    """`counted` is null only when a commit's outcome is unknown. A slate's first item is repeated on top."""

    experiment: str
    arm: str
    payload: Any
    decision_id: str | None
    probability: float | None
    reason: Reason
    counted: bool | None
    items: NotRequired[list[Slot]]


class Exposure(TypedDict):
    experiment: str
    arm: str
    decision_id: str
    status: Literal["applied", "duplicate", "ignored"]
    counted: bool
    detail: NotRequired[str]


def usable_arms(run: Run, request: ChooseRequest) -> tuple[int, ...]:
    """Check the request against the run, and give the arms that it may be served, control first."""
    spec = run.spec
    if request.count is not None and spec.sticky:
        raise InvalidError(
            "sticky_slate", f'"count" needs an experiment with "sticky": false, and "{spec.key}" is sticky.'
        )
    if request.context:
        spec.policy.check_context(request.context)
    if request.eligible is None:
        return run.in_service
    usable = tuple(sorted(arm for arm in set(map(run.arm, request.eligible)) if not spec.arms[arm].retired))
    # A preview and a winner are served whatever is eligible.
    if not usable and request.force is None and run.winner is None:
        raise InvalidError(
            "no_usable_arm", 'Every arm in "eligible" is retired. List one that is in service.'
        )
    return usable


def is_overridden(run: Run, request: ChooseRequest, caller: Caller) -> bool:
    """Whether something takes precedence over the unit's own arm."""
    return (
        request.force is not None
        or run.status != "running"
        or is_crawler(request.user_agent or caller.user_agent)
    )


def overridden(run: Run, request: ChooseRequest, usable: Sequence[int]) -> Choice:
    if request.force is not None:
        return unrecorded(run, request, "forced", usable, run.arm(request.force))
    return unrecorded(run, request, "bot" if run.status == "running" else run.status, usable, run.winner)


def unrecorded(
    run: Run, request: ChooseRequest, reason: Reason, usable: Sequence[int], lead: int | None = None
) -> Choice:
    """An answer with no decision behind it: the lead arm or else the control, then the others in order."""
    count = request.count or 1
    arms = usable[:count] if lead is None else [lead, *(arm for arm in usable[:count] if arm != lead)][:count]
    return _choice(run, request, reason, False, [(arm, None, None) for arm in arms])


def recorded(run: Run, request: ChooseRequest, reason: Reason, decisions: Sequence[Decision]) -> Choice:
    slots = [(decision.arm, decision.wire_id, decision.probability) for decision in decisions]
    return _choice(run, request, reason, decisions[0].counted_at is not None, slots)


def _choice(
    run: Run,
    request: ChooseRequest,
    reason: Reason,
    counted: bool,
    slots: Sequence[tuple[int, str | None, float | None]],
) -> Choice:
    arms = run.spec.arms
    first, wire_id, probability = slots[0]
    choice: Choice = {
        "experiment": run.spec.key,
        "arm": arms[first].key,
        "payload": arms[first].payload,
        "decision_id": wire_id,
        "probability": probability,
        "reason": reason,
        "counted": counted,
    }
    if request.count is not None:
        choice["items"] = [
            Slot(
                arm=arms[arm].key,
                payload=arms[arm].payload,
                decision_id=wire_id,
                probability=chance,
                slot=slot,
            )
            for slot, (arm, wire_id, chance) in enumerate(slots, 1)
        ]
    return choice
