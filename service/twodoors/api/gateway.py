"""Where every request enters: it learns who is asking, serves the public routes, and passes on the rest."""

from collections.abc import Sequence

from pydantic_core import to_json
from starlette.types import ASGIApp, Receive, Scope, Send

from twodoors.api.bodies import decode, read_body, require_size
from twodoors.api.problems import problem_response, routing_response
from twodoors.api.public import Endpoint
from twodoors.domain.callers import ApiKey, Caller
from twodoors.engine.engine import Engine
from twodoors.errors import TwodoorsError

Headers = Sequence[tuple[bytes, bytes]]

_TRUSTED_ROLES = ("server", "admin")
_USER_AGENT_BYTES = 512
# No cookie ever counts on a public route, so any origin may call one.
_PUBLIC = ((b"access-control-allow-origin", b"*"), (b"cache-control", b"no-store"))
_JSON = (*_PUBLIC, (b"content-type", b"application/json"))
_REFUSED = (*_PUBLIC, (b"access-control-expose-headers", b"retry-after"))
_PREFLIGHT = (
    (b"access-control-allow-origin", b"*"),
    (b"access-control-allow-methods", b"POST"),
    # A wildcard does not cover Authorization.
    (b"access-control-allow-headers", b"*, authorization, content-type, x-api-key"),
    (b"access-control-max-age", b"86400"),
)


class Gateway:
    def __init__(self, endpoints: Sequence[Endpoint], app: ASGIApp, root_path: str) -> None:
        self._endpoints = {endpoint.path: endpoint for endpoint in endpoints}
        self._app = app
        self._root_path = root_path

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        path, parameter = scope["path"], ""
        # A proxy may or may not have taken the prefix off.
        if self._root_path and f"{path}/".startswith(f"{self._root_path}/"):
            path = path.removeprefix(self._root_path) or "/"
        endpoint = self._endpoints.get(path)
        if endpoint is None:
            parent, _, parameter = path.rpartition("/")
            endpoint = self._endpoints.get(parent + "/{key}")
        if endpoint is None:
            scope.update(root_path=self._root_path, path=self._root_path + path)
            return await self._pass_on(scope, receive, send)
        if scope["method"] == "OPTIONS":
            return await _respond(send, 204, _PREFLIGHT, b"")
        if scope["method"] != "POST":
            response = routing_response(405, "POST, OPTIONS")
        else:
            engine, headers = scope["state"]["engine"], dict(scope["headers"])
            try:
                key = await _admit(engine, headers)
                user_agent = headers.get(b"user-agent", b"")[:_USER_AGENT_BYTES].decode("latin-1")
                caller = Caller(key is not None and key.role in _TRUSTED_ROLES, user_agent)
                body = to_json(
                    await endpoint.handle(engine, decode(await read_body(receive)), caller, parameter)
                )
                return await _respond(send, 200, (*_JSON, (b"content-length", b"%d" % len(body))), body)
            except TwodoorsError as error:
                response = endpoint.refuse(error, parameter)
        return await _respond(
            send, response.status_code, (*_REFUSED, *response.raw_headers), bytes(response.body)
        )

    async def _pass_on(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            scope["state"]["key"] = await _admit(scope["state"]["engine"], dict(scope["headers"]))
        except TwodoorsError as error:
            return await problem_response(error)(scope, receive, send)
        return await self._app(scope, receive, send)


async def _admit(engine: Engine, headers: dict[bytes, bytes]) -> ApiKey | None:
    """The caller's key, if one was sent. A body that is announced as too large is refused unread."""
    require_size(int(headers.get(b"content-length", 0)))
    secret = headers.get(b"x-api-key")
    scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
    # Other schemes belong to a proxy in front.
    if scheme.lower() == b"bearer":
        secret = token.strip()
    return None if secret is None else await engine.keys.recognise(secret.decode(errors="replace"))


async def _respond(send: Send, status: int, headers: Headers, body: bytes) -> None:
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
