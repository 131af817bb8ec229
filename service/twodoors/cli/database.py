"""For commands that work straight on the database."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from twodoors.engine.engine import Engine
from twodoors.settings import load_settings
from twodoors.store import schema
from twodoors.store.urls import database_at

T = TypeVar("T")


def on_engine(work: Callable[[Engine], Awaitable[T]]) -> T:
    """Run `work` on the configured database, which must already exist."""

    async def run() -> T:
        database = database_at(load_settings().database_url)
        try:
            await schema.require_current(database)
            return await work(Engine(database))
        finally:
            await database.close()

    return asyncio.run(run())
