"""A run's numbers. All but the export come from its totals and tallies, never from the ledger."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

import numpy as np

from twodoors.domain.runs import Run
from twodoors.domain.time import SECOND
from twodoors.engine import states
from twodoors.engine.analysis import exporting, folding, timeseries
from twodoors.engine.analysis.bucketing import SERIES
from twodoors.engine.analysis.export_formats import Format
from twodoors.engine.analysis.exporting import Export
from twodoors.engine.analysis.folding import REWARD, Tally
from twodoors.engine.analysis.timeseries import Interval, Series
from twodoors.engine.catalog import CatalogCache
from twodoors.engine.states import RunState
from twodoors.errors import InvalidError, NotFoundError
from twodoors.stats import Analysis, Design, OverlapSums, Traffic, analyse
from twodoors.store import tallies
from twodoors.store.database import DEFAULT_LIMIT, Connection, Database
from twodoors.store.tallies import Cursor

_LONG_READ_SECONDS = 15


class ArmReport(NamedTuple):
    key: str
    retired: bool
    n: int
    q: float
    probability: float
    pending: int
    settled: int


class Report(NamedTuple):
    state: RunState
    arms: list[ArmReport]
    analysis: Analysis
    sums: OverlapSums
    goals: dict[str, OverlapSums]
    goals_since: dict[str, int | None]
    """When each secondary goal was declared, or None if it has been there from the start."""

    @property
    def run(self) -> Run:
        return self.state.run

    @property
    def chances(self) -> list[float]:
        return [arm.probability for arm in self.arms]

    @property
    def decisions(self) -> int:
        return sum(arm.pending + arm.settled for arm in self.arms)


class Segment(NamedTuple):
    value: str | None
    """None for the decisions whose context lacks the field."""
    sums: OverlapSums


class Segments(NamedTuple):
    run: Run
    segments: list[Segment]
    """Settled decisions only, the largest segment first."""
    since: int | None
    """When the first of them was counted."""
    complete: bool
    """False while the field lags the verdict, or if decisions were pruned before it was declared."""


class Reports:
    def __init__(
        self,
        database: Database,
        catalogs: CatalogCache,
        rng: np.random.Generator,
        freshen: Callable[[Iterable[int]], Awaitable[None]],
    ) -> None:
        self._database = database
        self._catalogs = catalogs
        self._rng = rng
        self._freshen = freshen

    async def stats(self, key: str, number: int | None = None) -> Report:
        async with self._reading(key, number) as (connection, run):
            return await report_on(connection, run, self._database.now(), self._rng)

    async def overview(self, keys: Sequence[str]) -> dict[str, Report]:
        """The current run of each of a page of experiments. One that has been deleted is left out."""
        current = self._catalogs.catalog.current
        await self._freshen(current[key].id for key in keys if key in current)
        async with self._catalogs.read(_LONG_READ_SECONDS) as (connection, catalog):
            runs = [catalog.current[key] for key in keys if key in catalog.current]
            return {
                run.spec.key: await report_on(connection, run, self._database.now(), self._rng)
                for run in runs
            }

    async def timeseries(
        self,
        key: str,
        interval: Interval = "hour",
        timezone: str = "UTC",
        number: int | None = None,
        before: int | None = None,
    ) -> Series:
        zone = timeseries.zone_named(timezone)
        async with self._reading(key, number, _LONG_READ_SECONDS) as (connection, run):
            return await timeseries.read(connection, run, interval, zone, self._database.now(), before)

    async def segments(self, key: str, field: str, number: int | None = None) -> Segments:
        tally = folding.segment_tally(field)
        async with self._reading(key, number, _LONG_READ_SECONDS) as (connection, run):
            if field not in run.spec.segments:
                declared = ", ".join(f'"{name}"' for name in run.spec.segments) or "none"
                raise InvalidError(
                    "unknown_segment",
                    f"That field is not among this run's segments ({declared}). Add it to `segments` with "
                    f"PATCH /experiments/{key}, and the current run's earlier decisions are broken down too.",
                )
            cursor = tally.cursor(await tallies.cursors(connection, run.id))
            parts = await tallies.parts(connection, run.id, tally.name)
            settled = (await settled_sums(connection, run, REWARD)).totals.decisions.sum()
        found = [Segment(label, sums.grown(len(run.arm_keys))) for label, sums in parts.values()]
        found.sort(key=lambda segment: -segment.sums.totals.decisions.sum())
        covered = sum(segment.sums.totals.decisions.sum() for segment in found)
        return Segments(run, found, cursor.first_at, bool(covered == settled))

    async def export(self, key: str, kind: Format = "csv", number: int | None = None) -> Export:
        """Every refusal comes from this call, before the first byte."""
        async with self._reading(key, number) as (connection, run):
            return await exporting.begin(self._catalogs, connection, run, kind)

    @asynccontextmanager
    async def _reading(
        self, key: str, number: int | None, limit: float = DEFAULT_LIMIT
    ) -> AsyncIterator[tuple[Connection, Run]]:
        # One made on another replica a moment ago is not known yet, and cannot be stale.
        with suppress(NotFoundError):
            await self._freshen([self._catalogs.catalog.run(key, number).id])
        async with self._catalogs.read(limit) as (connection, catalog):
            yield connection, catalog.run(key, number)


async def report_on(connection: Connection, run: Run, now: int, rng: np.random.Generator) -> Report:
    state = (await states.load(connection, [run], lock=False))[run.id]
    first_at = (await tallies.cursors(connection, run.id)).get(SERIES, Cursor()).first_at
    sums = await settled_sums(connection, run, REWARD)
    secondary = await folding.goal_tallies(connection, run)
    goals = {tally.goal: await settled_sums(connection, run, tally) for tally in secondary}
    totals, chances = state.agent.totals(), _chances(state, now, rng)
    traffic = Traffic(
        decisions=sum(served for served, _, _ in totals),
        elapsed_seconds=max(now - (first_at or now), 0) / SECOND,
        window_seconds=run.spec.reward.window_seconds,
        applied_rewards=state.rewards,
        late_rewards=state.late,
        refused_rewards=state.refused,
        probabilities=chances,
        running=run.status == "running" and run.ended_at is None,
    )
    analysis = analyse(sums, design_of(run), traffic, goals)
    arms = [
        ArmReport(arm.key, arm.retired, n, q, chance, served - settled, settled)
        for arm, (served, n, q), chance, settled in zip(
            run.spec.arms, totals, chances, analysis.settled, strict=True
        )
    ]
    return Report(state, arms, analysis, sums, goals, {each.goal: each.since or None for each in secondary})


def _chances(state: RunState, now: int, rng: np.random.Generator) -> list[float]:
    run = state.run
    if run.status == "running":
        chances = state.agent.chances(now / SECOND, rng, run.mask(run.in_service), state.beaten)
    else:
        chances = run.mask((run.in_service[0] if run.winner is None else run.winner,)).astype(float)
    return [float(chance) for chance in chances]


def design_of(run: Run) -> Design:
    retired = [arm.key for arm in run.spec.arms if arm.retired]
    return Design(run.arm_keys, retired, run.spec.margin, run.spec.reward.type == "binary")


async def settled_sums(connection: Connection, run: Run, tally: Tally) -> OverlapSums:
    """The sums of the reward or of a secondary goal, over all of the run's arms."""
    parts, arms = await tallies.parts(connection, run.id, tally.name), len(run.arm_keys)
    return parts[0].sums.grown(arms) if parts else OverlapSums.empty(arms)
