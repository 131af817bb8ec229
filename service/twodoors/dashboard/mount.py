"""Adding the dashboard to the application."""

import importlib
import pkgutil

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from twodoors.api.throttle import Throttle
from twodoors.dashboard import views
from twodoors.dashboard.access import router
from twodoors.dashboard.rendering import ASSETS


def add_dashboard(app: FastAPI) -> None:
    for module in pkgutil.iter_modules(views.__path__):
        importlib.import_module(f"{views.__name__}.{module.name}")
    app.state.sign_in_attempts = Throttle(per_second=0.2, burst=10)
    app.include_router(router)
    app.mount("/assets", StaticFiles(directory=ASSETS))
