"""Read a CSV or JSON Lines table as people and spreadsheets save it, one row at a time.

    for row in read_table(path, ["arm", "impressions"], optional=["note"]):
        row.text("arm"), row.count("impressions"), row.has("note")

A value is read only when asked for. One that is empty, malformed or ambiguous raises InvalidError.
"""

import csv
import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeAlias

from twodoors import spellings
from twodoors.errors import InvalidError

_Record: TypeAlias = tuple[int, dict[str, Any]]

_SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER = 50
# Rows read ahead, to learn whether this table's 1.234 is a fraction and its 01/02 is in January.
_SAMPLE = 2000
_EMPTY = frozenset({"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "\\N", "-"})


@dataclass(slots=True)
class _Table:
    source: str
    sample: list[dict[str, Any]]
    point_by_default: bool
    _marks: dict[str, set[str]] = field(default_factory=dict)
    _padded: dict[str, bool] = field(default_factory=dict)
    _orders: dict[str, set[bool]] = field(default_factory=dict)

    def texts(self, name: str) -> list[str]:
        return [cell.strip() for cells in self.sample if isinstance(cell := cells.get(name), str)]

    def decimal_mark(self, name: str, text: str) -> str | None:
        """What the column, or failing that the table, shows its decimal mark to be."""
        if name not in self._marks:
            shown = {column: spellings.decimal_marks(self.texts(column)) for column in self.sample[0]}
            self._marks[name] = shown.get(name) or set().union(*shown.values())
        marks = self._marks[name]
        if not marks and self.point_by_default and "." in text:
            return "."
        return next(iter(marks)) if len(marks) == 1 else None

    def groups_thousands(self, name: str, text: str) -> bool:
        """Whether a count's mark must be for thousands. Only 12.000 among its like may be a padded 12."""
        if name not in self._padded:
            self._padded[name] = all(re.search(r"[.,]000$", cell) for cell in self.texts(name) if cell)
        return not (self._padded[name] and text.endswith("000")) or (self.point_by_default and "," in text)

    def day_first(self, name: str) -> bool | None:
        if name not in self._orders:
            self._orders[name] = spellings.day_orders(self.texts(name))
        orders = self._orders[name]
        return next(iter(orders)) if len(orders) == 1 else None


@dataclass(slots=True)
class Row:
    """One row's cells, under the names that the caller asked for."""

    line: int
    cells: dict[str, Any]
    _table: _Table

    def has(self, name: str) -> bool:
        """Whether the cell holds a value: it is not absent, blank or a mark such as N/A."""
        cell = self.cells.get(name)
        return cell.strip() not in _EMPTY if isinstance(cell, str) else cell is not None

    def text(self, name: str) -> str:
        cell = self.cells.get(name)
        text = cell.strip() if isinstance(cell, str) else "" if cell is None else json.dumps(cell)
        if not text:
            raise self.error(name, "Fill it in, or remove the row.")
        return text

    def number(self, name: str, *, whole: bool = False) -> float:
        """A finite number. 5% is 0.05, and TRUE is 1."""
        text = self.text(name)
        readings = spellings.numbers(text)
        if len(readings) == 2:
            if whole and self._table.groups_thousands(name, text):
                return max(readings.values(), key=abs)
            mark = self._table.decimal_mark(name, text)
            if mark is None:
                low, high = sorted(readings.values(), key=abs)
                raise self.error(name, f"That may be {low:g} or {high:g}. Write {low:.4f} or {high:.0f}.")
            return readings[mark]
        for value in readings.values():
            if math.isfinite(value):
                return value
        raise self.error(name, "Write a number, such as 12.5.")

    def count(self, name: str) -> int:
        """A whole number, 0 or more."""
        value = self.number(name, whole=True)
        if value < 0 or not value.is_integer():
            raise self.error(name, "Write a whole number, 0 or more.")
        return int(value)

    def flag(self, name: str) -> bool:
        readings = list(spellings.numbers(self.text(name)).values())
        if readings not in ([0], [1]):
            raise self.error(name, "Write TRUE or FALSE.")
        return bool(readings[0])

    def time(self, name: str) -> float:
        """Seconds since 1970. A time without a zone is UTC."""
        readings = spellings.times(self.text(name))
        if not readings:
            raise self.error(name, "Write a date, such as 2026-03-31 14:05:00.")
        if len(set(readings.values())) == 1:
            return next(iter(readings.values()))
        day_first = self._table.day_first(name)
        if day_first is None:
            raise self.error(name, "Either the day or the month may come first. Write dates as 2026-03-31.")
        return readings[day_first]

    def mapping(self, name: str) -> dict[str, Any]:
        """A JSON object, which a CSV cell holds as text."""
        cell = self.cells.get(name)
        found = _json_object(cell) if isinstance(cell, str) else cell
        if not isinstance(found, dict):
            raise self.error(name, 'Write a JSON object, such as {"key": 1}.')
        return found

    def error(self, name: str, remedy: str) -> InvalidError:
        """A refusal that names the line, the column and its value."""
        cell = self.cells.get(name)
        value = "empty" if cell is None or cell == "" else json.dumps(cell, ensure_ascii=False)[:80]
        return _refusal(self._table.source, self.line, f"{name} is {value}. {remedy}")


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> Iterator[Row]:
    """The rows of a UTF-8 file. Names match whatever their letter case, spaces and punctuation."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield from read_lines(file, path.name, required, optional)
    except UnicodeDecodeError:
        raise InvalidError("bad_table", f'{path.name} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except OSError as error:
        raise InvalidError("bad_table", f"Cannot read {path}: {error.strerror}. Check the path.") from None


def read_lines(
    lines: Iterable[str], source: str, required: Sequence[str], optional: Sequence[str] = ()
) -> Iterator[Row]:
    """Like `read_table`, for text from anywhere. `source` names it in messages."""
    rest = iter(lines)
    top = list(islice(rest, _LINES_ABOVE_HEADER))
    first = next((line.lstrip() for line in top if line.strip()), "")
    if not first:
        raise InvalidError("empty_table", f"{source} has no rows. It needs the columns {_list(required)}.")
    if first.startswith("{"):
        separator, records = ",", _json_records(chain(top, rest), source, required, optional)
    else:
        above, separator, header = _find_header(top, source, required)
        places = _match(header, [*required, *optional], source, above + 1)
        records = _csv_records(chain(top[above + 1 :], rest), source, above + 1, separator, header, places)
    sample = list(islice(records, _SAMPLE))
    table = _Table(source, [cells for _, cells in sample], point_by_default=separator == ",")
    for line, cells in chain(sample, records):
        yield Row(line, cells, table)


def _find_header(top: Sequence[str], source: str, required: Sequence[str]) -> tuple[int, str, list[str]]:
    candidates = [
        (above, separator, next(csv.reader([line[:100_000].strip("\r\n")], delimiter=separator), []))
        for above, line in enumerate(top)
        for separator in _SEPARATORS
    ]
    wanted = {_fold(name) for name in required}

    def fit(candidate: tuple[int, str, list[str]]) -> tuple[int, int]:
        names = set(map(_fold, candidate[2]))
        return len(wanted & names), sum(bool(cell.strip()) for cell in candidate[2])

    best = max(candidates, key=fit)
    _require(best[2], required, source, best[0] + 1)
    return best


def _csv_records(
    lines: Iterable[str], source: str, offset: int, separator: str, header: list[str], places: dict[str, int]
) -> Iterator[_Record]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    width, line = len(header), offset + 1
    try:
        for cells in reader:
            if len(cells) > width and "".join(cells[width:]).strip():
                problem = f"it has {len(cells)} cells, but the header has {width}."
                raise _refusal(source, line, f"{problem} Put quotes round a value that holds {separator!r}.")
            if cells != header and "".join(cells).strip():
                cells += [""] * (width - len(cells))
                yield line, {name: cells[place] for name, place in places.items()}
            line = offset + reader.line_num + 1
    except csv.Error as error:
        raise _refusal(source, line, f"this is not CSV ({error}). Check its quotes.") from None


def _json_records(
    lines: Iterable[str], source: str, required: Sequence[str], optional: Sequence[str]
) -> Iterator[_Record]:
    keys: list[str] | None = None
    for line, text in enumerate(lines, 1):
        if not text.strip():
            continue
        record = _json_object(text)
        if not isinstance(record, dict):
            raise _refusal(source, line, "this is not a JSON object. Write one whole object on each line.")
        if list(record) != keys:
            if keys is None:
                _require(list(record), required, source, line)
            keys = list(record)
            places = _match(keys, [*required, *optional], source, line)
        values = list(record.values())
        yield line, {name: values[place] for name, place in places.items()}


def _json_object(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _require(header: Sequence[str], required: Sequence[str], source: str, line: int) -> None:
    present = set(map(_fold, header))
    if missing := [name for name in required if _fold(name) not in present]:
        found = _list([name.strip()[:40] for name in header if name.strip()][:12])
        raise InvalidError(
            "missing_column",
            f"{source} has no column {_list(missing)}. Line {line} has {found}. Check the header's names.",
        )


def _match(header: Sequence[str], names: Sequence[str], source: str, line: int) -> dict[str, int]:
    folded = [_fold(name) for name in header]
    places = {}
    for name in names:
        key = _fold(name)
        found = [place for place, other in enumerate(folded) if other == key]
        if len(found) > 1:
            raise _refusal(source, line, f'{len(found)} columns are named "{name}". Rename all but one.')
        if found:
            places[name] = found[0]
    return places


def _fold(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()


def _list(names: Sequence[str]) -> str:
    return ", ".join(json.dumps(name, ensure_ascii=False) for name in names)


def _refusal(source: str, line: int, problem: str) -> InvalidError:
    return InvalidError("bad_table", f"{source}, line {line}: {problem}")
