"""The list of experiments, and each one's results."""

from collections import Counter
from typing import get_args

from fastapi import Response
from fastapi.responses import StreamingResponse

from twodoors.dashboard import arm_table, history, timeline
from twodoors.dashboard.access import page
from twodoors.dashboard.paging import PAGE_SIZE, page_of
from twodoors.dashboard.segment_table import segment_table
from twodoors.dashboard.settings_form import POLICIES
from twodoors.dashboard.visit import Visit
from twodoors.dashboard.zoom import finest_series
from twodoors.domain.runs import Status
from twodoors.engine.analysis.export_formats import Format
from twodoors.errors import InvalidError


@page("GET", "/", "readers")
async def experiments(visit: Visit) -> Response:
    everything = (await visit.engine.catalogs.fresh()).current.values()
    search, status = visit.query.get("q", "").strip().casefold(), visit.query.get("status")
    found = [run for run in everything if search in f"{run.spec.key} {run.spec.description}".casefold()]
    runs = [run for run in found if not status or run.status == status]
    shown = page_of(sorted(runs, key=lambda run: (run.status == "concluded", -run.id)), visit.number("page"))
    reports = await visit.engine.reports.overview([run.spec.key for run in shown.items])
    counts = Counter(run.status for run in found)
    return visit.render(
        "experiments.html",
        any_exist=bool(everything),
        page=shown,
        reports=reports.values(),
        counts={status: counts[status] for status in get_args(Status)},
        policies=POLICIES,
    )


@page("GET", "/dashboard/{key}", "readers")
async def experiment(visit: Visit) -> Response:
    engine, key = visit.engine, visit.experiment
    report = await engine.reports.stats(key, visit.number("run"))
    run = report.run
    arms = page_of(arm_table.listed_arms(report, visit.query.get("q", "").strip()), visit.number("page"))
    table = arm_table.reward_table(report, arms.items)
    changes = await engine.experiments.history(key)
    entries, colours = history.entries(changes, run), timeline.colours_of(report)
    series, seconds = await finest_series(engine.reports, run, visit.zone)
    segments = None
    if fields := run.spec.segments:
        field = visit.query["by"] if visit.query.get("by") in fields else fields[0]
        segments = segment_table(field, await engine.reports.segments(key, field, run.number), table.format)
    return visit.render(
        "experiment.html",
        report=report,
        run=run,
        runs=max(change.run for change in changes),
        page=arms,
        searchable=len(report.arms) > PAGE_SIZE,
        table=table,
        beaten=arm_table.beaten_arms(report),
        goals={goal: arm_table.goal_table(report, goal, arms.items) for goal in report.goals},
        colours=colours,
        timeline=timeline.timeline(
            series, seconds, colours, entries, table.format, visit.zone, engine.database.now()
        ),
        segments=segments,
        history=entries,
        policy=POLICIES[run.spec.policy.type],
    )


@page("GET", "/dashboard/{key}/export", "readers")
async def download(visit: Visit) -> Response:
    kind = next((kind for kind in get_args(Format) if kind == visit.query.get("format", "csv")), None)
    if kind is None:
        raise InvalidError("unknown_format", f"The formats are {', '.join(get_args(Format))}.")
    export = await visit.engine.reports.export(visit.experiment, kind, visit.number("run"))
    headers = {"content-disposition": f'attachment; filename="{export.file_name}"'}
    return StreamingResponse(export.chunks, media_type=export.media_type, headers=headers)
