"""The ASGI application."""

import asyncio
import gc
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, cast

from fastapi import FastAPI
from starlette.types import ASGIApp
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from twodoors.api import ofrep, public
from twodoors.api.gateway import Gateway
from twodoors.api.meters import Meters
from twodoors.api.metrics import Metrics
from twodoors.api.problems import answer_with_problems
from twodoors.api.reference import add_reference
from twodoors.api.routes import erasure, experiments, health, keys, script, stats, units
from twodoors.dashboard.mount import add_dashboard
from twodoors.engine.engine import Engine
from twodoors.settings import Settings
from twodoors.store.urls import database_at

log = logging.getLogger(__name__)

ENDPOINTS = (*public.ENDPOINTS, *ofrep.ENDPOINTS)


def create_app(
    settings: Settings, build_engine: Callable[[], Engine], metrics_folder: Path | None = None
) -> ASGIApp:
    meters = Meters()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, object]]:
        engine = build_engine()
        metrics = Metrics(meters, engine, metrics_folder)
        try:
            async with engine.running():
                sharing = asyncio.create_task(metrics.keep_sharing())
                yield {
                    "engine": engine,
                    "settings": settings,
                    "meters": meters,
                    "metrics": metrics,
                    "draining": False,
                }
                sharing.cancel()
        except Exception:
            log.exception("the worker could not start or stop")
            raise

    gateway = Gateway(ENDPOINTS, routed_app(lifespan), settings, meters)
    if not settings.trusted_proxies:
        return gateway
    return cast(ASGIApp, ProxyHeadersMiddleware(cast(Any, gateway), list(settings.trusted_proxies)))


def routed_app(lifespan: Any = None) -> FastAPI:
    """Every route but those that the gateway serves itself."""
    app = FastAPI(lifespan=lifespan, openapi_url=None, redirect_slashes=False)
    answer_with_problems(app)
    for routes in (experiments, stats, units, erasure, keys, health, script):
        app.include_router(routes.router)
    add_dashboard(app)
    add_reference(app, ENDPOINTS)
    return app


def worker_app(settings: Settings, metrics_folder: Path | None) -> ASGIApp:
    """The application of one `twodoors serve` process, whose database is already migrated."""
    app = create_app(
        settings, lambda: Engine(database_at(settings.database_url), settings.admin_secret), metrics_folder
    )
    # Collections would otherwise keep walking everything that was imported, in the middle of requests.
    gc.freeze()
    gc.set_threshold(50_000)
    return app
