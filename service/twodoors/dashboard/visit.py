"""One request for a page: who is looking, what they sent, and how to answer them."""

import hmac
from contextlib import suppress
from functools import cached_property
from typing import Any
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from twodoors.dashboard.rendering import templates
from twodoors.domain.callers import ApiKey
from twodoors.domain.runs import Run
from twodoors.engine.analysis.timeseries import zone_named
from twodoors.engine.engine import Engine
from twodoors.engine.sessions import Sessions
from twodoors.errors import InvalidError

SESSION_COOKIE = "twodoors_session"
ZONE_COOKIE = "twodoors_zone"


class Visit:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.engine: Engine = request.state.engine
        self.sessions = Sessions(self.engine.database, self.engine.keys)
        self.token = request.cookies.get(SESSION_COOKIE, "")
        self.query = request.query_params
        self.key: ApiKey | None = None
        self.form: dict[str, str] = {}

    @property
    def is_admin(self) -> bool:
        return self.key is not None and self.key.role == "admin"

    @property
    def actor(self) -> str:
        assert self.key is not None
        return self.key.name

    @property
    def csrf(self) -> str:
        """What a form must send back. Only a page of this session can know it."""
        return hmac.new(self.token.encode(), b"csrf", "sha256").hexdigest()

    @cached_property
    def zone(self) -> ZoneInfo:
        """The time zone of the browser that signed in."""
        with suppress(InvalidError):
            return zone_named(self.form.get("zone") or self.request.cookies.get(ZONE_COOKIE, "UTC"))
        return ZoneInfo("UTC")

    @cached_property
    def path(self) -> str:
        """This page's address below the dashboard's root."""
        scope = self.request.scope
        return str(scope["path"].removeprefix(scope["root_path"])[1:])

    @cached_property
    def root(self) -> str:
        """Relative unless a prefix is set, because a proxy may strip one that the service is not told of."""
        prefix = self.request.scope["root_path"]
        return f"{prefix}/" if prefix else "../" * self.path.count("/") or "./"

    def link(self, path: str = "", **query: object) -> str:
        given = {name: value for name, value in query.items() if value not in (None, "")}
        return self.root + path + (f"?{urlencode(given)}" if given else "")

    def link_to(self, run: Run, page: str = "", **query: object) -> str:
        number = None if run.ended_at is None else run.number
        return self.link(f"dashboard/{run.spec.key}{page and '/'}{page}", run=number, **query)

    def varied(self, **changes: object) -> str:
        """This page, with some query parameters changed."""
        query = {name: self.query.get(name) for name in ("run", "q", "status", "by", "page")}
        return self.link(self.path, **query | changes)

    def number(self, name: str) -> int | None:
        text = self.query.get(name, "")
        return int(text) if text.isdecimal() and len(text) < 10 else None

    @property
    def experiment(self) -> str:
        """The key of the experiment that the address names."""
        return str(self.request.path_params["key"])

    async def current_run(self) -> Run:
        return (await self.engine.catalogs.fresh()).run(self.experiment)

    def render(self, template: str, status: int = 200, /, **values: Any) -> Response:
        return HTMLResponse(templates.get_template(template).render(values, visit=self), status)


def redirect(address: str) -> Response:
    return RedirectResponse(address, 303)
