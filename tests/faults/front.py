"""The proxy and the pooler, run from the very files in deploy/."""

import os
import shutil
import socket
import struct
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from tests.support.api import wait_until
from tests.support.postgres import PostgresServer, free_port

_DEPLOY = Path(__file__).parents[2] / "deploy"
PATH = f"{os.environ['PATH']}:/usr/sbin"
PASSWORD = 'a "quoted" p@ss/word'


def missing(*programs: str) -> list[str]:
    return [program for program in programs if not shutil.which(program, path=PATH)]


@contextmanager
def _running(command: Sequence[object], settings: dict[str, object], **options: object) -> Iterator[None]:
    environment = {"PATH": PATH} | {name: str(value) for name, value in settings.items()}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=environment, **quiet, **options) as process:
        try:
            yield
        finally:
            process.kill()


@contextmanager
def _name_server(addresses: Sequence[str]) -> Iterator[int]:
    """Stands in for Docker's: it answers any name with every replica's address."""
    records = [
        b"\xc0\x0c" + struct.pack("!HHIH", 1, 1, 600, 4) + socket.inet_aton(each) for each in addresses
    ]

    def answer(server: socket.socket) -> None:
        with suppress(OSError):
            while (received := server.recvfrom(512))[0]:
                query, asker = received
                question = query[12 : query.index(b"\0", 12) + 5]
                header = query[:2] + struct.pack("!5H", 0x8180, 1, len(records), 0, 0)
                server.sendto(header + question + b"".join(records), asker)

    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        threading.Thread(target=answer, args=(server,), daemon=True).start()
        yield server.getsockname()[1]


@contextmanager
def proxy(addresses: Sequence[str], replica_port: int) -> Iterator[str]:
    """Gives its URL."""
    listen = f"127.0.0.1:{free_port()}"

    def is_up() -> bool:
        with suppress(httpx.TransportError):
            return httpx.get(f"http://{listen}/readyz").is_success
        return False

    with _name_server(addresses) as dns_port:
        settings = {
            "PROXY_LISTEN": listen,
            "PROXY_REPLICAS": f"replica.invalid:{replica_port}",
            "PROXY_DNS": f"127.0.0.1:{dns_port}",
        }
        with _running(["haproxy", "-db", "-f", _DEPLOY / "haproxy.cfg"], settings):
            wait_until(is_up)
            yield f"http://{listen}"


@contextmanager
def pooler(postgres: PostgresServer, database: str) -> Iterator[int]:
    """Gives its port. It asks for `PASSWORD`."""
    port = free_port()
    settings = {
        "PGHOST": "127.0.0.1",
        "PGPORT": postgres.port,
        "PGDATABASE": database,
        "PGUSER": "postgres",
        "PGPASSWORD": PASSWORD,
        "POOLER_HOST": "127.0.0.1",
        "POOLER_PORT": port,
        "TMPDIR": postgres.home,
    }

    def is_up() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    script = (_DEPLOY / "pgbouncer.sh").read_text()
    with _running(["sh", "-c", script], settings, user=postgres.user, cwd=postgres.home):
        wait_until(is_up)
        yield port
