"""Turn contexts into rows of numbers: a 1, the scaled numeric features, and a column for each category."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import Literal, TypeAlias

import numpy as np

from twodoors.policies.scales import Scales
from twodoors.stats.arrays import FloatArray, IntArray

Context: TypeAlias = Mapping[str, str | int | float | bool | None]
Kind: TypeAlias = Literal["numeric", "categorical"]

MAX_COLUMNS = 128
MAX_CELLS = 200_000
"""Arms times the square of the columns. It bounds the sums that are stored, and the time of a fit."""
MAX_CATEGORIES, MIN_CATEGORIES = 50, 4
_LARGEST = 1e100


def is_number(value: object) -> bool:
    return type(value) is float or type(value) is int


def is_category(value: object) -> bool:
    return isinstance(value, str | int) or (isinstance(value, float) and value.is_integer())


def column_limit(arms: int) -> int:
    return min(MAX_COLUMNS, math.isqrt(MAX_CELLS // arms))


@lru_cache(maxsize=8192, typed=True)
def _digest(value: str | float) -> int:
    """Categories are stored by digest, so that the model holds nobody's text. 42 is the same as "42"."""
    text = value if isinstance(value, str) else str(value).lower() if type(value) is bool else str(int(value))
    return int.from_bytes(blake2b(text.encode(errors="replace"), digest_size=6).digest())


class Columns:
    """What each column means, and since when.

    A decision counted before a column's time has a 0 there. So its reward, however late, meets the same row
    that the decision did. Whatever cannot be read is missing: the context may predate these features.
    """

    def __init__(self, features: Mapping[str, Kind], arms: int) -> None:
        self._numeric = sorted(name for name, kind in features.items() if kind == "numeric")
        self._categorical = sorted(features.keys() - set(self._numeric))
        self.first_category = 1 + len(self._numeric)
        room = (column_limit(arms) - self.first_category) // max(len(self._categorical), 1)
        self._room = min(room, MAX_CATEGORIES)
        self._scales = Scales(len(self._numeric))
        self._known: list[dict[int, int]] = [{} for _ in self._categorical]
        # For each column: its feature, its category's digest, and its time.
        self._table = np.zeros((self.first_category, 3), "<f8")
        self._table[:, 0] = np.arange(self.first_category)

    def __len__(self) -> int:
        return len(self._table)

    @property
    def features(self) -> IntArray:
        """Each column's feature, numbered from 1. The constant is 0."""
        return self._table[:, 0].astype(np.intp)

    def times(self) -> list[float]:
        times: list[float] = self._table[:, 2].tolist()
        return times

    def rows(self, contexts: Sequence[Context], times: FloatArray | None = None) -> FloatArray:
        """A row for each context, as it was at its time, or else as it is now."""
        rows = np.zeros((len(contexts), len(self)))
        if self._numeric:
            rows[:, 1 : self.first_category] = self._scales.apply(self._numbers(contexts))
        if self._categorical:
            columns = [
                [known.get(digest, 0) for digest in self._digests(name, contexts)]
                for name, known in zip(self._categorical, self._known, strict=True)
            ]
            rows[np.arange(len(contexts)), columns] = 1
        rows[:, 0] = 1
        if times is not None:
            rows *= times[:, None] >= self._table[:, 2]
        return rows

    def meet(self, contexts: Sequence[Context], time: float) -> list[int]:
        """Give new categories their columns, and name the numeric columns that start afresh."""
        for number, (name, known) in enumerate(zip(self._categorical, self._known, strict=True)):
            for digest in dict.fromkeys(self._digests(name, contexts) if len(known) < self._room else ()):
                if digest >= 0 and digest not in known and len(known) < self._room:
                    known[digest] = len(self)
                    self._table = np.vstack([self._table, [self.first_category + number, digest, time]])
        rescaled = [1 + at for at in self._scales.meet(self._numbers(contexts))] if self._numeric else []
        for column in rescaled:
            self._table[column, 2] = time
        return rescaled

    def dump(self) -> bytes:
        return self._scales.table.tobytes() + self._table.tobytes()

    def load(self, data: bytes) -> IntArray:
        """Restore a dump, and name the columns of it that are kept. More arms leave room for fewer."""
        scales = self._scales.table
        values = np.frombuffer(data, "<f8")
        scales[:] = values[: scales.size].reshape(scales.shape)
        table = values[scales.size :].reshape(-1, 3)
        kept = list(range(self.first_category))
        self._known = [{} for _ in self._categorical]
        for column, (feature, digest, _) in enumerate(table[len(kept) :].tolist(), len(kept)):
            known = self._known[int(feature) - self.first_category]
            if len(known) < self._room:
                known[int(digest)] = len(kept)
                kept.append(column)
        self._table = table[kept]
        return np.array(kept)

    def _numbers(self, contexts: Sequence[Context]) -> FloatArray:
        values = [
            value if (type(value) is float or type(value) is int) and -_LARGEST <= value <= _LARGEST else None
            for context in contexts
            for value in map(context.get, self._numeric)
        ]
        return np.array(values, float).reshape(len(contexts), len(self._numeric))

    @staticmethod
    def _digests(name: str, contexts: Sequence[Context]) -> list[int]:
        values = [context.get(name) for context in contexts]
        return [_digest(value) if type(value) is str or is_category(value) else -1 for value in values]
