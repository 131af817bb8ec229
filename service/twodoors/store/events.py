"""What each event sent by unit credited at its first delivery."""

import hashlib
import json
from collections.abc import Collection, Mapping
from typing import NamedTuple

from twodoors.store import tables
from twodoors.store.database import Connection

EventKey = tuple[int, str, bytes]
"""Experiment id (0 for a goal alone), unit id and digest."""


class Event(NamedTuple):
    keyed: bool
    earned: bool
    """Whether it added to any decision's reward."""
    targets: list[tuple[int, int, str]]
    """Run id, decision id and goal."""


def digest(goal: str, event_id: str) -> bytes:
    return hashlib.blake2b(f"{goal}\0{event_id}".encode(), digest_size=16).digest()


async def find(connection: Connection, keys: Collection[EventKey]) -> dict[EventKey, Event]:
    """A delivery with a key prevails over one without."""
    rows = await connection.fetch_each(
        "SELECT experiment_id, unit_id, digest, keyed, earned, targets FROM events "
        "WHERE experiment_id = $1 AND unit_id = $2 AND digest = $3 ORDER BY keyed",
        list(keys),
    )
    return {
        (row[0], row[1], row[2]): Event(row[3], row[4], list(map(tuple, json.loads(row[5])))) for row in rows
    }


async def add(connection: Connection, events: Mapping[EventKey, Event], now: int) -> None:
    # Sorted, so that two replicas that insert the same events cannot deadlock.
    rows = sorted(
        (*key, event.keyed, event.earned, now, json.dumps(event.targets)) for key, event in events.items()
    )
    await connection.insert(tables.events, rows)
