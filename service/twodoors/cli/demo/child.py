"""The demo's service. It stops and removes its database once its standard input closes.

The system closes that pipe however the demo ends, so not even SIGKILL leaves anything behind.
"""

import os
import signal
import sys
import threading
from contextlib import suppress
from tempfile import TemporaryDirectory

from twodoors.errors import TwodoorsError


def _stop_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    signal.raise_signal(signal.SIGINT)


def main(port: int) -> None:
    # A shell starts background jobs with SIGINT ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with suppress(KeyboardInterrupt), TemporaryDirectory(prefix="twodoors-demo-") as folder:
        threading.Thread(target=_stop_with_parent, daemon=True).start()
        from twodoors.server.process import run

        os.environ["TWODOORS_DATABASE_URL"] = f"sqlite:///{folder}/twodoors.db"
        run("127.0.0.1", port, 1)


if __name__ == "__main__":
    try:
        main(int(sys.argv[1]))
    except TwodoorsError as error:
        sys.exit(f"twodoors: {error}")
