"""Sending an answer that is too large to leave in memory while its caller reads it."""

from collections.abc import Iterator

from pydantic_core import to_json
from starlette.types import Send

LARGE_BYTES = 256 * 1024
_PIECE_BYTES = 32 * 1024


async def send_in_pieces(send: Send, answer: object) -> None:
    """The bytes of `to_json(answer)`, made as they are read. Its payloads are the catalog's own."""
    pending = bytearray()
    for piece in _pieces(answer):
        pending += piece
        if len(pending) >= _PIECE_BYTES:
            await send({"type": "http.response.body", "body": bytes(pending), "more_body": True})
            pending.clear()
    await send({"type": "http.response.body", "body": bytes(pending)})


def _pieces(value: object) -> Iterator[bytes]:
    if not isinstance(value, dict | list):
        yield to_json(value)
    elif whole := _if_small(value):
        yield whole
    elif isinstance(value, dict):
        for position, (name, member) in enumerate(value.items()):
            yield (b"," if position else b"{") + to_json(name) + b":"
            yield from _pieces(member)
        yield b"}"
    else:
        for position, member in enumerate(value):
            yield b"," if position else b"["
            yield from _pieces(member)
        yield b"]"


def _if_small(value: object) -> bytes | None:
    whole = to_json(value)
    return whole if len(whole) <= _PIECE_BYTES else None
