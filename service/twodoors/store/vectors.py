"""The chances that decisions were drawn from."""

import zlib
from collections.abc import Collection, Sequence

import numpy as np

from twodoors.policies import FloatArray
from twodoors.store import tables
from twodoors.store.database import Connection

_PLAIN, _DEFLATED = b"\0", b"\1"
# Long vectors repeat a few values and shrink well. Short ones are not worth zlib's start-up.
_DEFLATE_ABOVE_BYTES = 256


def as_bytes(chances: FloatArray) -> bytes:
    return chances.astype("<f8", copy=False).tobytes()


def unpack(stored: bytes) -> FloatArray:
    return np.frombuffer(zlib.decompress(stored[1:]) if stored[:1] == _DEFLATED else stored[1:], "<f8")


async def add(connection: Connection, vectors: Sequence[tuple[int, int, bytes]]) -> None:
    """Store each (run id, id, `as_bytes` of the chances)."""
    rows = [
        (
            run_id,
            vector_id,
            _DEFLATED + zlib.compress(raw, 1) if len(raw) > _DEFLATE_ABOVE_BYTES else _PLAIN + raw,
        )
        for run_id, vector_id, raw in vectors
    ]
    await connection.insert(tables.vectors, rows)


async def by_id(
    connection: Connection, keys: Collection[tuple[int, int]]
) -> dict[tuple[int, int], FloatArray]:
    """By (run id, id). A vector covers the arms that existed when it was drawn from."""
    rows = await connection.fetch_each(
        "SELECT run_id, id, chances FROM vectors WHERE run_id = $1 AND id = $2", list(keys)
    )
    return {(run_id, vector_id): unpack(stored) for run_id, vector_id, stored in rows}
