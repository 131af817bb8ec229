"""A SQLite database as a file: backing it up, and telling whether anyone has it open."""

import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from twodoors.errors import ConflictError, UnavailableError


def back_up(source: Path, target: Path) -> None:
    """Write one moment of a live database to a new file, which appears only once it is whole and on disk."""
    if os.path.lexists(target):
        raise ConflictError("file_exists", f"{target} already exists. Name a new file for the backup.")
    try:
        with tempfile.TemporaryDirectory(prefix=".backup-", dir=target.parent) as folder:
            draft = Path(folder, "draft")
            draft.touch(0o600)
            # Unlike a copy of pages, this neither restarts at each write nor carries deleted rows along.
            with closing(sqlite3.connect(f"{source.as_uri()}?mode=ro", uri=True)) as live:
                live.execute("VACUUM INTO ?", (str(draft.resolve()),))
            with closing(sqlite3.connect(draft)) as copy:
                if (verdict := copy.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                    raise sqlite3.DatabaseError(verdict)
            _flush(draft)
            draft.rename(target)
        _flush(target.parent)
    except (OSError, sqlite3.Error) as error:
        reason = getattr(error, "strerror", None) or error
        raise UnavailableError(
            "backup_failed", f"No backup was written to {target} ({reason}). Check the folder and its space."
        ) from error


def is_open_elsewhere(path: Path) -> bool:
    """Every connection to a database in WAL mode holds a shared lock for as long as it is open."""
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", timeout=0, uri=True)) as probe:
            probe.execute("PRAGMA locking_mode = EXCLUSIVE")
            probe.execute("BEGIN EXCLUSIVE")
    except sqlite3.DatabaseError as error:
        return error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY
    return False


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
