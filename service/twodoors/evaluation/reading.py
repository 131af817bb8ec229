"""Turn a table's rows into a log."""

import math
import re
import zlib
from array import array
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np

from twodoors.errors import InvalidError
from twodoors.evaluation.log import Log, Vectors
from twodoors.evaluation.slates import join_slates
from twodoors.policies import Context
from twodoors.tabular import Row, read_table

MAX_ARMS = 1000
MAX_REWARD = 1e12
MIN_CHANCE = 1e-12

_GUARDED = re.compile(r"'+\s*[=+\-@]")
_EXPORT_COLUMNS = {
    "arm": "arm",
    "reward": "reward",
    "probability": "probability",
    "probabilities": "probabilities",
    "time": "decided_at",
    "settled": "settled",
    "slot": "slot",
    "unit": "unit_id",
    "context": "context",
}


@dataclass(frozen=True, slots=True)
class Layout:
    """How to read a log. The defaults fit the service's export."""

    # The columns that the user named, by role. Those must exist. "" switches a role off.
    columns: Mapping[str, str] = field(default_factory=dict)
    # The kind of each context field that a target reads.
    features: Mapping[str, str] = field(default_factory=dict)
    missing: Literal["zero", "ignore"] | None = None
    assume_uniform: bool = False

    def names(self) -> dict[str, str]:
        return _EXPORT_COLUMNS | dict(self.columns)

    def required(self) -> list[str]:
        names = self.names()
        return list(dict.fromkeys([names["arm"], names["reward"], *filter(None, self.columns.values())]))

    def optional(self) -> list[str]:
        return [*filter(None, self.names().values()), *self.features]


def read_file(path: Path, layout: Layout) -> Log:
    return read_rows(read_table(path, layout.required(), layout.optional()), layout)


def read_rows(rows: Iterable[Row], layout: Layout) -> Log:
    """The settled rows, in time order."""
    reader = _Reader(layout)
    for row in rows:
        reader.add(row)
    return reader.finish()


class _Reader:
    def __init__(self, layout: Layout) -> None:
        self.layout, self.names = layout, layout.names()
        self.keys: dict[str, int] = {}
        self.folded: dict[str, str] = {}
        self.unsettled = 0
        self.arms, self.slots, self.visitors = array("q"), array("q"), array("q")
        self.rewards, self.chances, self.times = array("d"), array("d"), array("d")
        self.sizes, self.vector_arms, self.vector_chances = array("q"), array("q"), array("d")
        self.contexts: list[Context] = []
        self.features_seen: set[str] = set()

    def add(self, row: Row) -> None:
        names = self.names
        if names["settled"] in row.cells and not row.flag(names["settled"]):
            self.unsettled += 1
            return
        key = self._key(row)
        self.arms.append(self._number_arm(key, row, names["arm"]))
        self.rewards.append(self._reward(row))
        self.chances.append(self._chance(row, key))
        self.slots.append(self._slot(row))
        if names["time"] in row.cells:
            self.times.append(row.time(names["time"]))
        unit = row.text(names["unit"]) if row.has(names["unit"]) else None
        self.visitors.append(zlib.crc32(unit.encode(errors="replace")) if unit else -row.line)
        if self.layout.features:
            self.contexts.append(self._context(row))

    def finish(self) -> Log:
        count = len(self.arms)
        if not count:
            cause = f"All {self.unsettled:,} rows still await rewards" if self.unsettled else "It has no rows"
            raise InvalidError(
                "empty_log", f"The log cannot answer. {cause}. Try once decisions have settled."
            )
        if unseen := sorted(self.layout.features.keys() - self.features_seen):
            remedy = "Give it a column of that name, or a field in the context."
            raise InvalidError(
                "missing_feature", f'No row of the log has the feature "{unseen[0]}". {remedy}'
            )
        # Arms are numbered by key, so that the order in which a file first names them changes nothing.
        keys = sorted(self.keys)
        ranks = np.argsort([self.keys[key] for key in keys])
        vectors = None
        if len(self.sizes) == count:
            sizes, arms = np.asarray(self.sizes), ranks[np.asarray(self.vector_arms)]
            vectors = Vectors(sizes.cumsum() - sizes, sizes, arms, np.asarray(self.vector_chances))
        slots = np.asarray(self.slots)
        log = Log(
            keys,
            ranks[np.asarray(self.arms)],
            np.asarray(self.rewards),
            np.asarray(self.chances),
            slots,
            np.asarray(self.visitors),
            vectors,
            self.contexts or None,
            {"unsettled": self.unsettled},
        )
        if len(self.times) == count:
            log = log.take(np.lexsort((slots, np.asarray(self.times))))
        log = _evenly_split(log) if self.layout.assume_uniform else join_slates(log)
        if not len(log):
            raise InvalidError(
                "empty_log", "No row of the log is in slot 1. Include each slate's first slots."
            )
        return log

    def _key(self, row: Row) -> str:
        """The CSV export guards an arm such as -10% with an apostrophe, except in the chances."""
        key, chances = row.text(self.names["arm"]), self.names["probabilities"]
        if not key.startswith("'"):
            return key
        if row.has(chances):
            return key[1:] if key not in (named := row.mapping(chances)) and key[1:] in named else key
        return key[1:] if _GUARDED.match(key) else key

    def _number_arm(self, key: str, row: Row, column: str) -> int:
        if key in self.keys:
            return self.keys[key]
        if len(self.keys) == MAX_ARMS:
            raise row.error(column, f"That makes more than {MAX_ARMS:,} arms. Check --arm, or split the log.")
        twin = self.folded.setdefault(key.casefold(), key)
        # Logged chances name the arms exactly. Without them, this is more likely one arm typed twice.
        if twin != key and self.names["probabilities"] not in row.cells:
            raise row.error(column, f'Earlier rows have "{twin}". Spell each arm one way, unlike the others.')
        return self.keys.setdefault(key, len(self.keys))

    def _reward(self, row: Row) -> float:
        name = self.names["reward"]
        if row.has(name):
            reward = row.number(name)
            if abs(reward) > MAX_REWARD:
                raise row.error(name, f"A reward is at most {MAX_REWARD:g} in size. Use a larger unit.")
            return reward
        # The export leaves a reward empty only where silence is ignored. Other logs do it for either reason.
        exported = self.names["settled"] in row.cells
        if self.layout.missing is None and not exported:
            raise row.error(name, "Add --missing zero if that means 0, or --missing ignore if it is unknown.")
        return 0.0 if self.layout.missing == "zero" else math.nan

    def _chance(self, row: Row, key: str) -> float:
        name = self.names["probability"]
        chance = self._vector(row, key) if row.has(self.names["probabilities"]) else math.nan
        if row.has(name):
            stated = row.number(name)
            if not MIN_CHANCE <= stated <= 1:
                raise row.error(name, "Give the chance that the served arm had, above 0 and at most 1.")
            return stated if math.isnan(chance) else chance
        return chance

    def _vector(self, row: Row, key: str) -> float:
        name = self.names["probabilities"]
        vector = row.mapping(name)
        if not all(type(chance) in (int, float) and 0 <= chance <= 1 for chance in vector.values()):
            raise row.error(name, "Give each arm a chance from 0 to 1.")
        if abs(sum(vector.values()) - 1) > 0.02 or vector.get(key, 0) < MIN_CHANCE:
            raise row.error(name, f'The chances must add up to 1, and include one for "{key}".')
        offered = {self._number_arm(arm, row, name): p for arm, p in vector.items() if p >= MIN_CHANCE}
        self.sizes.append(len(offered))
        self.vector_arms.extend(offered)
        self.vector_chances.extend(offered.values())
        return float(vector[key])

    def _slot(self, row: Row) -> int:
        name = self.names["slot"]
        slot = row.count(name) if row.has(name) else 1
        if not 1 <= slot <= MAX_ARMS:
            raise row.error(name, f"Number the slots from 1, up to {MAX_ARMS:,}.")
        return slot - 1

    def _context(self, row: Row) -> Context:
        stored = row.mapping(self.names["context"]) if row.has(self.names["context"]) else {}
        context = {}
        for name, kind in self.layout.features.items():
            if stored.get(name) is not None:
                context[name] = stored[name]
            elif row.has(name):
                context[name] = row.number(name) if kind == "numeric" else row.text(name)
        self.features_seen.update(context)
        return context


def _evenly_split(log: Log) -> Log:
    if not np.isnan(log.chances).all():
        raise InvalidError("not_uniform", "The log has probabilities of its own. Leave out --assume-uniform.")
    counts, even = np.bincount(log.arms), len(log) / len(log.keys)
    if np.abs(counts - even).max() > 5 * math.sqrt(even):
        raise InvalidError(
            "not_uniform",
            f"The arms have from {counts.min():,} to {counts.max():,} rows each, so they were not drawn "
            "evenly. Leave out --assume-uniform, and give each row its probability.",
        )
    return replace(log, chances=np.full(len(log), 1 / len(log.keys)))
