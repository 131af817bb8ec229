"""This process's copy of the experiments and keys, reloaded when their revision moves."""

import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from twodoors.domain.callers import ApiKey
from twodoors.domain.runs import Run
from twodoors.errors import NotFoundError
from twodoors.store import counters, experiments, keys
from twodoors.store.database import DEFAULT_LIMIT, Connection, Database

# An edit must hold everywhere within a second.
_TRUSTED_SECONDS = 1.0


class Catalog:
    """Every run and key at one revision. It never changes."""

    def __init__(self, revision: int, runs: Mapping[int, Run], api_keys: Mapping[str, ApiKey]) -> None:
        self.revision = revision
        self.runs = runs
        self.keys = api_keys
        self.current = {run.spec.key: run for run in runs.values() if run.ended_at is None}
        self.by_goal: dict[str, list[Run]] = {}
        for run in self.current.values():
            for goal in run.goals:
                self.by_goal.setdefault(goal, []).append(run)

    def run(self, key: str, number: int | None = None) -> Run:
        """An experiment's current run, or the one with this number."""
        current = self.current.get(key)
        if current is None:
            raise NotFoundError(
                "unknown_experiment", f'Experiment "{key}" does not exist. List them with GET /experiments.'
            )
        if number is None:
            return current
        if not 1 <= number <= current.number:
            raise NotFoundError("unknown_run", f'Experiment "{key}" has runs 1 to {current.number} only.')
        return self.runs_of(current)[number - 1]

    def runs_of(self, run: Run) -> list[Run]:
        """All the runs of this run's experiment, oldest first."""
        siblings = (other for other in self.runs.values() if other.experiment_id == run.experiment_id)
        return sorted(siblings, key=lambda other: other.number)


class CatalogCache:
    def __init__(self, database: Database) -> None:
        self.catalog = Catalog(0, {}, {})
        self._database = database
        self._loaded_at = self._confirmed_at = float("-inf")

    @property
    def is_recent(self) -> bool:
        return time.monotonic() - self._confirmed_at < _TRUSTED_SECONDS

    async def fresh(self) -> Catalog:
        """The catalog with every edit that was committed before this call."""
        asked_at = time.monotonic()
        async with self._database.read() as connection:
            # A crowd of callers shares one check.
            return self.catalog if self._confirmed_at > asked_at else await self.refresh(connection, asked_at)

    async def refresh(self, connection: Connection, as_of: float | None = None) -> Catalog:
        """The catalog as a transaction that has not changed it sees it, which is no older than `as_of`."""
        as_of = as_of or time.monotonic()
        cached = catalog = self.catalog
        revision = await counters.read(connection, "catalog")
        if revision != cached.revision:
            # A revision goes back when the database is restored.
            known = cached if revision > cached.revision else Catalog(0, {}, {})
            runs = {**known.runs, **await experiments.runs_changed_since(connection, known.revision)}
            live = {run_id: run for run_id, run in runs.items() if run}
            catalog = Catalog(revision, live, await keys.valid(connection))
        # Of two refreshes at once, the one that saw less must not undo the other.
        if revision > self.catalog.revision or (revision < self.catalog.revision and as_of > self._loaded_at):
            self.catalog, self._loaded_at = catalog, time.monotonic()
        self._confirmed_at = max(self._confirmed_at, as_of)
        return catalog

    @asynccontextmanager
    async def read(self, limit: float = DEFAULT_LIMIT) -> AsyncIterator[tuple[Connection, Catalog]]:
        """A consistent view of the database, and the catalog that goes with it."""
        as_of = time.monotonic()
        async with self._database.read(limit) as connection:
            yield connection, await self.refresh(connection, as_of)
