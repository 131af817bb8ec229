"""An export's columns as CSV, JSON Lines or Parquet."""

import io
import re
from collections.abc import Callable, Sequence
from json.encoder import encode_basestring
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from twodoors.errors import InvalidError

Format = Literal["csv", "jsonl", "parquet"]
MEDIA_TYPES = {
    "csv": "text/csv",
    "jsonl": "application/x-ndjson",
    "parquet": "application/vnd.apache.parquet",
}
# Text that already has apostrophes before a formula gets one more, so that the guard can be undone.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@])")
# A spreadsheet that expects semicolons ignores these quotes, and starts a cell at each one and at each line.
_INNER_FORMULA = re.compile(r'[;\r\n](?=[ \t"]*[=+\-@])')
_ROW_GROUP_BYTES = 4_000_000


class Columns(NamedTuple):
    """Times are microseconds, and the last three columns are JSON objects as text."""

    decision_id: list[str]
    unit_id: list[str | None]
    arm: list[str]
    probability: list[float]
    reward: list[float | None]
    decided_at: list[int]
    counted_at: list[int]
    settled: list[bool]
    slot: list[int]
    context: list[str]
    probabilities: list[str]
    goals: list[str]


class Encoder(Protocol):
    def head(self) -> bytes:
        return b""

    def page(self, columns: Columns) -> bytes: ...

    def tail(self) -> bytes:
        return b""


class _Csv(Encoder):
    _LINE = ",".join(["%s"] * len(Columns._fields)) + "\r\n"

    def head(self) -> bytes:
        return f"{','.join(Columns._fields)}\r\n".encode()

    def page(self, columns: Columns) -> bytes:
        cells = _spelled(columns)
        cells["unit_id"], cells["arm"] = _inert(columns.unit_id), _inert(columns.arm)
        for name in ("context", "probabilities", "goals"):
            cells[name] = [text.replace(";", r"\u003b") for text in cells[name]]
        # The csv module would look at each character, which takes as long as the rest of the export.
        for name in ("unit_id", "arm", "context", "probabilities", "goals"):
            cells[name] = [
                "" if text is None else '"' + text.replace('"', '""') + '"' for text in cells[name]
            ]
        cells["reward"] = ["" if reward is None else reward for reward in columns.reward]
        return _lines(self._LINE, cells)


class _JsonLines(Encoder):
    _LINE = "{" + ",".join(f'"{name}":%s' for name in Columns._fields) + "}\n"

    def page(self, columns: Columns) -> bytes:
        cells = _spelled(columns)
        for name in ("decision_id", "unit_id", "arm", "decided_at", "counted_at"):
            cells[name] = ["null" if text is None else encode_basestring(text) for text in cells[name]]
        cells["reward"] = ["null" if reward is None else reward for reward in columns.reward]
        return _lines(self._LINE, cells)


class _Parquet(Encoder):
    def __init__(self) -> None:
        try:
            import pyarrow as arrow
            import pyarrow.parquet as parquet
        except ImportError:
            raise InvalidError(
                "parquet_not_installed",
                "This server cannot write Parquet. Run `pip install pyarrow` there, "
                "or ask for format=csv or format=jsonl.",
            ) from None
        text, real, moment = arrow.string(), arrow.float64(), arrow.timestamp("us", "UTC")
        kinds = (text, text, text, real, real, moment, moment, arrow.bool_(), arrow.int32(), text, text, text)
        self._arrow = arrow
        self._schema = arrow.schema(zip(Columns._fields, kinds, strict=True))
        self._written = _Outbox()
        self._writer = parquet.ParquetWriter(self._written, self._schema)
        self._batches: list[Any] = []

    def page(self, columns: Columns) -> bytes:
        self._batches.append(self._arrow.record_batch(list(columns), schema=self._schema))
        if sum(batch.nbytes for batch in self._batches) >= _ROW_GROUP_BYTES:
            self._write_row_group()
        return self._written.take()

    def tail(self) -> bytes:
        self._write_row_group()
        self._writer.close()
        return self._written.take()

    def _write_row_group(self) -> None:
        self._writer.write_table(self._arrow.Table.from_batches(self._batches, self._schema))
        self._batches.clear()


class _Outbox(io.BytesIO):
    def take(self) -> bytes:
        written = self.getvalue()
        self.seek(0)
        self.truncate()
        return written


ENCODERS: dict[Format, Callable[[], Encoder]] = {"csv": _Csv, "jsonl": _JsonLines, "parquet": _Parquet}


def _spelled(columns: Columns) -> dict[str, Sequence[Any]]:
    """The columns, with times and booleans as both text formats write them."""
    decided_at = _iso(columns.decided_at)
    return columns._asdict() | {
        "decided_at": decided_at,
        "counted_at": decided_at if columns.counted_at == columns.decided_at else _iso(columns.counted_at),
        "settled": ["true" if settled else "false" for settled in columns.settled],
    }


def _lines(template: str, cells: dict[str, Sequence[Any]]) -> bytes:
    return "".join(map(template.__mod__, zip(*cells.values(), strict=True))).encode()


def _iso(times: list[int]) -> list[str]:
    return list(np.datetime_as_string(np.array(times, "datetime64[us]"), timezone="UTC").tolist())


def _inert(texts: Sequence[str | None]) -> list[str | None]:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    inert = {
        text: ("'" if _FORMULA.match(text) else "") + _INNER_FORMULA.sub(lambda found: f"{found[0]}'", text)
        for text in set(texts)
        if text
    }
    return [text and inert[text] for text in texts]
