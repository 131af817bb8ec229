"""Starting and stopping the demo's service."""

import asyncio
import os
import secrets
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from twodoors.errors import UnavailableError
from twodoors.simulator.live.connections import Address

_HOST = "127.0.0.1"
_POLL_SECONDS = 0.1


@dataclass(frozen=True, slots=True)
class Service:
    address: Address
    process: subprocess.Popen[bytes]

    async def until_ready(self) -> None:
        async with self.address.client() as client:
            while True:
                with suppress(UnavailableError):
                    await client.ready()
                    return
                await asyncio.sleep(_POLL_SECONDS)

    async def watch(self) -> None:
        """Raise as soon as the service has gone."""
        while (code := self.process.poll()) is None:  # noqa: ASYNC110
            await asyncio.sleep(_POLL_SECONDS)
        raise UnavailableError("demo_stopped", f"The demo's service ended with code {code}. Start it again.")


def free_port(wanted: int | None, usual: int = 8000) -> int:
    """The port asked for, or else the usual one, or else any. 0 also means any."""
    try:
        with socket.create_server((_HOST, usual if wanted is None else wanted)) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        if wanted is None:
            return free_port(0)
        raise UnavailableError(
            "cannot_listen",
            f"Cannot listen on port {wanted} ({os.strerror(error.errno or 0)}). "
            "Leave out --port to get a free one.",
        ) from None


@contextmanager
def temporary_service(port: int) -> Iterator[Service]:
    """It takes none of the user's settings, which may name a real database."""
    key = secrets.token_urlsafe(24)
    settings = {"TWODOORS_ADMIN_KEY": key, "TWODOORS_LOG_LEVEL": "error"}
    inherited = {
        name: value for name, value in os.environ.items() if not name.upper().startswith("TWODOORS_")
    }
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "twodoors.cli.demo.child", str(port)],
        env=inherited | settings,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        # Out of reach of Ctrl-C, so that the traffic stops before the service does.
        start_new_session=True,
    ) as process:
        yield Service(Address(f"http://{_HOST}:{port}", key), process)
