"""What the steps of one write transaction share."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from twodoors.domain.callers import Caller
from twodoors.domain.decisions import Decision, DecisionRef, parse_wire_id, unknown_decision
from twodoors.domain.people import People
from twodoors.domain.runs import Run
from twodoors.domain.time import SECOND
from twodoors.engine.catalog import Catalog
from twodoors.engine.states import RunState
from twodoors.errors import TwodoorsError
from twodoors.policies import Served
from twodoors.store import vectors
from twodoors.store.database import Connection

Request = TypeVar("Request")
Answer = TypeVar("Answer")


class Item(Generic[Request, Answer]):
    """One request on its way through a batch. Its result stands only once the batch is committed."""

    __slots__ = ("caller", "request", "result")
    result: Answer | TwodoorsError

    def __init__(self, request: Request, caller: Caller) -> None:
        self.request = request
        self.caller = caller


@dataclass(slots=True)
class Batch:
    connection: Connection
    catalog: Catalog
    people: People
    rng: np.random.Generator
    runs: dict[int, Run] = field(default_factory=dict)
    """The runs to lock, which each step adds to as it plans."""
    states: dict[int, RunState] = field(default_factory=dict)
    now: int = 0
    doubts_catalog: bool = False
    """Whether a request may be about something that another replica made a moment ago."""

    def refuse(self, item: Item[Any, Any], error: TwodoorsError) -> None:
        """Refuse a request for what the catalog says, unless a fresher one says otherwise."""
        item.result = error
        self.doubts_catalog = True

    def need(self, run: Run) -> Run:
        self.runs[run.id] = run
        return run

    def need_decision(self, wire_id: str) -> DecisionRef:
        ref = parse_wire_id(wire_id)
        if ref is None or ref.run_id not in self.catalog.runs:
            raise unknown_decision()
        self.need(self.catalog.runs[ref.run_id])
        return ref

    async def served(self, state: RunState, counted: Sequence[Decision]) -> Served:
        """These stored decisions as the run's agent wants to see them."""
        served = as_served(counted)
        if state.agent.needs_vectors:
            keys = [(decision.run_id, decision.vector_id) for decision in counted]
            logged = await vectors.by_id(self.connection, set(keys))
            served.vectors = [logged[key] for key in keys]
        if state.agent.needs_contexts:
            served.contexts = [json.loads(each.context) if each.context else {} for each in counted]
        return served


class Step(Protocol):
    """Handles every request of one kind in a batch."""

    def __init__(self, batch: Batch, items: Sequence[Item[Any, Any]]) -> None: ...

    async def plan(self) -> None:
        """Name the runs to lock, and answer what needs none."""

    async def apply(self) -> None:
        """With those runs locked, answer the rest and write their ledger rows."""


def as_served(counted: Sequence[Decision]) -> Served:
    return Served(
        [decision.arm for decision in counted],
        [(decision.slot or 1) - 1 for decision in counted],
        [(decision.counted_at or 0) / SECOND for decision in counted],
    )
