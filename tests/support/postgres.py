"""A throw-away PostgreSQL server."""

import os
import shutil
import socket
import subprocess
import tempfile
from itertools import count
from pathlib import Path


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def find_binaries() -> Path | None:
    packaged = sorted(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3])
    )
    initdb = shutil.which("initdb") or (packaged[-1] if packaged else None)
    return Path(initdb).resolve().parent if initdb else None


class PostgresServer:
    """Listens on loopback only. PostgreSQL refuses to run as root, so root hands it to `nobody`."""

    def __init__(self, *settings: str) -> None:
        self.binaries = find_binaries()
        self.port = free_port()
        self.home = Path(tempfile.mkdtemp(prefix="twodoors-postgres-"))
        self.data = self.home / "data"
        self.settings = list(settings)
        self.user = "nobody" if os.geteuid() == 0 else None
        self._numbers = count(1)
        if self.user:
            shutil.chown(self.home, self.user)

    def __enter__(self) -> "PostgresServer":
        self.run(
            "initdb", "--no-sync", "-A", "trust", "-U", "postgres", "-E", "UTF8", "--locale=C", self.data
        )
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        if (self.data / "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self.home)

    def start(self) -> None:
        settings = [
            f"port={self.port}",
            "listen_addresses=127.0.0.1",
            "unix_socket_directories=",
            *self.settings,
        ]
        options = " ".join(f"-c {setting}" for setting in settings)
        self.run("pg_ctl", "start", "-w", "-D", self.data, "-l", self.home / "log", "-o", options)

    def stop(self) -> None:
        """As abruptly as a crash."""
        self.run("pg_ctl", "stop", "-w", "-D", self.data, "-m", "immediate")

    def url(self, name: str = "postgres") -> str:
        return f"postgresql://postgres@127.0.0.1:{self.port}/{name}"

    def new_database(self) -> str:
        name = f"test_{next(self._numbers)}"
        self.sql(f"CREATE DATABASE {name}")
        return self.url(name)

    def sql(self, statement: str, url: str | None = None) -> str:
        return self.run("psql", "-XAtq", "-v", "ON_ERROR_STOP=1", "-c", statement, url or self.url())

    def run(self, program: str, *arguments: object) -> str:
        command = [self.binaries / program, *map(str, arguments)]
        done = subprocess.run(command, user=self.user, cwd=self.home, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()
