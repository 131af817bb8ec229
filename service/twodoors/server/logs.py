"""The log: a JSON object a line, or plain lines on a terminal.

An exception's message may quote a unit id, a key or a row, so only its type, codes and place are written.
"""

import json
import logging
import os
import sys
import traceback
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import PurePath
from typing import Any

from twodoors.errors import TwodoorsError

_QUIET_SECONDS = 10
_MAX_KINDS = 1000
_MAX_CAUSES = 5
_EXTRAS = ("route", "repeats")


def log_config(level: str) -> dict[str, Any]:
    """For `logging.config.dictConfig`, which each worker calls for itself."""
    terminal = sys.stderr.isatty()
    threshold = logging.getLevelNamesMapping()[level.upper()]
    quiet = max(threshold, logging.WARNING)
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"lines": {"()": Lines, "plain": terminal}},
        "filters": {"repeats": {"()": Repeats}},
        "handlers": {
            "stderr": {"class": "logging.StreamHandler", "formatter": "lines", "filters": ["repeats"]}
        },
        # Other libraries' debug lines hold statements and their values.
        "root": {"level": quiet, "handlers": ["stderr"]},
        "loggers": {
            "twodoors": {"level": threshold},
            "uvicorn.error": {"level": quiet if terminal else max(threshold, logging.INFO)},
        },
    }


class Repeats(logging.Filter):
    """Lets each kind of line through once in ten seconds, with the number that it held back."""

    def __init__(self) -> None:
        super().__init__()
        self._kinds: dict[object, tuple[float, int]] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        kind = (record.name, str(record.msg).partition("\n")[0], record.exc_info and record.exc_info[0])
        written_at, held = self._kinds.get(kind, (0, 0))
        if 0 <= record.created - written_at < _QUIET_SECONDS:
            self._kinds[kind] = (written_at, held + 1)
            return False
        if len(self._kinds) >= _MAX_KINDS:
            self._kinds.clear()
        self._kinds[kind] = (record.created, 0)
        if held:
            record.repeats = held
        return True


class Lines(logging.Formatter):
    def __init__(self, plain: bool = False) -> None:
        super().__init__()
        self._plain = plain

    def format(self, record: logging.LogRecord) -> str:
        time, level = datetime.fromtimestamp(record.created, UTC), record.levelname.lower()
        details = {name: getattr(record, name) for name in _EXTRAS if hasattr(record, name)}
        if error := record.exc_info and record.exc_info[1]:
            details |= {"error": _describe(error), "stack": _stack(error)}
        if self._plain:
            facts = "".join(f" {name}={value}" for name, value in details.items())
            return f"{time.astimezone():%H:%M:%S} {level}: {_message(record)}{facts}"
        stamp = time.isoformat(timespec="milliseconds")
        return json.dumps(
            {"time": stamp, "level": level, "logger": record.name, "pid": record.process}
            | {"message": _message(record)}
            | details
        )


def _message(record: logging.LogRecord) -> str:
    values = record.args
    if isinstance(values, tuple):
        values = tuple(_describe(each) if isinstance(each, BaseException) else each for each in values)
    text = _describe(record.msg) if isinstance(record.msg, BaseException) else str(record.msg)
    # Below the first line, asyncio and uvicorn quote exceptions.
    return (text % values if values else text).partition("\n")[0]


def _describe(error: BaseException) -> str:
    return ", from ".join(_name(each) for each in _causes(error))


def _name(error: BaseException) -> str:
    if isinstance(error, TwodoorsError):
        return error.code
    code = getattr(error, "sqlstate", None) or getattr(error, "sqlite_errorname", None)
    if isinstance(error, OSError) and error.errno and error.errno > 0:
        code = os.strerror(error.errno)
    return f"{type(error).__name__} ({code})" if code else type(error).__name__


def _stack(error: BaseException) -> list[str]:
    return [
        f"{'/'.join(PurePath(frame.f_code.co_filename).parts[-2:])}:{line} {frame.f_code.co_name}"
        for each in _causes(error)
        for frame, line in traceback.walk_tb(each.__traceback__)
    ]


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(_MAX_CAUSES):
        if error is None:
            return
        yield error
        error = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__
