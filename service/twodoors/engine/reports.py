"""A run's numbers."""

from typing import NamedTuple

import numpy as np

from twodoors.domain.time import SECOND
from twodoors.engine import states
from twodoors.engine.catalog import CatalogCache
from twodoors.engine.states import RunState
from twodoors.store.database import Database


class Report(NamedTuple):
    state: RunState
    chances: list[float]


class Reports:
    def __init__(self, database: Database, catalogs: CatalogCache, rng: np.random.Generator) -> None:
        self._database = database
        self._catalogs = catalogs
        self._rng = rng

    async def stats(self, key: str, number: int | None = None) -> Report:
        async with self._catalogs.read() as (connection, catalog):
            run = catalog.run(key, number)
            state = (await states.load(connection, [run], lock=False))[run.id]
        if run.status == "running":
            now = self._database.now() / SECOND
            chances = state.agent.chances(now, self._rng, run.mask(run.in_service), state.beaten)
        else:
            chances = run.mask((run.in_service[0] if run.winner is None else run.winner,)).astype(float)
        return Report(state, chances.tolist())
