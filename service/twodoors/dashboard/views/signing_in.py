"""Signing in and out."""

import math
import re

from fastapi import Response

from twodoors.api.throttle import Throttle
from twodoors.dashboard.access import page
from twodoors.dashboard.visit import SESSION_COOKIE, ZONE_COOKIE, Visit, redirect
from twodoors.engine.sessions import LIFETIME_SECONDS
from twodoors.errors import ThrottledError, TwodoorsError

# Only these, so that a link to the sign-in page cannot lead on to another site.
_OWN_PAGE = re.compile(r"(new|dashboard/[\w.~/-]+)?(\?[\w.~%+=&-]*)?", re.ASCII)


@page("GET", "/sign-in", "anyone")
async def sign_in_form(visit: Visit) -> Response:
    return visit.render("sign_in.html", error=None)


@page("POST", "/sign-in", "anyone")
async def sign_in(visit: Visit) -> Response:
    attempts: Throttle = visit.request.app.state.sign_in_attempts
    try:
        if wait := attempts.take(visit.request.scope):
            raise ThrottledError("throttled", f"Too many attempts. Try again in {math.ceil(wait)} s.")
        token = await visit.sessions.start(visit.form.get("key", "").strip())
    except TwodoorsError as error:
        return visit.render("sign_in.html", error.status, error=error)
    attempts.refund(visit.request.scope)
    wanted = visit.query.get("next", "")
    response = redirect(visit.link(wanted if _OWN_PAGE.fullmatch(wanted) else ""))
    _set_cookie(visit, response, SESSION_COOKIE, token)
    _set_cookie(visit, response, ZONE_COOKIE, visit.zone.key)
    return response


@page("POST", "/sign-out", "readers")
async def sign_out(visit: Visit) -> Response:
    await visit.sessions.end(visit.token)
    response = redirect(visit.link("sign-in"))
    _set_cookie(visit, response, SESSION_COOKIE, "", seconds=0)
    return response


def _set_cookie(
    visit: Visit, response: Response, name: str, value: str, seconds: int = LIFETIME_SECONDS
) -> None:
    request = visit.request
    # The browser's Origin tells of https even when a proxy in front does not.
    secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    # With no path, the browser scopes it to the prefix under which it sees the dashboard.
    response.set_cookie(name, value, seconds, path=None, secure=secure, httponly=True, samesite="lax")
