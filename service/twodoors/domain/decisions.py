"""A decision: one arm, served once."""

import hashlib
import re
from typing import NamedTuple

from twodoors.errors import NotFoundError

SECRET_BYTES = 10
_WIRE_ID = re.compile(r"([0-9a-f]{14})([0-7][0-9a-f]{7})([0-9a-f]{20})")


class Decision(NamedTuple):
    """A row of the ledger."""

    run_id: int
    id: int
    """When it was made. No two of a run's times are equal, so this names it too."""
    secret: bytes
    arm: int
    unit_id: str | None
    sticky: bool
    counted_at: int | None
    """When its window opened: its id, a later time if it was deferred, or None while it still is."""
    probability: float
    vector_id: int
    slot: int | None
    """Its rank in a slate, from 1."""
    context: str | None

    @property
    def wire_id(self) -> str:
        return f"{self.id:014x}{self.run_id:08x}{self.secret.hex()}"


class DecisionRef(NamedTuple):
    """What a wire id says. It carries the run, so a batch knows what to lock before it reads anything."""

    run_id: int
    id: int
    secret: bytes


def parse_wire_id(wire_id: str) -> DecisionRef | None:
    match = _WIRE_ID.fullmatch(wire_id)
    return DecisionRef(int(match[2], 16), int(match[1], 16), bytes.fromhex(match[3])) if match else None


def unknown_decision() -> NotFoundError:
    return NotFoundError(
        "unknown_decision", "No decision has this id. Send the decision_id exactly as /choose returned it."
    )


def traffic_position(experiment: str, unit_id: str) -> float:
    """Where the unit stands in [0, 1) for this experiment. It is enrolled once `traffic` is above that."""
    digest = hashlib.blake2b(f"{experiment}/{unit_id}".encode(), digest_size=6).digest()
    return int.from_bytes(digest) / 2**48
