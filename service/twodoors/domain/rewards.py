"""Rewards, and what one does to a decision's total."""

from typing import Literal, NamedTuple, NotRequired, Self, get_args

from pydantic import Field, model_validator
from typing_extensions import TypedDict

from twodoors.domain.experiments import RewardRules
from twodoors.domain.fields import MAX_REWARD, Identifier, Model, Text
from twodoors.domain.runs import PRIMARY
from twodoors.errors import ConflictError, ForbiddenError

RewardStatus = Literal["applied", "duplicate", "late", "ignored"]
_PRECEDENCE = get_args(RewardStatus)
# Ten rewards of 0.1 must fit under a limit of 1, whichever way their sum rounds.
_ROUNDING = 1 + 1e-9


class RewardRequest(Model):
    """Names a decision, or a unit together with an experiment or a goal."""

    decision_id: Text | None = None
    unit_id: Identifier | None = None
    experiment: Text | None = None
    goal: Text | None = Field(None, description="Without an experiment, credits each one that has this goal.")
    reward: float = Field(1.0, ge=-MAX_REWARD, le=MAX_REWARD)
    event_id: Identifier | None = Field(
        None, description="Distinct events add up; a repeated one counts once."
    )

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        if self.decision_id is not None:
            if self.unit_id is not None or self.experiment is not None:
                raise ValueError("decision_id says it all, so leave out unit_id and experiment")
        elif self.unit_id is None or (self.experiment is None and self.goal is None):
            raise ValueError("send a decision_id, or a unit_id together with an experiment or a goal")
        return self


class Credit(TypedDict):
    experiment: str
    arm: str
    status: RewardStatus
    detail: NotRequired[str]


class Receipt(TypedDict):
    """`status` is the first of applied, late, duplicate and ignored that any result has."""

    status: RewardStatus
    results: list[Credit]
    detail: NotRequired[str]


class Outcome(NamedTuple):
    """What one decision has earned for one goal."""

    raw: float = 0.0
    keyless: float = 0.0
    """The part of `raw` that was sent without a key."""
    total: float | None = None
    """What counts in Q, or None before the first reward in time."""


class Delivery(NamedTuple):
    """One event's reward, as it was sent."""

    amount: float
    keyed: bool
    late: bool


class Ruling(NamedTuple):
    status: RewardStatus
    outcome: Outcome | None
    """The decision's outcome once the delivery is stored, or None if it is not to be stored."""


_DUPLICATE = Ruling("duplicate", None)


def rule(
    rules: RewardRules,
    goal: str,
    outcome: Outcome,
    delivery: Delivery,
    earlier: Delivery | None,
    has_event_id: bool,
) -> Ruling:
    """Judge a delivery. `earlier` is the last one stored for the same event, which at most one supersedes.

    A secondary goal adds up its amounts with no cap, whatever the experiment's own reward is like.
    """
    if goal == PRIMARY and rules.type == "binary":
        return _rule_binary(outcome, delivery, earlier)
    amount, keyed, late = delivery
    raw, keyless, _ = outcome
    limit = rules.max or 1.0
    if not keyed and not 0 <= amount <= limit:
        raise _needs_key(limit)
    status: RewardStatus = "late" if late else "applied"
    if earlier is not None:
        if earlier.keyed or not keyed:
            if amount == earlier.amount:
                return _DUPLICATE
            raise _conflict(has_event_id)
        if amount == earlier.amount:
            status = "duplicate"
        if not earlier.late:
            raw, keyless = raw - earlier.amount, keyless - earlier.amount
    if late:
        return Ruling(status, outcome)
    raw += amount
    if not keyed:
        keyless += amount
        if keyless > limit * _ROUNDING:
            raise _needs_key(limit)
    total = min(raw, rules.max) if rules.max and goal == PRIMARY else raw
    return Ruling(status, Outcome(raw, keyless, total))


def _rule_binary(outcome: Outcome, delivery: Delivery, earlier: Delivery | None) -> Ruling:
    amount, keyed, late = delivery
    if amount < 0 and not keyed:
        raise _needs_key(1)
    converts = amount > 0
    seen_before = earlier is not None and (earlier.amount > 0 or not converts)
    if seen_before or outcome.total == 1 or (outcome.total == 0 and not converts):
        return _DUPLICATE
    if late:
        return Ruling("late", outcome)
    return Ruling("applied", Outcome(amount, 0.0 if keyed else amount, float(converts)))


def receipt(credits_: list[Credit]) -> Receipt:
    best = credits_[0]
    if len(credits_) > 1:
        best = min(credits_, key=lambda credit: _PRECEDENCE.index(credit["status"]))
    answer: Receipt = {"status": best["status"], "results": credits_}
    if "detail" in best:
        answer["detail"] = best["detail"]
    return answer


def _needs_key(limit: float) -> ForbiddenError:
    return ForbiddenError(
        "reward_needs_key",
        f"Without a key, a decision's rewards are never negative and add up to at most {limit:g}. "
        "Send this one from your server with a key, or set a higher reward.max on the experiment.",
    )


def _conflict(has_event_id: bool) -> ConflictError:
    if has_event_id:
        return ConflictError(
            "event_conflict",
            "This event_id was already sent with another reward. Give a correction its own event_id.",
        )
    return ConflictError(
        "reward_conflict",
        "This decision already has another reward. To add several up, send each with its own event_id.",
    )
