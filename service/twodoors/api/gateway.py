"""Where every request enters: it learns who is asking, serves the public routes, and passes on the rest."""

import hashlib
import logging
from collections.abc import Sequence
from time import perf_counter

from fastapi import Response
from pydantic_core import to_json
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from twodoors.api.admission import TRUSTED_ROLES, Admission, Headers, key_digest
from twodoors.api.answers import LARGE_BYTES, send_in_pieces
from twodoors.api.bodies import decode, read_body, require_size
from twodoors.api.meters import Meters
from twodoors.api.problems import internal_error, problem_response, routing_response
from twodoors.api.public import Endpoint
from twodoors.domain.callers import Caller
from twodoors.errors import TwodoorsError
from twodoors.settings import Settings

log = logging.getLogger(__name__)

AT_ONCE = "twodoors.answer_at_once"
"""In the scope: the server's shortcut for an answer with just the `JSON` headers. It says if it was taken."""
# No cookie ever counts on a public route, so any origin that is let in may read the answer.
_PUBLIC = ((b"access-control-allow-origin", b"*"), (b"cache-control", b"no-store"))
JSON = (*_PUBLIC, (b"content-type", b"application/json"))
REFUSED = (*_PUBLIC, (b"access-control-expose-headers", b"retry-after"))
_PREFLIGHT = (
    (b"access-control-allow-origin", b"*"),
    (b"access-control-allow-methods", b"POST"),
    # A wildcard does not cover Authorization.
    (b"access-control-allow-headers", b"*, authorization, content-type, if-none-match, x-api-key"),
    (b"access-control-max-age", b"86400"),
)


class Gateway:
    def __init__(
        self, endpoints: Sequence[Endpoint], app: ASGIApp, settings: Settings, meters: Meters
    ) -> None:
        self._endpoints = {endpoint.path: (endpoint, meters.route(endpoint.path)) for endpoint in endpoints}
        self._app = app
        self._root_path = settings.root_path
        self._admission = Admission(settings)
        self._meters = meters

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, answer_at_once = perf_counter(), scope.pop(AT_ONCE)
        path, parameter = scope["path"], ""
        # A proxy may or may not have taken the prefix off.
        if self._root_path and f"{path}/".startswith(f"{self._root_path}/"):
            path = path.removeprefix(self._root_path) or "/"
        found = self._endpoints.get(path)
        if found is None:
            parent, _, parameter = path.rpartition("/")
            found = self._endpoints.get(parent + "/{key}")
        if found is None:
            scope.update(root_path=self._root_path, path=self._root_path + path)
            return await self._pass_on(scope, receive, send, started)
        endpoint, meter = found
        headers = dict(scope["headers"])
        try:
            if scope["method"] != "POST":
                return await self._answer_other_method(scope["method"], headers, send)
            require_size(int(headers.get(b"content-length", 0)))
            if self._admission.restricts or b"authorization" in headers or b"x-api-key" in headers:
                trusted, document = await self._admit(scope, headers, receive)
            else:
                trusted, document = False, decode(await read_body(receive))
            caller = Caller(trusted, headers.get(b"user-agent", b"").decode("latin-1"))
            answer = await endpoint.handle(scope["state"]["engine"], document, caller, parameter)
            body = to_json(answer)
            meter.answered(answer, perf_counter() - started)
        except Exception as error:
            if not isinstance(error, TwodoorsError):
                log.exception("request failed", extra={"route": endpoint.path})
            response = endpoint.refuse(
                error if isinstance(error, TwodoorsError) else internal_error(), parameter
            )
        else:
            if not endpoint.tagged and len(body) <= LARGE_BYTES and answer_at_once(body):
                return None
            status, fields = 200, [*JSON, (b"content-length", b"%d" % len(body))]
            if endpoint.tagged:
                tag = b'"%s"' % hashlib.blake2b(body, digest_size=16).hexdigest().encode()
                if tag in headers.get(b"if-none-match", b""):
                    status, fields, body = 304, [*_PUBLIC], b""
                fields += (b"etag", tag), (b"access-control-expose-headers", b"etag")
            await send({"type": "http.response.start", "status": status, "headers": fields})
            if len(body) <= LARGE_BYTES:
                return await send({"type": "http.response.body", "body": body})
            del body, document
            return await send_in_pieces(send, answer)
        meter.refused(response.status_code, perf_counter() - started)
        return await _refuse(send, response)

    async def _admit(self, scope: Scope, headers: Headers, receive: Receive) -> tuple[bool, object]:
        """Whether the caller is trusted, and what they sent."""
        admission, key = self._admission, None
        if digest := key_digest(headers):
            key = await scope["state"]["engine"].keys.by_hash(digest)
        trusted = key is not None and key.role in TRUSTED_ROLES
        admission.check_origin(headers)
        if not trusted:
            admission.check_untrusted(scope, key)
        document = decode(await read_body(receive))
        if not trusted:
            admission.charge_items(scope, document)
        return trusted, document

    async def _answer_other_method(self, method: str, headers: Headers, send: Send) -> None:
        if method != "OPTIONS":
            return await _refuse(send, routing_response(405, "POST, OPTIONS"))
        self._admission.check_origin(headers)
        return await _respond(send, 204, _PREFLIGHT, b"")

    async def _pass_on(self, scope: Scope, receive: Receive, send: Send, started: float) -> None:
        async def metered(message: Message) -> None:
            if message["type"] == "http.response.start":
                # The route's pattern, since the path may hold a unit id.
                meter = self._meters.route(getattr(scope.get("route"), "path", "other"))
                meter.record(message["status"], perf_counter() - started)
            await send(message)

        headers = dict(scope["headers"])
        try:
            require_size(int(headers.get(b"content-length", 0)))
            digest = key_digest(headers)
            scope["state"]["key"] = digest and await scope["state"]["engine"].keys.by_hash(digest)
        except TwodoorsError as error:
            return await problem_response(error)(scope, receive, metered)
        return await self._app(scope, receive, metered)


async def _refuse(send: Send, response: Response) -> None:
    await _respond(send, response.status_code, (*REFUSED, *response.raw_headers), bytes(response.body))


async def _respond(send: Send, status: int, headers: Sequence[tuple[bytes, bytes]], body: bytes) -> None:
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
