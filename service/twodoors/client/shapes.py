"""What the client sends and gets back: the API's own JSON, as typed dictionaries."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any, Literal, NotRequired, Required, TypedDict
from uuid import UUID

Document = dict[str, Any]
Id = str | int | UUID
Status = Literal["running", "paused", "concluded"]
RewardStatus = Literal["applied", "duplicate", "late", "ignored"]
Role = Literal["admin", "server", "analyst", "metrics"]
ExportFormat = Literal["csv", "jsonl", "parquet"]
Reason = Literal[
    "assigned", "sticky", "forced", "bot", "holdout", "paused", "concluded", "unavailable", "fallback"
]


class ChooseOptions(TypedDict, total=False):
    context: Mapping[str, str | float | bool | None] | None
    eligible: Sequence[str] | None
    defer: bool
    force: str | None
    count: int | None
    user_agent: str | None


class ChooseRequest(ChooseOptions, total=False):
    experiment: Required[str]
    unit_id: Id | None
    default: "Default | None"


class RewardRequest(TypedDict, total=False):
    decision_id: str | None
    unit_id: Id | None
    experiment: str | None
    goal: str | None
    reward: float | Decimal
    event_id: Id | None


class Arm(TypedDict):
    key: str
    payload: NotRequired[Any]
    retired: NotRequired[bool]


Default = str | Arm | Sequence[str | Arm]
"""What to serve in an outage: an arm's key, an arm with its payload, or several for a slate."""


class Slot(TypedDict):
    arm: str
    payload: Any
    decision_id: str | None
    probability: float | None
    slot: int


class Choice(TypedDict):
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


class Credit(TypedDict):
    experiment: str
    arm: str
    status: RewardStatus
    detail: NotRequired[str]


class Receipt(TypedDict):
    status: RewardStatus
    results: list[Credit]
    detail: NotRequired[str]


class Assignment(TypedDict):
    experiment: str
    unit_id: str
    arm: str
    payload: Any
    decision_id: str
    probability: float
    counted: bool
    decided_at: str


class Experiment(TypedDict):
    key: str
    arms: list[Arm]
    description: str
    policy: Document
    reward: Document
    sticky: bool
    traffic: float
    listed: bool
    margin: float | None
    segments: list[str]
    auto_conclude: Document | None
    status: Status
    winner: str | None
    run: int
    started_at: str
    ended_at: str | None


class ArmStats(TypedDict):
    key: str
    n: int
    q: float
    probability: float
    retired: bool
    pending: int
    settled: int


class Stats(TypedDict):
    experiment: str
    status: Status
    run: int
    epsilon: float | None
    arms: list[ArmStats]
    comparisons: list[Document]
    verdict: Document
    warnings: list[Document]
    secondary_goals: list[Document]
    late_rewards: int
    refused_rewards: int
