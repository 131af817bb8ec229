"""The checks that every page passes: a session, a role, and proof that a form was sent from here."""

import hmac
from collections.abc import Awaitable, Callable
from typing import Literal
from urllib.parse import parse_qsl

from fastapi import Request, Response

from twodoors.api.bodies import read_body
from twodoors.api.guard import PUBLIC, guarded_router
from twodoors.dashboard.visit import Visit, redirect
from twodoors.errors import ForbiddenError, TwodoorsError

View = Callable[[Visit], Awaitable[Response]]
Audience = Literal["anyone", "readers", "admins"]

router = guarded_router("Dashboard")

_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
}


def page(method: Literal["GET", "POST"], path: str, audience: Audience = "admins") -> Callable[[View], View]:
    """Serve a view. API keys in headers count for nothing here, as the cookie counts for nothing there."""

    def register(view: View) -> View:
        async def serve(request: Request) -> Response:
            visit = Visit(request)
            try:
                response = await _admit(visit, audience) or await view(visit)
            except TwodoorsError as error:
                response = visit.render("error.html", error.status, error=error)
            response.headers.update(_HEADERS)
            return response

        router.add_api_route(
            path, serve, methods=[method], name=view.__name__, include_in_schema=False, openapi_extra=PUBLIC
        )
        return view

    return register


async def _admit(visit: Visit, audience: Audience) -> Response | None:
    """A way to the sign-in page, if the visitor needs it."""
    request = visit.request
    posted = request.method == "POST"
    if posted:
        if request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
            raise _forged()
        body = await read_body(request.receive)
        visit.form = dict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))
    if audience == "anyone":
        return None
    visit.key = await visit.sessions.key_of(visit.token) if visit.token else None
    if visit.key is None:
        query = request.url.query
        return redirect(visit.link("sign-in", next=None if posted else visit.path + (query and f"?{query}")))
    if posted and not hmac.compare_digest(visit.form.get("csrf", "").encode(), visit.csrf.encode()):
        raise _forged()
    if audience == "admins" and not visit.is_admin:
        raise ForbiddenError(
            "role_too_weak", "An analyst's key can only read. To make changes, sign in with an admin key."
        )
    return None


def _forged() -> ForbiddenError:
    return ForbiddenError(
        "forged_form",
        "This form came from another site or an earlier sign-in, so nothing was changed. "
        "Reload its page and send it again.",
    )
