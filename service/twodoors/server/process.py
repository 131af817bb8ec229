"""Starting the service's processes."""

import asyncio

import uvicorn

from twodoors.engine.engine import Engine
from twodoors.errors import InvalidError
from twodoors.settings import Settings, load_settings
from twodoors.store import schema
from twodoors.store.urls import database_at

# Longer than a load balancer's own, which would otherwise reuse connections as they close.
_KEEP_ALIVE_SECONDS = 75
_SHUTDOWN_SECONDS = 8


def run(host: str, port: int, workers: int) -> None:
    if first_key := asyncio.run(_prepare(load_settings(), workers)):
        print(f"Admin key (shown only this once): {first_key}", flush=True)
    uvicorn.run(
        "twodoors.server.app:worker_app",
        factory=True,
        host=host,
        port=port,
        workers=workers,
        lifespan="on",
        ws="none",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )


async def _prepare(settings: Settings, workers: int) -> str | None:
    database = database_at(settings.database_url)
    if workers > 1 and not database.shared:
        raise InvalidError(
            "sqlite_workers",
            "SQLite takes one worker. For more, set TWODOORS_DATABASE_URL to a PostgreSQL URL.",
        )
    try:
        await schema.upgrade(database)
        return await Engine(database, settings.admin_secret).keys.create_first()
    finally:
        await database.close()
