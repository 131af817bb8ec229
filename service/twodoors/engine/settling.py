"""The background work that keeps tallies, time series and what follows from the verdict up to date.

A run is read and folded without a lock. Each result is stored only if its cursor has not moved meanwhile, so
replicas may race and processes may die, and every decision still enters each tally once.
"""

import asyncio
import logging
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from twodoors.domain.runs import Run
from twodoors.domain.time import SECOND
from twodoors.engine import folding, states
from twodoors.engine.bucketing import SERIES, Additions, bucket_page
from twodoors.engine.catalog import CatalogCache
from twodoors.engine.experiments import Experiments
from twodoors.engine.folding import REWARD, Fold, Tally
from twodoors.engine.reports import Reports, design_of, settled_sums
from twodoors.errors import NotFoundError, UnavailableError
from twodoors.policies import Thompson
from twodoors.stats import beaten_soon
from twodoors.store import pages, tallies
from twodoors.store import states as stored_states
from twodoors.store.database import Connection, Database
from twodoors.store.pages import Span
from twodoors.store.tallies import Cursor

log = logging.getLogger(__name__)

_RUNS_A_COMMIT = 20
_READERS = 3
_READ_SECONDS = 30
_FOLD_SECONDS = 0.2
# Segments rewrite up to 52 sums where the reward rewrites one, so with many arms they are folded less often.
_MANY_ARMS, _SEGMENT_DELAY = 10, 20 * SECOND


class _Seen(NamedTuple):
    """A run needs no visit until its clock moves or this time comes."""

    clock: int = -1
    due_at: float = math.inf


@dataclass
class _Visit:
    run: Run
    clock: int
    due_at: float = math.inf
    behind: bool = False
    results: list[Fold | Additions] = field(default_factory=list)


class Settler:
    def __init__(
        self, database: Database, catalogs: CatalogCache, experiments: Experiments, reports: Reports
    ) -> None:
        self._database = database
        self._catalogs = catalogs
        self._experiments = experiments
        self._reports = reports
        self._seen: dict[int, _Seen] = {}
        self._readers = asyncio.Semaphore(_READERS)
        self._turn = asyncio.Lock()

    async def catch_up(self) -> None:
        async with self._turn:
            while await self._step():
                pass

    async def _step(self) -> bool:
        """Do a bounded amount for each run that needs it, and say whether any is still behind."""
        async with self._database.read() as connection:
            clocks = await tallies.clocks(connection)
        now, unseen = self._database.now(), _Seen()
        self._seen = {run_id: self._seen.get(run_id, unseen) for run_id in clocks}
        waiting = sorted(
            run_id
            for run_id, seen in self._seen.items()
            if seen.clock != clocks[run_id] or seen.due_at <= now
        )
        behind = False
        for start in range(0, len(waiting), _RUNS_A_COMMIT):
            behind |= await self._attend(
                {run_id: clocks[run_id] for run_id in waiting[start:][:_RUNS_A_COMMIT]}
            )
        return behind

    async def _attend(self, clocks: dict[int, int]) -> bool:
        now = self._database.now()
        if due := [run_id for run_id in clocks if self._seen.get(run_id, _Seen()).due_at <= now]:
            async with self._database.write() as connection:
                await tallies.fence(connection, due, now)
        visits = [visit for visit in await asyncio.gather(*map(self._try_visit, clocks)) if visit]
        if any(visit.results for visit in visits):
            async with self._database.write() as connection:
                for visit in visits:
                    for result in visit.results:
                        if not await result.save(connection, visit.run):
                            # What the winner left undone is found at the next step.
                            visit.clock = -1
        for visit in visits:
            await self._act_on_verdict(visit)
            self._seen[visit.run.id] = _Seen(-1 if visit.behind else visit.clock, visit.due_at)
        # A window found closed needs one more visit, behind a fence.
        return any(visit.behind or visit.due_at <= now for visit in visits)

    async def _try_visit(self, run_id: int) -> _Visit | None:
        """One run's trouble must not hold up the others."""
        try:
            async with self._readers, self._catalogs.read(_READ_SECONDS) as (connection, catalog):
                run = catalog.runs.get(run_id)
                return await _visit(connection, run) if run else None
        except UnavailableError as error:
            log.debug("settling run %d postponed: %s", run_id, error)
        except Exception:
            log.exception("settling run %d failed", run_id)
        return None

    async def _act_on_verdict(self, visit: _Visit) -> None:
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
        if beaten.any() if state.beaten is None else (beaten != state.beaten).any():
            async with self._database.write() as connection:
                await tallies.mark_beaten(connection, run, beaten.tobytes())

    async def _conclude_if_proven(self, run: Run) -> None:
        report = await self._reports.stats(run.spec.key)
        verdict = report.analysis.verdict
        if verdict.safe_to_ship and verdict.winner is not None:
            await self._experiments.conclude(
                run.spec.key, verdict.winner, "auto_conclude", if_revision=run.revision
            )


async def _visit(connection: Connection, run: Run) -> _Visit:
    clock = (await stored_states.read(connection, [run.id], lock=False))[run.id].clock
    visit = _Visit(run, clock)
    cursors = await tallies.cursors(connection, run.id)
    series = cursors.get(SERIES, Cursor())
    if await pages.first_time(connection, Span(run.id, series.position, clock), rewards=True) is not None:
        additions = await bucket_page(connection, run, series, clock)
        visit.results.append(additions)
        visit.behind = additions.cursor.position < clock
    # Tallies that stand together share one reading of the ledger.
    together: dict[tuple[int, int], list[Tally]] = defaultdict(list)
    for tally in await folding.tallies_of(connection, run):
        delay = _SEGMENT_DELAY if tally.field is not None and len(run.arm_keys) > _MANY_ARMS else 0
        together[tally.cursor(cursors).position, delay].append(tally)
    for (position, delay), group in together.items():
        oldest = await pages.first_time(connection, Span(run.id, position, clock))
        if oldest is not None and oldest + run.window + delay <= clock:
            position = await _settle(connection, visit, group, cursors)
            oldest = await pages.first_time(connection, Span(run.id, position, clock))
        if oldest is not None:
            visit.due_at = min(visit.due_at, oldest + run.window + delay)
    return visit


async def _settle(
    connection: Connection, visit: _Visit, group: Sequence[Tally], cursors: dict[str, Cursor]
) -> int:
    run, closed = visit.run, visit.clock - visit.run.window
    folds = [
        Fold(tally, tally.cursor(cursors), await tallies.parts(connection, run.id, tally.name))
        for tally in group
    ]
    deadline = time.monotonic() + _FOLD_SECONDS
    while (position := await folding.fold_page(connection, run, folds, closed)) < closed:
        if time.monotonic() > deadline:
            visit.behind = True
            break
    visit.results += folds
    return position
