"""Every way to read a number or a date as someone typed it. The table that holds it chooses among them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache

_TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "y", "wahr", "vrai", "verdadero"), 1.0),
    **dict.fromkeys(("false", "f", "no", "n", "falsch", "faux", "falso"), 0.0),
}
_PLAIN = re.compile(r"-?(?:\d+|0\.\d+|\d+\.(?:\d\d?|\d{4,}))")
_SIGNS = str.maketrans({"−": "-", "’": " ", "'": " ", "\xa0": " ", "\u202f": " "} | dict.fromkeys("$€£¥"))
_NUMBERS = {
    mark: re.compile(
        rf"([+-]?) ?(\d*|[1-9]\d{{0,2}}(?:[ {group}]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})"
        rf"(?:[{mark}](\d*))?(?:e([+-]?\d{{1,3}}))? ?(%?)"
    )
    for mark, group in (".,", ",.")
}

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CLOCK = re.compile(
    r"t?(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*(am|pm)?\s*(?:z|utc|gmt)?\s*(?:([+-])(\d\d):?(\d\d)?)?$"
)
_SPREADSHEET_1970 = 25569


@lru_cache(maxsize=4096)
def numbers(text: str) -> dict[str, float]:
    """The values that the text can have, by the decimal mark that gives each. "" is for either mark."""
    if _PLAIN.fullmatch(text):
        return {"." if "." in text else "": float(text)}
    text = text.translate(_SIGNS).strip().casefold()
    if text in _TRUTHS:
        return {"": _TRUTHS[text]}
    if text.startswith("(") and text.endswith(")"):
        text = f"-{text[1:-1].strip()}"
    readings = {}
    for mark, pattern in _NUMBERS.items():
        match = pattern.fullmatch(text)
        # Scientific notation has no thousands, so 2.539E+03 is never 2,539,000.
        if match and (match[2] or match[3]) and not (match[4] and re.search("[.,]", match[2])):
            whole, power = re.sub(r"\D", "", match[2]), int(match[4] or 0) - 2 * len(match[5])
            readings[mark] = float(f"{match[1]}{whole}.{match[3] or 0}e{power}")
    return {"": readings["."]} if len(readings) == 2 and readings["."] == readings[","] else readings


def decimal_marks(column: Iterable[str]) -> set[str]:
    """The marks that a column's unambiguous numbers use."""
    return {mark for readings in map(numbers, column) if len(readings) == 1 for mark in readings if mark}


def times(text: str) -> dict[bool | None, float]:
    """The moments that the text can mean, by whether the day precedes the month. None is for either order."""
    with suppress(ValueError):
        moment = datetime.fromisoformat(text)
        if not text.replace(".", "").isdigit() or len(text) == 8:
            return {None: (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()}
    if values := numbers(text).values():
        return {None: _seconds(min(values))}
    text = text.casefold()
    clock = _CLOCK.search(text[-40:])
    words = re.findall(r"\d+|[a-z]+", text.removesuffix(clock[0]) if clock else text)
    named = [_MONTHS.index(word[:3]) + 1 for word in words if word[:3] in _MONTHS]
    parts = [int(word) for word in words if word.isdigit() and len(word) <= 4]
    dates: dict[bool | None, tuple[int, ...]] = {}
    if len(named) == 1 and len(parts) == 2:
        year, day = parts if parts[0] > 31 else parts[::-1]
        dates = {None: (year, named[0], day)}
    elif len(parts) == len(words) == 3:
        first, second, third = parts
        dates = {True: (third, second, first), False: (third, first, second)}
        if first > 31:
            dates = {None: (first, second, third)}
    readings = {}
    for order, (year, month, day) in dates.items():
        with suppress(ValueError, OverflowError):
            midnight = datetime(year + 2000 * (year < 100), month, day, tzinfo=UTC)
            readings[order] = (midnight + _since_midnight(clock)).timestamp()
    return readings


def day_orders(column: Iterable[str]) -> set[bool]:
    """The orders of day and month that a column's unambiguous dates use."""
    shown = (readings for readings in map(times, column) if len(readings) == 1)
    return {order for readings in shown for order in readings if order is not None}


def _since_midnight(clock: re.Match[str] | None) -> timedelta:
    if clock is None:
        return timedelta()
    hour, minute, second, half, sign, zone_hours, zone_minutes = clock.groups("")
    hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
    zone = timedelta(hours=int(sign + zone_hours or 0), minutes=int(sign + (zone_minutes or "0")))
    return timedelta(hours=hours, minutes=int(minute), seconds=float(second.replace(",", ".") or 0)) - zone


def _seconds(number: float) -> float:
    """Spreadsheets count days since 1900, and programs seconds or their thousandths since 1970."""
    if number < 1e6:
        return (number - _SPREADSHEET_1970) * 86400
    return next((number / unit for unit in (1, 1e3, 1e6) if number / unit < 1e11), number / 1e9)
