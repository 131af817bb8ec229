"""A decision: one arm, served once."""

import hashlib
import struct
from typing import NamedTuple

from twodoors.errors import NotFoundError

SECRET_BYTES = 10
_WIRE_ID = struct.Struct(f">qi{SECRET_BYTES}s")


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
        return wire_id(self.run_id, self.id, self.secret)


class DecisionRef(NamedTuple):
    """What a wire id says. It carries the run, so a batch knows what to lock before it reads anything."""

    run_id: int
    id: int
    secret: bytes


def wire_id(run_id: int, decision_id: int, secret: bytes) -> str:
    return _WIRE_ID.pack(decision_id, run_id, secret).hex()


def parse_wire_id(text: str) -> DecisionRef | None:
    try:
        decision_id, run_id, secret = _WIRE_ID.unpack(bytes.fromhex(text))
    except (ValueError, struct.error):
        return None
    return DecisionRef(run_id, decision_id, secret)


def unknown_decision() -> NotFoundError:
    return NotFoundError(
        "unknown_decision", "No decision has this id. Send the decision_id exactly as /choose returned it."
    )


def traffic_position(experiment: str, unit_id: str) -> float:
    """Where the unit stands in [0, 1) for this experiment. It is enrolled once `traffic` is above that."""
    digest = hashlib.blake2b(f"{experiment}/{unit_id}".encode(), digest_size=6).digest()
    return int.from_bytes(digest) / 2**48
