"""Clearing away deleted experiments, in steps short enough to leave serving alone."""

import asyncio

from twodoors.store import sweeping
from twodoors.store.database import Database

_REST_SECONDS = 0.02


async def sweep(database: Database) -> None:
    async with database.read() as connection:
        deleted = await sweeping.unswept(connection)
    for run_id, experiment_id in deleted:
        more = True
        while more:
            async with database.write() as connection:
                more = await sweeping.step(connection, run_id, experiment_id)
            await asyncio.sleep(_REST_SECONDS)
