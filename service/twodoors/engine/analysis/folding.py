"""Folding settled decisions into a run's tallies: its reward, each secondary goal, each segment field."""

import asyncio
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import from_json

from twodoors.domain.runs import PRIMARY, Run
from twodoors.policies import IntArray
from twodoors.stats import OverlapSums
from twodoors.store import pages, tallies
from twodoors.store.database import Connection
from twodoors.store.pages import Page, Span
from twodoors.store.tallies import Cursor, Part

MAX_SEGMENT_VALUES = 50
OTHER = "other"
_RESERVED_PARTS = {OTHER: MAX_SEGMENT_VALUES, None: MAX_SEGMENT_VALUES + 1}
# A page takes a few milliseconds. Its work grows with its table of chances.
_PAGE_CHANCES, _FEWEST_ROWS, _MOST_ROWS = 200_000, 400, 2000


class Tally(NamedTuple):
    name: str
    goal: str = PRIMARY
    field: str | None = None
    since: int = 0
    """Decisions counted up to this time are left out."""

    def cursor(self, stored: Mapping[str, Cursor]) -> Cursor:
        return stored.get(self.name, Cursor(self.since))


REWARD = Tally("reward")


def segment_tally(field: str) -> Tally:
    return Tally(f"segment:{field}", field=field)


async def goal_tallies(connection: Connection, run: Run) -> list[Tally]:
    """A goal leaves out the decisions from before it was declared, whose rewards nobody recorded."""
    declared = await tallies.goals_declared_at(connection, run)
    return [Tally(f"goal:{since}:{goal}", goal, since=since) for goal, since in declared.items()]


async def tallies_of(connection: Connection, run: Run) -> list[Tally]:
    return [REWARD, *await goal_tallies(connection, run), *map(segment_tally, run.spec.segments)]


def page_rows(run: Run) -> int:
    return min(max(_PAGE_CHANCES // len(run.arm_keys), _FEWEST_ROWS), _MOST_ROWS)


class Fold:
    """One tally in memory, taking pages in order."""

    def __init__(self, tally: Tally, cursor: Cursor, parts: dict[int, Part]) -> None:
        self.tally = tally
        self.cursor = cursor
        self.parts = parts
        self.changed: dict[int, Part] = {}
        self._start = cursor.position

    async def add(self, page: Page, contexts: Sequence[Mapping[str, Any]], until: int) -> None:
        first_at = self.cursor.first_at or (int(page.counted_at[0]) if len(page.ids) else None)
        self.cursor = Cursor(until, first_at)
        rewards = page.rewards[self.tally.goal]
        for number, label, rows in self._groups(page, contexts):
            used, vector = np.unique(page.vector[rows], return_inverse=True)
            sums = OverlapSums.fold(page.arms[rows], rewards[rows], page.vectors[used], vector)
            if number in self.parts:
                sums += self.parts[number].sums
            self.parts[number] = self.changed[number] = Part(label, sums)
            await asyncio.sleep(0)

    async def save(self, connection: Connection, run: Run) -> bool:
        """Store the sums, unless another replica has folded any of the same decisions first."""
        won = await tallies.advance(connection, run.id, self.tally.name, self._start, self.cursor)
        if won:
            await tallies.save_parts(connection, run.id, self.tally.name, self.changed)
        return won

    def _groups(
        self, page: Page, contexts: Sequence[Mapping[str, Any]]
    ) -> Iterator[tuple[int, str | None, IntArray]]:
        if (field := self.tally.field) is None:
            if len(page.ids):
                yield 0, None, np.arange(len(page.ids))
            return
        labels = [_label(context.get(field)) for context in contexts]
        numbers = {part.label: number for number, part in self.parts.items()} | _RESERVED_PARTS
        for label in dict.fromkeys(labels):
            if (named := len(numbers) - len(_RESERVED_PARTS)) < MAX_SEGMENT_VALUES:
                numbers.setdefault(label, named)
        part_of = np.array([numbers.get(label, MAX_SEGMENT_VALUES) for label in labels])
        for label, number in numbers.items():
            if len(rows := np.flatnonzero(part_of == number)):
                yield number, label, rows


async def fold_page(connection: Connection, run: Run, folds: Sequence[Fold], until: int) -> int:
    """Take tallies that stand at one position a page further towards `until`, and give their new position."""
    segmented = any(fold.tally.field is not None for fold in folds)
    span = Span(run.id, folds[0].cursor.position, until)
    span = await pages.shortened(connection, span, page_rows(run), contexts=segmented)
    goals = {fold.tally.goal for fold in folds}
    page = await pages.read(connection, run, span, goals, {"context": str} if segmented else None)
    contexts = from_json(f"[{','.join(text or '{}' for text in page.extra.get('context', ()))}]")
    for fold in folds:
        await fold.add(page, contexts, span.until)
    return span.until


def _label(value: object) -> str | None:
    """3, 3.0 and "3" are one segment."""
    if value is None or isinstance(value, str):
        return value
    return json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value)
