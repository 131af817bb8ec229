"""Reading a request's body within the limits."""

import json
from typing import Any

from starlette.types import Receive

from twodoors.errors import InvalidError, MalformedError, TooLargeError

MAX_BODY_BYTES = 1024 * 1024
MAX_NESTING = 32
# More than fit in a payload.
_MAX_FIELDS = 5000
# Python refuses to read a very long integer, which would fail the whole body. As a float it fails its field.
_decode = json.JSONDecoder(parse_int=lambda text: int(text) if len(text) < 4000 else float(text)).decode


async def read_body(receive: Receive) -> bytes:
    chunks, size = [], 0
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise MalformedError("incomplete_body", "The connection closed before the body had arrived.")
        chunks.append(message.get("body", b""))
        size += len(chunks[-1])
        require_size(size)
        if not message.get("more_body"):
            return b"".join(chunks)


def require_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise too_large()


def too_large() -> TooLargeError:
    return TooLargeError("body_too_large", "The body is over 1 MiB. Send it in smaller parts.")


def decode(body: bytes) -> Any:
    """JSON, whatever the content type says, because beacons cannot set one.

    Bad bytes, NaN and the like get through, for each field's check to refuse, so they cost a batch one item.
    """
    try:
        return _decode(body.decode(errors="surrogateescape"))
    except RecursionError:
        raise _too_deep() from None
    except ValueError as error:
        raise MalformedError("malformed_json", f"The body must be JSON in UTF-8 ({error}).") from None


def require_shallow(document: object) -> None:
    level = [document]
    for _ in range(MAX_NESTING + 1):
        containers = [
            node.values() if type(node) is dict else node for node in level if isinstance(node, dict | list)
        ]
        if not containers:
            return
        if any(type(node) is dict and len(node) > _MAX_FIELDS for node in level):
            raise InvalidError("invalid_request", f"An object has over {_MAX_FIELDS} fields. Send fewer.")
        level = [child for container in containers for child in container]
    raise _too_deep()


def _too_deep() -> InvalidError:
    return InvalidError("too_deep", f"The JSON is nested more than {MAX_NESTING} deep. Flatten it.")
