"""The browser client and its types."""

import hashlib
from functools import cache
from importlib.resources import files

from fastapi import Request, Response

from twodoors.api.guard import PUBLIC, guarded_router

router = guarded_router("Traffic")
# A browser that has a copy uses it at once and checks later, so an outage never holds up its page.
_CACHING = "public, max-age=3600, stale-while-revalidate=2592000, stale-if-error=2592000"


class Script(Response):
    media_type = "text/javascript"


class Declarations(Response):
    media_type = "text/plain"


@router.head("/twodoors.js", openapi_extra=PUBLIC, include_in_schema=False)
@router.get("/twodoors.js", openapi_extra=PUBLIC, response_class=Script)
async def browser_client(request: Request) -> Response:
    """For pages and for Node."""
    return _cacheable(request, "twodoors.js", Script)


@router.get("/twodoors.d.ts", openapi_extra=PUBLIC, response_class=Declarations)
async def browser_client_types(request: Request) -> Response:
    return _cacheable(request, "twodoors.d.ts", Declarations)


def _cacheable(request: Request, name: str, kind: type[Response]) -> Response:
    content, tag = _read(name)
    headers = {"etag": tag, "cache-control": _CACHING, "access-control-allow-origin": "*"}
    # Not equality, since a proxy that compresses marks the tag as weak.
    if tag in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    return kind(content, headers=headers)


@cache
def _read(name: str) -> tuple[bytes, str]:
    content = files("twodoors").joinpath("client", name).read_bytes()
    return content, f'"{hashlib.blake2b(content, digest_size=16).hexdigest()}"'
