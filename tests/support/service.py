"""The real service on a loopback port: in a thread with a clock that tests move, or as its own process."""

import asyncio
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import uvicorn

from tests.support.api import ADMIN_KEY, Api, wait_until
from tests.support.postgres import free_port
from twodoors.engine.engine import Engine
from twodoors.engine.serving.traffic import Patience
from twodoors.server.app import create_app
from twodoors.server.connections import Connection, Limits
from twodoors.settings import Settings
from twodoors.store import schema
from twodoors.store.urls import database_at

# A busy test machine must not turn an answer into a fallback.
AMPLE = Patience(20, 20)


class Clock:
    """Real time, plus whatever a test has skipped."""

    def __init__(self) -> None:
        self._skipped = 0

    def __call__(self) -> int:
        return time.time_ns() // 1000 + self._skipped

    def skip(self, seconds: float) -> None:
        self._skipped += round(seconds * 1e6)


async def migrate(database_url: str) -> None:
    database = database_at(database_url)
    await schema.upgrade(database)
    await database.close()


class Service(Api):
    """Served from a thread of the test's process, with seeded draws."""

    def __init__(
        self, database_url: str, *, seed: int = 0, patience: Patience = AMPLE, **settings: object
    ) -> None:
        port = free_port()
        super().__init__(f"http://127.0.0.1:{port}")
        self.database_url = database_url
        self.clock = Clock()

        def build_engine() -> Engine:
            self._loop = asyncio.get_running_loop()
            self.engine = Engine(
                database_at(database_url, self.clock), ADMIN_KEY, np.random.default_rng(seed), patience
            )
            return self.engine

        app = create_app(Settings(database_url=database_url, **settings), build_engine)
        self._server = uvicorn.Server(
            uvicorn.Config(
                app,
                port=port,
                lifespan="on",
                ws="none",
                log_config=None,
                proxy_headers=False,
                server_header=False,
                http=partial(Connection, limits=Limits(idle=600)),
            )
        )
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self) -> "Service":
        self._thread.start()
        wait_until(lambda: self._server.started or not self._thread.is_alive())
        assert self._server.started
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
        self._server.should_exit = True
        self._thread.join()

    def call(self, work: Callable[[Engine], Awaitable[object]]) -> object:
        """Run `work` on the service's own event loop."""
        return asyncio.run_coroutine_threadsafe(work(self.engine), self._loop).result(60)

    def query(self, sql: str, *parameters: object) -> list[tuple]:
        async def fetch(engine: Engine) -> list[tuple]:
            async with engine.database.read(30) as connection:
                return [tuple(row) for row in await connection.fetch(sql, *parameters)]

        return self.call(fetch)

    def _serve(self) -> None:
        asyncio.run(migrate(self.database_url))
        self._server.run()


def environment(**settings: str) -> dict[str, str]:
    """This process's environment, with these as its only TWODOORS_ settings."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("TWODOORS_")}
    return inherited | {f"TWODOORS_{name.upper()}": value for name, value in settings.items()}


def twodoors(
    *arguments: object, cwd: Path | None = None, **settings: str
) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-m", "twodoors", *map(str, arguments)]
    return subprocess.run(
        command, env=environment(**settings), cwd=cwd, capture_output=True, text=True, timeout=120
    )


class ServerProcess(Api):
    """`twodoors serve`, which can be killed and started again on the same port."""

    def __init__(
        self, database_url: str, *, workers: int = 1, prefix: tuple[str, ...] = (), **settings: str
    ) -> None:
        self.port = free_port()
        super().__init__(f"http://127.0.0.1:{self.port}")
        self._command = [
            *prefix,
            sys.executable,
            "-m",
            "twodoors",
            "serve",
            f"--port={self.port}",
            f"--workers={workers}",
        ]
        self._environment = environment(**{"database_url": database_url, "admin_key": ADMIN_KEY} | settings)
        self._output = tempfile.TemporaryFile("a+")  # noqa: SIM115

    def __enter__(self) -> "ServerProcess":
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self.close()
        self._output.close()

    @property
    def output(self) -> str:
        self._output.seek(0)
        return self._output.read()

    def launch(self) -> None:
        self.process = subprocess.Popen(
            self._command,
            env=self._environment,
            stdout=self._output,
            stderr=self._output,
            start_new_session=True,
        )

    def start(self) -> None:
        self.launch()
        wait_until(self.is_ready, 60)

    def is_ready(self) -> bool:
        assert self.process.poll() is None, self.output
        try:
            return self.public.get("/readyz").is_success
        except httpx.TransportError:
            return False

    def kill(self) -> None:
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
