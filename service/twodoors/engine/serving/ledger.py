"""One batch of requests, applied in one transaction."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from twodoors.domain.choices import ChooseRequest, ExposeRequest
from twodoors.domain.rewards import RewardRequest
from twodoors.engine import states
from twodoors.engine.catalog import CatalogCache
from twodoors.engine.serving.batch import Batch, Item, Step
from twodoors.engine.serving.choosing import Choosing
from twodoors.engine.serving.crediting import Crediting
from twodoors.engine.serving.exposing import Exposing
from twodoors.engine.states import RunState, StaleRunError
from twodoors.store import links
from twodoors.store.database import Connection, Database

# In the order that one visitor would send them.
_STEPS: dict[type, type[Step]] = {ChooseRequest: Choosing, ExposeRequest: Exposing, RewardRequest: Crediting}


class Ledger:
    def __init__(self, database: Database, catalogs: CatalogCache, rng: np.random.Generator) -> None:
        self._database = database
        self._catalogs = catalogs
        self._rng = rng
        self._kept: dict[int, RunState] = {}
        self._kept_for = catalogs.catalog

    async def apply(self, connection: Connection, items: Sequence[Item[Any, Any]]) -> Batch:
        """Set each item's result and write what follows from it."""
        by_kind: dict[type, list[Item[Any, Any]]] = {kind: [] for kind in _STEPS}
        for item in items:
            by_kind[type(item.request)].append(item)
        unit_ids = {item.request.unit_id for item in (*by_kind[ChooseRequest], *by_kind[RewardRequest])}
        people = await links.people(connection, unit_ids - {None})
        batch = Batch(connection, self._catalogs.catalog, people, self._rng)
        steps = await _plan(batch, by_kind)
        if batch.doubts_catalog or not self._catalogs.is_recent:
            catalog = await self._catalogs.refresh(connection)
            if catalog is not batch.catalog:
                batch = Batch(connection, catalog, people, self._rng)
                steps = await _plan(batch, by_kind)
        try:
            batch.states = await states.load(connection, batch.runs.values(), lock=True, kept=self._kept)
        except StaleRunError:
            await self._catalogs.refresh(connection)
            raise
        batch.now = self._database.now()
        for step in steps:
            await step.apply()
        await states.save(connection, batch.states.values())
        # Not left to the commit, since a failure before that is known to have saved nothing.
        await connection.flush()
        return batch

    def keep(self, committed: Batch) -> None:
        """Reuse a batch's states. Those of a batch that failed are read again instead."""
        self._kept |= committed.states
        if committed.catalog is not self._kept_for:
            self._kept_for = catalog = committed.catalog
            self._kept = {run_id: state for run_id, state in self._kept.items() if run_id in catalog.runs}


async def _plan(batch: Batch, by_kind: dict[type, list[Item[Any, Any]]]) -> list[Step]:
    steps = [_STEPS[kind](batch, items) for kind, items in by_kind.items() if items]
    for step in steps:
        await step.plan()
    return steps
