"""How much of SQLite's log to gather before a checkpoint, during which all writes wait.

Gathering more writes each busy page fewer times, but makes a long pause in a large ledger or on a slow disk.
"""

from contextlib import suppress
from pathlib import Path

FEWEST_PAGES, MOST_PAGES = 1000, 12_000
PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.015, 0.1
# Callers who send large batches wait long anyway, and gain most from rarer checkpoints.
_TRANSACTIONS_A_PAUSE = 8


class Pacing:
    def __init__(self, database: Path) -> None:
        self.pages = FEWEST_PAGES
        self._database = database
        self._written_at = database.stat().st_mtime_ns

    def committed(self, working: float, committing: float) -> None:
        """Take a transaction's seconds. If its commit ended in a checkpoint, they size the next one."""
        before = self._written_at
        # The commit stands whatever has become of the file's name.
        with suppress(OSError):
            self._written_at = self._database.stat().st_mtime_ns
        # Only a checkpoint writes to the database's own file.
        if self._written_at != before:
            pause = min(max(_TRANSACTIONS_A_PAUSE * working, PAUSE_SECONDS), LONGEST_PAUSE_SECONDS)
            fitting = self.pages * pause / max(committing, pause / 2)
            self.pages = min(max(round(fitting), FEWEST_PAGES), MOST_PAGES)
