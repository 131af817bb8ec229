"""One process at a time writes to a SQLite file, checkpoints included.

SQLite lets one process commit while another checkpoints, which before 3.51.3 can corrupt the database.
"""

import sys
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

if sys.platform != "win32":
    import fcntl


class LogLock:
    """Make it while a connection is open, which keeps the log's file in place.

    SQLite has no locks of its own on that file. Closing any of its others would drop this process's.
    """

    def __init__(self, database: Path) -> None:
        self._log: BinaryIO | None = None
        if sys.platform == "win32":
            return
        # A backup has no log until it is served, and so no checkpoints.
        with suppress(FileNotFoundError):
            self._log = Path(f"{database}-wal").open("rb", buffering=0)  # noqa: SIM115

    def take(self) -> bool:
        try:
            if self._log:
                fcntl.flock(self._log, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def release(self) -> None:
        if self._log:
            fcntl.flock(self._log, fcntl.LOCK_UN)

    def close(self) -> None:
        if self._log:
            self._log.close()
