"""Limits on what connections may hold: their number, their bytes, and their time.

uvicorn buffers a request's head without limit, and waits for ever for a slow caller, before the application
can see either. So these limits live in its protocol. A small request pays only for one sum.
"""

import asyncio
import logging
from collections.abc import Iterable
from functools import partial
from http import HTTPStatus
from typing import Any, NamedTuple

from uvicorn.config import Config
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle
from uvicorn.server import ServerState

from twodoors.api.bodies import MAX_BODY_BYTES, too_large
from twodoors.api.gateway import AT_ONCE, JSON, REFUSED
from twodoors.api.problems import problem_response, with_status
from twodoors.errors import MalformedError, TwodoorsError, UnavailableError

log = logging.getLogger(__name__)

_SMALL_BYTES = 8 * 1024
_MAX_HEAD_BYTES = 64 * 1024
# The gateway refuses a body sooner. This stops one that keeps coming, and endless trailers.
_MAX_REQUEST_BYTES = 8 * MAX_BODY_BYTES
_MAX_PIPELINED = 128
# What a JSON value takes once it is decoded, beyond its text.
_VALUE_BYTES = 64
_OVERLOADED = UnavailableError("overloaded", "The service has more work than it can take. Try again.")
_TOO_SLOW = with_status(408, "request_too_slow", "The request took too long to arrive. Send it again.")
_HEAD_TOO_LARGE = with_status(431, "headers_too_large", "The address and headers are over 64 KiB. Send less.")
_NOT_HTTP = MalformedError(
    "malformed_http", "This is not valid HTTP/1.1. Check that the address has no https."
)


class Limits(NamedTuple):
    """For each worker."""

    connections: int = 10_000
    memory: int = 32 * 1024 * 1024
    """For large requests until they are answered, and as much again for answers until they are read."""
    patience: int = 30
    """How many rounds a request may take to arrive, or an answer may lie unread."""
    idle: int = 75
    """How many rounds a connection may lie unused: longer than a load balancer would go on reusing it."""
    round_seconds: float = 1


class Watch:
    """What one worker's connections share."""

    def __init__(self, limits: Limits, server: ServerState, shed: dict[str, int]) -> None:
        self.limits = limits
        self.held = 0
        self.shed = shed
        self._connections: set[Any] = server.connections
        self._loop = asyncio.get_running_loop()
        self._loop.call_later(limits.round_seconds, self._make_round)

    def _make_round(self) -> None:
        self._loop.call_later(self.limits.round_seconds, self._make_round)
        connections: list[Connection] = [each for each in self._connections if each.transport]
        unread = sum(each.transport.get_write_buffer_size() for each in connections)
        crowded = len(connections) > self.limits.connections * 0.8
        pressed = max(self.held, unread) > self.limits.memory * 0.8
        for connection in connections:
            connection.inspect(pressed, crowded)


class Connection(HttpToolsProtocol):
    # Beyond 30 attributes in its dictionary, CPython reads all of an object's attributes more slowly.
    __slots__ = ("_held", "_last_progress", "_last_scope", "_received", "_refused", "_rounds", "_watch")

    def __init__(
        self,
        config: Config,
        server_state: ServerState,
        app_state: dict[str, Any],
        _loop: asyncio.AbstractEventLoop | None = None,
        *,
        limits: Limits,
    ) -> None:
        super().__init__(config, server_state, app_state, _loop)
        if "watch" not in app_state:
            app_state["watch"] = Watch(limits, server_state, app_state["meters"].shed)
        app_state["draining"] = server_state.lame_duck
        self._watch: Watch = app_state["watch"]
        self._received = 0
        self._held = 0
        self._refused = False
        self._last_scope: object = None
        self._last_progress: object = None
        self._rounds = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        if len(self.connections) > self._watch.limits.connections:
            self._refuse(_OVERLOADED)
            # Lingering would use up the file descriptors that the database needs.
            transport.close()

    def connection_lost(self, exc: Exception | None) -> None:
        self._release()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        if self._received <= _SMALL_BYTES and not self._refused:
            HttpToolsProtocol.data_received(self, data)
        elif not self._refused:
            self._receive_large(data)
        if self.pipeline and len(self.pipeline) > _MAX_PIPELINED:
            self._refuse(_OVERLOADED)

    def on_response_complete(self) -> None:
        self._received = 0
        if self._held:
            self._release()
            # What a refusal left unread would stay until the connection's next request.
            if self.cycle.response_complete:
                self.cycle.body = bytearray()
        if self.pipeline:
            HttpToolsProtocol.on_response_complete(self)
        else:
            # uvicorn would also set a timer for each answer. The rounds find idle connections instead.
            self.flow.resume_reading()

    def retire(self, within: float) -> None:
        self.app_state["draining"] = True
        super().retire(within)

    def shutdown(self) -> None:
        if self._refused:
            self.transport.close()
        super().shutdown()

    def send_400_response(self, msg: str) -> None:
        self._refuse(_NOT_HTTP)

    def inspect(self, pressed: bool, crowded: bool) -> None:
        """Cut the connection if it has been waiting on its caller, for the same thing, for too long."""
        unread, cycle = self.transport.get_write_buffer_size(), self.cycle
        progress = (unread, cycle and (cycle.response_complete, cycle.expected_content_length))
        stuck = self.scope is self._last_scope and progress == self._last_progress
        self._rounds = self._rounds + 1 if stuck else 0
        self._last_scope, self._last_progress = self.scope, progress
        in_the_way = crowded or (pressed and (self._held or unread))
        if self._rounds < (2 if in_the_way else self._watch.limits.patience):
            return
        if self._refused:
            self.transport.abort()
        elif unread:
            self._watch.shed["answer_unread"] += 1
            self.transport.abort()
        elif self.scope is None:
            self.transport.close()
        elif self._in_head or (cycle.more_body and not cycle.response_started):
            self._refuse(_TOO_SLOW)
        elif cycle.response_complete and (crowded or self._rounds >= self._watch.limits.idle):
            self.transport.close()

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        cycle.scope[AT_ONCE] = partial(self._answer_at_once, cycle)  # type: ignore[literal-required]
        HttpToolsProtocol._start_asgi_task(self, cycle, app)

    def _answer_at_once(self, cycle: RequestResponseCycle, body: bytes) -> bool:
        """Send JSON in one packet, where ASGI takes two, unless the connection is in an unusual state."""
        if cycle.disconnected or not cycle.keep_alive or self.flow.write_paused or not cycle.default_headers:
            return False
        cycle.response_started = cycle.response_complete = True
        [(_, date)] = cycle.default_headers
        self.transport.write(b"%b\r\ndate: %b\r\ncontent-length: %d\r\n\r\n%b" % (_OK, date, len(body), body))
        self.on_response_complete()
        return True

    @property
    def _in_head(self) -> bool:
        return self.cycle is None or self.cycle.scope is not self.scope

    def _receive_large(self, data: bytes) -> None:
        watch = self._watch
        # The rest of a body that has been answered already is thrown away as it comes.
        discarding = not self._in_head and self.cycle.response_complete and self.cycle.more_body
        if self._received > _MAX_REQUEST_BYTES:
            return self._refuse(too_large())
        if not discarding and watch.held - self._held > watch.limits.memory:
            return self._refuse(_OVERLOADED)
        HttpToolsProtocol.data_received(self, data)
        if self._refused:
            return None
        if discarding:
            self._received = 0 if self._in_head else self._received
            return None
        if self._in_head and self._received > _MAX_HEAD_BYTES:
            return self._refuse(_HEAD_TOO_LARGE)
        size = len(data) + _VALUE_BYTES * (data.count(b",") + data.count(b"[") + data.count(b"{"))
        self._held += size
        watch.held += size
        return None

    def _release(self) -> None:
        self._watch.held -= self._held
        self._held = 0

    def _refuse(self, error: TwodoorsError) -> None:
        """Answer in the application's stead, and go on reading, since closing now could reset the answer."""
        self._refused = True
        self._last_progress = None
        self._release()
        self._watch.shed[error.code] += 1
        log.warning("connection cut short: %s", error)
        cycle = self.cycle
        if cycle is not None and not cycle.response_complete:
            if self.pipeline or cycle.response_started or not cycle.more_body:
                # An earlier request is under way, and its caller would take this for its answer.
                return self.transport.abort()
            cycle.disconnected, cycle.body = True, bytearray()
            cycle.message_event.set()
        self.parser = None  # type: ignore[assignment]
        self.url, self.headers = b"", []
        self.transport.write(_on_the_wire(error))
        self.transport.write_eof()
        return self.flow.resume_reading()


def _head(status: int, fields: Iterable[tuple[bytes, bytes]]) -> bytes:
    line = f"HTTP/1.1 {status} {HTTPStatus(status).phrase}".encode()
    return b"\r\n".join((line, *(b"%b: %b" % each for each in fields)))


_OK = _head(200, JSON)


def _on_the_wire(error: TwodoorsError) -> bytes:
    response = problem_response(error)
    head = _head(error.status, (*REFUSED, *response.raw_headers, (b"connection", b"close")))
    return head + b"\r\n\r\n" + response.body
