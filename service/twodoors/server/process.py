"""Starting and stopping the service's processes."""

import asyncio
import logging
import signal
import socket
import sys
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from types import FrameType
from typing import Any, cast

import uvicorn
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from twodoors.engine.engine import Engine
from twodoors.errors import InvalidError, UnavailableError
from twodoors.server.app import worker_app
from twodoors.server.connections import Connection, Limits
from twodoors.server.logs import log_config
from twodoors.settings import Settings, load_settings, unknown_variables
from twodoors.store import schema
from twodoors.store.urls import database_at

log = logging.getLogger(__name__)

# With the default drain, this fits in the 10 s that `docker stop` allows.
_SHUTDOWN_SECONDS = 7
# A new worker answers no health check until it has imported the program, which is slow on a busy machine.
_WORKER_SILENCE_SECONDS = 120
_SPARE_FILES = 128
_SAFE_KEY_LENGTH = 20


class _Config(uvicorn.Config):
    def load(self) -> None:
        """Each worker calls this once uvicorn has taken over the signals."""
        stop = cast(Any, signal.getsignal(signal.SIGINT))

        def stop_without_draining(number: int, frame: FrameType | None) -> None:
            self.timeout_lame_duck = 0
            stop(number, frame)

        signal.signal(signal.SIGINT, stop_without_draining)
        super().load()


def run(host: str, port: int, workers: int) -> None:
    settings = load_settings()
    # uvicorn raises the signal again once it has drained, and a stop that was asked for is no failure.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        listener = stack.enter_context(_bind(host, port))
        folder = Path(stack.enter_context(_metrics_folder())) if workers > 1 else None
        config = _configure(settings, workers, folder)
        first_key = asyncio.run(_prepare(settings, workers))
        _announce(settings, host, port, first_key)
        if workers == 1:
            uvicorn.Server(config).run([listener])
            return
        supervisor = Multiprocess(config, [listener])
        supervisor.run()
        if any(worker.exitcode == STARTUP_FAILURE for worker in supervisor.processes):
            sys.exit(STARTUP_FAILURE)


def _bind(host: str, port: int) -> socket.socket:
    """Take the port before anything is changed, but refuse connections until a worker can answer them."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise UnavailableError(
            "cannot_listen",
            f"Cannot listen on {host} port {port} ({error.strerror}). Choose another with --host or --port.",
        ) from None
    return listener


def _metrics_folder() -> TemporaryDirectory[str]:
    try:
        return TemporaryDirectory(prefix="twodoors-metrics-")
    except OSError:
        raise InvalidError(
            "no_temporary_folder",
            "Workers share their metrics through files. Set TMPDIR to a writable folder.",
        ) from None


def _configure(settings: Settings, workers: int, metrics_folder: Path | None) -> uvicorn.Config:
    limits = Limits(connections=_allow_connections(Limits().connections))
    return _Config(
        partial(worker_app, settings, metrics_folder),
        factory=True,
        workers=workers,
        http=cast(Any, partial(Connection, limits=limits)),
        lifespan="on",
        ws="none",
        log_config=log_config(settings.log_level),
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_worker_healthcheck=_WORKER_SILENCE_SECONDS,
        timeout_lame_duck=settings.drain_seconds,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )


def _allow_connections(wanted: int) -> int:
    """Raise the limit on open files, and give the number of connections that fit under it."""
    if sys.platform == "win32":
        return wanted
    import resource

    needed = wanted + _SPARE_FILES
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    files = needed if hard == resource.RLIM_INFINITY else min(needed, hard)
    if 0 <= soft < files:
        resource.setrlimit(resource.RLIMIT_NOFILE, (files, hard))
    return max(files - _SPARE_FILES, files // 2)


async def _prepare(settings: Settings, workers: int) -> str | None:
    database = database_at(settings.database_url)
    if workers > 1 and not database.shared:
        raise InvalidError(
            "sqlite_workers",
            "SQLite takes one worker. For more, set TWODOORS_DATABASE_URL to a PostgreSQL URL.",
        )
    try:
        await schema.upgrade(database)
        return await Engine(database, settings.admin_secret).keys.create_first()
    except UnavailableError as error:
        cause = error.detail.removesuffix(" Try again.")
        raise UnavailableError(error.code, f"{cause} Check TWODOORS_DATABASE_URL.") from None
    finally:
        await database.close()


def _announce(settings: Settings, host: str, port: int, first_key: str | None) -> None:
    if first_key:
        print(f"Admin key (shown only this once): {first_key}", flush=True)
    if sys.stdout.isatty():
        base = _url("localhost" if host in ("0.0.0.0", "::") else host, port) + settings.root_path
        print(f"Dashboard: {base}/\nAPI:       {base}/docs\nPress Ctrl-C to stop.", flush=True)
    else:
        log.info("serving on %s", _url(host, port))
    if unknown := unknown_variables():
        log.warning("these are not settings, and have no effect: %s", ", ".join(unknown))
    if 0 < len(settings.admin_secret or "") < _SAFE_KEY_LENGTH:
        log.warning(
            "TWODOORS_ADMIN_KEY could be guessed; use at least %d random characters", _SAFE_KEY_LENGTH
        )


def _url(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
