"""The ASGI application."""

import gc
import importlib
import pkgutil
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from fastapi import FastAPI
from starlette.types import ASGIApp

from twodoors.api import ofrep, public, routes
from twodoors.api.gateway import Gateway
from twodoors.api.problems import answer_with_problems
from twodoors.api.reference import add_reference
from twodoors.dashboard.mount import add_dashboard
from twodoors.engine.engine import Engine
from twodoors.settings import Settings, load_settings
from twodoors.store.urls import database_at

_ENDPOINTS = (*public.ENDPOINTS, *ofrep.ENDPOINTS)


def create_app(settings: Settings, build_engine: Callable[[], Engine]) -> ASGIApp:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, object]]:
        engine = build_engine()
        async with engine.running():
            yield {"engine": engine, "settings": settings}

    app = FastAPI(lifespan=lifespan, openapi_url=None, redirect_slashes=False)
    answer_with_problems(app)
    for module in pkgutil.iter_modules(routes.__path__):
        app.include_router(importlib.import_module(f"{routes.__name__}.{module.name}").router)
    add_dashboard(app)
    add_reference(app, _ENDPOINTS)
    return Gateway(_ENDPOINTS, app, settings.root_path)


def worker_app() -> ASGIApp:
    """The application of one `twodoors serve` process, whose database is already migrated."""
    settings = load_settings()
    app = create_app(settings, lambda: Engine(database_at(settings.database_url), settings.admin_secret))
    # Collections would otherwise keep walking everything that was imported, in the middle of requests.
    gc.freeze()
    gc.set_threshold(50_000)
    return app
