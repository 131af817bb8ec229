"""Policies, and the agent that runs one. The service and the simulator share this code."""

from typing import Annotated, TypeAlias

from pydantic import Field

from twodoors.policies.agent import Agent, Draws, Served
from twodoors.policies.epsilon import DecayingEpsilon, EpsilonGreedy
from twodoors.policies.evidence import Feedback
from twodoors.policies.features import Context
from twodoors.policies.fixed import Fixed
from twodoors.policies.gradient import Gradient
from twodoors.policies.linear import LinearThompson, LinUcb
from twodoors.policies.thompson import Thompson
from twodoors.policies.ucb import Ucb
from twodoors.stats.arrays import BoolArray, FloatArray, IntArray

Policy: TypeAlias = Annotated[
    EpsilonGreedy | DecayingEpsilon | Fixed | Ucb | Gradient | Thompson | LinUcb | LinearThompson,
    Field(discriminator="type"),
]

__all__ = [
    "Agent",
    "BoolArray",
    "Context",
    "DecayingEpsilon",
    "Draws",
    "EpsilonGreedy",
    "Feedback",
    "Fixed",
    "FloatArray",
    "Gradient",
    "IntArray",
    "LinUcb",
    "LinearThompson",
    "Policy",
    "Served",
    "Thompson",
    "Ucb",
]
