"""Streaming a run's counted decisions, a page at a time."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple

import numpy as np
from pydantic_core import to_json

from twodoors.domain.decisions import wire_id
from twodoors.domain.runs import PRIMARY, Run
from twodoors.engine.analysis import folding
from twodoors.engine.analysis.export_formats import ENCODERS, MEDIA_TYPES, Columns, Encoder, Format
from twodoors.engine.analysis.folding import REWARD, Tally
from twodoors.engine.catalog import CatalogCache
from twodoors.errors import NotFoundError
from twodoors.policies import FloatArray
from twodoors.store import pages, states, tallies
from twodoors.store.database import Connection
from twodoors.store.pages import Page, Span

_EXTRA = {"secret": bytes, "unit_id": str, "slot": int, "context": str}
_PAGE_CHANCES, _MOST_ROWS = 20_000, 1000
_READ_SECONDS = 30
_GLANCE_SECONDS = 0.001
_BUSY_SHARE = 0.4
_REST_PER_WORK = 5


class Export(NamedTuple):
    media_type: str
    file_name: str
    chunks: AsyncIterator[bytes]


async def begin(catalogs: CatalogCache, connection: Connection, run: Run, kind: Format) -> Export:
    """An export of the decisions counted by now. `settled` marks those that the verdict rests on now."""
    encoder = ENCODERS[kind]()
    clock = (await states.read(connection, [run.id], lock=False))[run.id].clock
    settled = REWARD.cursor(await tallies.cursors(connection, run.id)).position
    goals = await folding.goal_tallies(connection, run)
    chunks = _chunks(catalogs, run, clock, settled, goals, encoder)
    return Export(MEDIA_TYPES[kind], f"{run.spec.key}-run-{run.number}.{kind}", chunks)


async def _chunks(
    catalogs: CatalogCache, run: Run, until: int, settled: int, goals: Sequence[Tally], encoder: Encoder
) -> AsyncIterator[bytes]:
    after, rows = 0, min(_PAGE_CHANCES // len(run.arm_keys), _MOST_ROWS)
    yield encoder.head()
    while after < until:
        # A transaction a page, so that a slow download holds no connection and no old snapshot.
        async with catalogs.read(_READ_SECONDS) as (connection, catalog):
            if run.id not in catalog.runs:
                raise NotFoundError("unknown_experiment", "The experiment was deleted during its export.")
            span = await pages.shortened(connection, Span(run.id, after, until), rows, contexts=True)
            page = await pages.read(connection, run, span, [PRIMARY, *(each.goal for each in goals)], _EXTRA)
        started, after = time.thread_time(), span.until
        chunk = encoder.page(_columns(run, page, settled, goals))
        await _give_way(time.thread_time() - started)
        yield chunk
    yield encoder.tail()


async def _give_way(worked: float) -> None:
    """Rest for longer than the page took if the event loop has other work, and hardly at all if not."""
    started = time.thread_time()
    await asyncio.sleep(_GLANCE_SECONDS)
    if time.thread_time() - started > _BUSY_SHARE * _GLANCE_SECONDS:
        await asyncio.sleep(_REST_PER_WORK * worked)


def _columns(run: Run, page: Page, settled: int, goals: Sequence[Tally]) -> Columns:
    keys, extra = run.arm_keys, page.extra
    chances = [
        to_json({key: chance for key, chance in zip(keys, vector, strict=True) if chance}).decode()
        for vector in page.vectors.tolist()
    ]
    earned = ["{}"] * len(page.ids)
    if goals:
        names = [tally.goal for tally in goals]
        amounts = (np.where(page.counted_at > each.since, page.rewards[each.goal], np.nan) for each in goals)
        earned = [
            to_json(dict(zip(names, row, strict=True))).decode()
            for row in zip(*map(_or_none, amounts), strict=True)
        ]
    return Columns(
        decision_id=[
            wire_id(run.id, made, secret)
            for made, secret in zip(page.ids.tolist(), extra["secret"], strict=True)
        ],
        unit_id=extra["unit_id"],
        arm=[keys[arm] for arm in page.arms.tolist()],
        probability=page.vectors[page.vector, page.arms].tolist(),
        reward=_or_none(page.rewards[PRIMARY]),
        decided_at=page.ids.tolist(),
        counted_at=page.counted_at.tolist(),
        settled=(page.counted_at <= settled).tolist(),
        slot=[slot or 1 for slot in extra["slot"]],
        context=[text or "{}" for text in extra["context"]],
        probabilities=[chances[row] for row in page.vector.tolist()],
        goals=earned,
    )


def _or_none(amounts: FloatArray) -> list[float | None]:
    return [None if amount != amount else amount for amount in amounts.tolist()]
