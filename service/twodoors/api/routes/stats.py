"""An experiment's numbers."""

import asyncio
from datetime import datetime
from typing import Annotated

from fastapi import Query
from fastapi.responses import StreamingResponse
from pydantic import AwareDatetime, BaseModel, Field

from twodoors.api.guard import TheEngine, allow, guarded_router
from twodoors.api.parameters import Key, RunNumber
from twodoors.domain.runs import Run, Status
from twodoors.domain.time import SECOND, as_datetime
from twodoors.engine.analysis.export_formats import MEDIA_TYPES, Format
from twodoors.engine.analysis.reports import design_of
from twodoors.engine.analysis.timeseries import Interval
from twodoors.stats import Comparison, OverlapSums, Verdict, compare, comparisons

router = guarded_router("Analysis")


class ArmStats(BaseModel):
    key: str
    n: int
    q: float
    probability: float
    retired: bool
    pending: int = Field(description="Counted decisions that the verdict does not rest on yet.")
    settled: int


class SettledArm(BaseModel):
    key: str
    settled: int
    n: int
    q: float | None


class GoalStats(BaseModel):
    goal: str
    since: datetime | None = Field(description="Set if the goal was declared after the run began.")
    arms: list[SettledArm]
    comparisons: list[Comparison]


class StatsWarning(BaseModel):
    code: str
    message: str


class Stats(BaseModel):
    experiment: str
    status: Status
    run: int
    epsilon: float | None
    arms: list[ArmStats]
    comparisons: list[Comparison]
    verdict: Verdict
    warnings: list[StatsWarning]
    secondary_goals: list[GoalStats]
    late_rewards: int
    refused_rewards: int


class ArmSeries(BaseModel):
    key: str
    decisions: list[int]
    n: list[int]
    reward: list[float] = Field(description="The total that each interval's decisions have earned so far.")


class TimeSeries(BaseModel):
    experiment: str
    run: int
    interval: Interval
    timezone: str
    starts: list[datetime] = Field(description="Each arm's lists have one entry for each of these.")
    arms: list[ArmSeries]
    truncated: bool = Field(description="Whether there are earlier decisions. Ask for them with `before`.")


class SegmentStats(BaseModel):
    value: str | None = Field(description="Null for decisions whose context lacks the field.")
    arms: list[SettledArm]
    comparisons: list[Comparison]


class Breakdown(BaseModel):
    experiment: str
    run: int
    by: str
    since: datetime | None
    complete: bool = Field(description="Whether the segments add up to every settled decision.")
    segments: list[SegmentStats]


@router.get("/experiments/{key}/stats", openapi_extra=allow("analyst"))
async def read_stats(key: Key, engine: TheEngine, run: RunNumber = None) -> Stats:
    """N and Q as they are now, and the verdict on the decisions whose windows have closed."""
    report = await engine.reports.stats(key, run)
    state, analysis = report.state, report.analysis
    return Stats(
        experiment=key,
        status=state.run.status,
        run=state.run.number,
        epsilon=state.agent.epsilon(),
        arms=[ArmStats(**arm._asdict()) for arm in report.arms],
        comparisons=analysis.comparisons,
        verdict=analysis.verdict,
        warnings=[StatsWarning(code=each.code, message=each.message) for each in analysis.warnings],
        secondary_goals=[
            GoalStats(
                goal=goal,
                since=_moment(report.goals_since[goal]),
                arms=_settled_arms(state.run, sums),
                comparisons=analysis.goals[goal],
            )
            for goal, sums in report.goals.items()
        ],
        late_rewards=state.late,
        refused_rewards=state.refused,
    )


@router.get("/experiments/{key}/timeseries", openapi_extra=allow("analyst"))
async def read_timeseries(
    key: Key,
    engine: TheEngine,
    interval: Interval = "hour",
    timezone: Annotated[str, Query(max_length=64, description="An IANA name.")] = "UTC",
    before: Annotated[AwareDatetime | None, Query(description="Only intervals that start earlier.")] = None,
    run: RunNumber = None,
) -> TimeSeries:
    """Each arm's decisions over time, pending ones included, with what they have earned."""
    limit = None if before is None else round(before.timestamp() * SECOND)
    series = await engine.reports.timeseries(key, interval, timezone, run, limit)
    columns = (table.T.tolist() for table in (series.decisions, series.n, series.rewards))
    return TimeSeries(
        experiment=key,
        run=series.run.number,
        interval=interval,
        timezone=timezone,
        starts=series.starts,
        arms=[
            ArmSeries(key=arm, decisions=decisions, n=n, reward=reward)
            for arm, decisions, n, reward in zip(series.run.arm_keys, *columns, strict=True)
        ],
        truncated=series.truncated,
    )


@router.get("/experiments/{key}/segments", openapi_extra=allow("analyst"))
async def read_segments(
    key: Key,
    engine: TheEngine,
    by: Annotated[str, Query(description="A context field that the experiment lists in `segments`.")],
    run: RunNumber = None,
) -> Breakdown:
    """The settled decisions by the value of a context field."""
    found = await engine.reports.segments(key, by, run)
    design, segments = design_of(found.run), []
    for value, sums in found.segments:
        compared = comparisons(compare(sums), design)
        segments.append(SegmentStats(value=value, arms=_settled_arms(found.run, sums), comparisons=compared))
        # With many arms each segment takes milliseconds, which serving must not wait for all at once.
        await asyncio.sleep(0)
    return Breakdown(
        experiment=key,
        run=found.run.number,
        by=by,
        since=_moment(found.since),
        complete=found.complete,
        segments=segments,
    )


@router.get(
    "/experiments/{key}/export",
    openapi_extra=allow("analyst"),
    response_class=StreamingResponse,
    responses={200: {"content": {media_type: {} for media_type in MEDIA_TYPES.values()}}},
)
async def export(
    key: Key,
    engine: TheEngine,
    kind: Annotated[Format, Query(alias="format")] = "csv",
    run: RunNumber = None,
) -> StreamingResponse:
    """One row for each counted decision, oldest first."""
    media_type, file_name, chunks = await engine.reports.export(key, kind, run)
    disposition = f'attachment; filename="{file_name}"'
    return StreamingResponse(chunks, media_type=media_type, headers={"content-disposition": disposition})


def _settled_arms(run: Run, sums: OverlapSums) -> list[SettledArm]:
    totals = sums.totals
    columns = (totals.decisions.tolist(), totals.observed.tolist(), totals.total.tolist())
    return [
        SettledArm(key=key, settled=int(settled), n=int(n), q=total / n if n else None)
        for key, settled, n, total in zip(run.arm_keys, *columns, strict=True)
    ]


def _moment(time: int | None) -> datetime | None:
    return None if time is None else as_datetime(time)
