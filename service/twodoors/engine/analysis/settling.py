"""The background work that keeps tallies, time series and what follows from the verdict up to date.

A run is read and folded without a lock. Each result is stored only if its cursor has not moved meanwhile, so
replicas may race and processes may die, and every decision still enters each tally once.
"""

import asyncio
import logging
import math
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from twodoors.domain.runs import Run
from twodoors.domain.time import SECOND
from twodoors.engine import states
from twodoors.engine.analysis.folding import REWARD
from twodoors.engine.analysis.reports import design_of, report_on, settled_sums
from twodoors.engine.analysis.visiting import Visit, visit_run
from twodoors.engine.catalog import CatalogCache
from twodoors.engine.experiments import Experiments
from twodoors.errors import NotFoundError, UnavailableError
from twodoors.policies import Thompson
from twodoors.stats import beaten_soon
from twodoors.store import tallies
from twodoors.store.database import Database

log = logging.getLogger(__name__)

# A visit takes milliseconds however little it finds, so this bounds what many busy runs take from serving.
_RUNS_A_STEP = 20
_READERS = 3
_READ_SECONDS = 30
_STEP_SECONDS = 2
_FRESH_SECONDS = 2
_FRESHEN_SECONDS = 1


@dataclass
class _Seen:
    """A run needs no visit until its clock moves or `due_at` comes."""

    clock: int = -1
    due_at: float = math.inf
    visited: float = -math.inf


class Settler:
    def __init__(
        self, database: Database, catalogs: CatalogCache, experiments: Experiments, rng: np.random.Generator
    ) -> None:
        self._database = database
        self._catalogs = catalogs
        self._experiments = experiments
        self._rng = rng
        self._seen: dict[int, _Seen] = {}
        self._waiting: set[int] = set()
        self._readers = asyncio.Semaphore(_READERS)
        self._turn = asyncio.Lock()

    @property
    def lag_seconds(self) -> float:
        """How long the most overdue of the windows that this process knows of has been closed."""
        now = self._database.now()
        return max([0, *(now - seen.due_at for seen in self._seen.values())]) / SECOND

    async def step(self) -> bool:
        """Attend to the runs that have waited longest, and say whether work is left."""
        async with self._turn:
            async with self._database.read() as connection:
                clocks = await tallies.clocks(connection)
            now = self._database.now()
            self._seen = known = {run_id: self._seen.get(run_id) or _Seen() for run_id in clocks}
            self._waiting = {
                run_id for run_id, seen in known.items() if seen.clock != clocks[run_id] or seen.due_at <= now
            }
            queue = sorted(self._waiting, key=lambda run_id: (known[run_id].visited, -run_id))
            unfinished = await self._work(queue[:_RUNS_A_STEP], _STEP_SECONDS)
        return unfinished or len(queue) > _RUNS_A_STEP

    async def catch_up(self) -> None:
        while await self.step():
            pass

    async def freshen(self, run_ids: Iterable[int]) -> None:
        """Let runs that are about to be read skip the queue, if they have waited long in it."""
        long_ago = time.monotonic() - _FRESH_SECONDS
        if stale := [
            each for each in run_ids if each in self._waiting and self._seen[each].visited < long_ago
        ]:
            # Numbers that are a little old serve better than none while the database takes no writes.
            with suppress(UnavailableError):
                await self._work(stale, _FRESHEN_SECONDS)

    async def _work(self, run_ids: Sequence[int], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while run_ids and time.monotonic() < deadline:
            run_ids = await self._attend(run_ids)
        return bool(run_ids)

    async def _attend(self, run_ids: Sequence[int]) -> list[int]:
        """Visit these runs, with one commit for all, and give back those that need another visit at once."""
        now = self._database.now()
        known = {run_id: self._seen.get(run_id) or _Seen() for run_id in run_ids}
        for seen in known.values():
            seen.visited = time.monotonic()
        if due := [run_id for run_id, seen in known.items() if seen.due_at <= now]:
            async with self._database.write() as connection:
                await tallies.fence(connection, due, now)
        # Sorted, so that two replicas lock cursors in the same order.
        visits = [visit for visit in await asyncio.gather(*map(self._try_visit, sorted(run_ids))) if visit]
        if any(visit.results for visit in visits):
            async with self._database.write() as connection:
                for visit in visits:
                    for result in visit.results:
                        if not await result.save(connection, visit.run):
                            # What the winner left undone is found at the next step.
                            visit.clock = -1
        for visit in visits:
            await self._act_on_verdict(visit)
            seen = known[visit.run.id]
            seen.clock, seen.due_at = -1 if visit.behind else visit.clock, visit.due_at
        # A window found closed needs one more visit, behind a fence.
        return [visit.run.id for visit in visits if visit.behind or visit.due_at <= now]

    async def _try_visit(self, run_id: int) -> Visit | None:
        """One run's trouble must not hold up the others."""
        try:
            async with self._readers, self._catalogs.read(_READ_SECONDS) as (connection, catalog):
                run = catalog.runs.get(run_id)
                return await visit_run(connection, run) if run else None
        except UnavailableError as error:
            log.debug("settling run %d postponed: %s", run_id, error)
        except Exception:
            log.exception("settling run %d failed", run_id)
        return None

    async def _act_on_verdict(self, visit: Visit) -> None:
        run = visit.run
        if run.status != "running" or run.ended_at is not None or visit.behind:
            return
        try:
            if isinstance(run.spec.policy, Thompson) and run.spec.policy.prove:
                await self._mark_beaten(run)
            if rule := run.spec.auto_conclude:
                allowed_at = run.started_at + rule.min_duration_seconds * SECOND
                if allowed_at > self._database.now():
                    visit.due_at = min(visit.due_at, allowed_at)
                else:
                    await self._conclude_if_proven(run)
        except (states.StaleRunError, NotFoundError):
            log.debug("run %d was changed meanwhile, which brings another visit", run.id)
        except UnavailableError:
            raise
        except Exception:
            log.exception("acting on the verdict of run %d failed", run.id)

    async def _mark_beaten(self, run: Run) -> None:
        async with self._database.read() as connection:
            state = (await states.load(connection, [run], lock=False))[run.id]
            sums = await settled_sums(connection, run, REWARD)
        beaten = beaten_soon(sums, [served for served, _, _ in state.agent.totals()], design_of(run).live)
        if not np.array_equal(beaten, np.zeros_like(beaten) if state.beaten is None else state.beaten):
            async with self._database.write() as connection:
                await tallies.mark_beaten(connection, run, beaten.tobytes())

    async def _conclude_if_proven(self, run: Run) -> None:
        async with self._database.read() as connection:
            verdict = (await report_on(connection, run, self._database.now(), self._rng)).analysis.verdict
        if verdict.safe_to_ship and verdict.winner is not None:
            await self._experiments.conclude(
                run.spec.key, verdict.winner, "auto_conclude", if_revision=run.revision
            )
