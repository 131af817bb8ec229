"""What an experiment is set up to do."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from twodoors.domain.fields import MAX_REWARD, MAX_TEXT, Model, Payload, Prose, Text
from twodoors.policies import EpsilonGreedy, Policy

MAX_ARMS = 1000
MAX_WINDOW_SECONDS = 366 * 86400

ExperimentKey = Annotated[
    str,
    Field(
        max_length=MAX_TEXT,
        pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.~-]*$",
        description="Letters, digits and `_ . ~ -`, so that it is safe in a URL path.",
    ),
]


def _require_distinct(names: Iterable[str]) -> None:
    for name, times in Counter(names).items():
        if times > 1:
            raise ValueError(f'"{name}" is listed {times} times; list each once')


def _distinct_names(names: list[str]) -> list[str]:
    _require_distinct(names)
    return names


Names = Annotated[list[Text], Field(max_length=10), AfterValidator(_distinct_names)]


class ArmPatch(Model):
    payload: Payload = Field(None, description="Any JSON, returned with the arm.")
    retired: bool = Field(False, description="A retired arm keeps its numbers and is served no more.")


class Arm(ArmPatch):
    key: Text


def _named_arm(value: object) -> object:
    return {"key": value} if isinstance(value, str) else value


def _distinct_arms(arms: list[Arm]) -> list[Arm]:
    _require_distinct(arm.key for arm in arms)
    return arms


ArmOrKey = Annotated[Arm, BeforeValidator(_named_arm, json_schema_input_type=Arm | Text)]
Arms = Annotated[list[ArmOrKey], Field(min_length=1, max_length=MAX_ARMS), AfterValidator(_distinct_arms)]


class RewardRules(Model):
    """What counts as a reward, and for how long."""

    type: Literal["numeric", "binary"] = Field("numeric", description="A binary decision converts once.")
    window_seconds: int = Field(
        86400, ge=1, le=MAX_WINDOW_SECONDS, description="How long a decision takes rewards."
    )
    missing: Literal["zero", "ignore"] = Field("zero", description="What a decision with no reward means.")
    max: float | None = Field(None, gt=0, le=MAX_REWARD, description="The most that one decision counts for.")
    goal: Text | None = Field(None, description="The goal whose rewards steer the policy.")
    secondary_goals: Names = Field([], description="Goals that are recorded and reported, but do not steer.")

    @model_validator(mode="after")
    def _goal_is_not_secondary(self) -> Self:
        if self.goal in self.secondary_goals:
            raise ValueError(f'"{self.goal}" is the goal, so take it out of secondary_goals')
        return self


class AutoConclude(Model):
    min_duration_seconds: int = Field(
        7 * 86400, ge=0, le=MAX_WINDOW_SECONDS, description="No winner is shipped before the run is this old."
    )


class Options(Model):
    """Everything about an experiment that has a default."""

    description: Prose = ""
    policy: Policy = EpsilonGreedy()
    reward: RewardRules = RewardRules()
    sticky: bool = Field(True, description="Whether a unit keeps its first arm.")
    traffic: float = Field(1.0, ge=0, le=1, description="The share of units that is enrolled.")
    listed: bool = Field(False, description="Whether OpenFeature's bulk route shows it without a key.")
    margin: float | None = Field(
        None, gt=0, le=MAX_REWARD, description="Arms closer than this in mean reward are equivalent."
    )
    segments: Names = Field([], description="Context fields to break the results down by.")
    auto_conclude: AutoConclude | None = Field(None, description="Ship a proven winner automatically.")


class Spec(Options):
    """An experiment's settings. The first arm is the control."""

    key: ExperimentKey
    arms: Arms

    @model_validator(mode="after")
    def _can_be_served(self) -> Self:
        if all(arm.retired for arm in self.arms):
            raise ValueError(
                "at least one arm must stay in service; pause or conclude the experiment instead"
            )
        self.policy.check_arms([arm.key for arm in self.arms])
        return self
