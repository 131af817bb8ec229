"""FastAPI routes that are closed unless they say who may call them."""

from collections.abc import Callable, Coroutine, Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute

from twodoors.api.bodies import decode, read_body, require_shallow
from twodoors.domain.callers import ApiKey, Role
from twodoors.engine.engine import Engine
from twodoors.errors import ForbiddenError, InvalidError, UnauthorizedError

ROLES = "x-roles"
ANYONE = "anyone"
PUBLIC: dict[str, Any] = {ROLES: [ANYONE]}
"""A route's `openapi_extra`, to open it to callers without a key."""


def allow(*roles: Role) -> dict[str, Any]:
    """A route's `openapi_extra`, to open it to these roles as well as to admins."""
    return {ROLES: ["admin", *roles]}


def guarded_router(tag: str) -> APIRouter:
    return APIRouter(tags=[tag], route_class=GuardedRoute)


class _ReadRequest(Request):
    """A request whose body has been read and checked, so that FastAPI need not do either."""

    def __init__(self, request: Request, body: bytes) -> None:
        headers = [header for header in request.scope["headers"] if header[0] != b"content-type"]
        request.scope["headers"] = [*headers, (b"content-type", b"application/json")]
        super().__init__(request.scope, request.receive)
        self._raw = body
        self._document = decode(body) if body else None
        require_shallow(self._document)

    async def body(self) -> bytes:
        return self._raw

    async def json(self) -> Any:
        return self._document


class GuardedRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        roles = (self.openapi_extra or allow())[ROLES]
        queries = _query_names(self)

        async def guarded(request: Request) -> Response:
            if ANYONE not in roles:
                require_role(request.state.key, roles)
                _require_known(request, queries)
            if self.body_field:
                request = _ReadRequest(request, await read_body(request.receive))
            response = await handle(request)
            response.headers.setdefault("cache-control", "no-store")
            return response

        return guarded


def _query_names(route: APIRoute) -> set[str]:
    return {parameter.alias for parameter in route.dependant.query_params}


def _require_known(request: Request, names: set[str]) -> None:
    if unknown := request.query_params.keys() - names:
        takes = f"It takes {', '.join(sorted(names))}." if names else "It takes none."
        raise InvalidError("invalid_request", f'This route has no query parameter "{min(unknown)}". {takes}')


def require_role(key: ApiKey | None, roles: Sequence[str]) -> None:
    if key is None:
        raise UnauthorizedError(
            "missing_key", "This route needs a key. Send it as `Authorization: Bearer KEY`."
        )
    if key.role not in roles:
        raise ForbiddenError(
            "role_too_weak", f"This key's role is {key.role}. Use a key with the role {' or '.join(roles)}."
        )


async def _engine(request: Request) -> Engine:
    engine: Engine = request.state.engine
    return engine


async def _actor(request: Request) -> str:
    key: ApiKey = request.state.key
    return key.name


TheEngine = Annotated[Engine, Depends(_engine)]
Actor = Annotated[str, Depends(_actor)]
"""The name and id of the caller's key."""
