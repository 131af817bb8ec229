"""The use cases wired together, with the tasks that run behind them."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial

import numpy as np

from twodoors.engine.analysis.reports import Reports
from twodoors.engine.analysis.settling import Settler
from twodoors.engine.catalog import CatalogCache
from twodoors.engine.experiments import Experiments
from twodoors.engine.keys import Keys
from twodoors.engine.serving.ledger import Ledger
from twodoors.engine.serving.traffic import Patience, Traffic
from twodoors.engine.serving.writer import Writer
from twodoors.engine.units import Units
from twodoors.engine.upkeep.sweeper import sweep
from twodoors.errors import UnavailableError
from twodoors.store.database import Database

log = logging.getLogger(__name__)

_CATALOG_SECONDS = 0.25
_SWEEP_SECONDS = 2
_SETTLE_SECONDS = 1


class Engine:
    """Build it on the event loop that will run it."""

    def __init__(
        self,
        database: Database,
        admin_key: str | None = None,
        rng: np.random.Generator | None = None,
        patience: Patience | None = None,
    ) -> None:
        rng = rng or np.random.default_rng()
        self.database = database
        self.catalogs = CatalogCache(database)
        self.writer = Writer(database, Ledger(database, self.catalogs, rng))
        self.traffic = Traffic(self.catalogs, self.writer, patience or Patience())
        self.experiments = Experiments(database, self.catalogs)
        self.units = Units(database, self.catalogs)
        self.keys = Keys(database, self.catalogs, admin_key)
        [reporting_rng] = rng.spawn(1)
        self.settler = Settler(database, self.catalogs, self.experiments, reporting_rng)
        self.reports = Reports(database, self.catalogs, reporting_rng, self.settler.freshen)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await self.catalogs.fresh()
        work = (
            self.writer.run(),
            _repeat(self.catalogs.fresh, _CATALOG_SECONDS),
            _repeat(partial(sweep, self.database), _SWEEP_SECONDS),
            _repeat(lambda: self.settler.step(), _SETTLE_SECONDS),
        )
        tasks = [asyncio.create_task(each) for each in work]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            await self.database.close()


async def _repeat(chore: Callable[[], Awaitable[object]], seconds: float) -> None:
    while True:
        await asyncio.sleep(seconds)
        try:
            await chore()
        except UnavailableError as error:
            log.debug("background work postponed: %s", error)
        except Exception:
            log.exception("background work failed")
