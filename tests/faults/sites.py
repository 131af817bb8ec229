"""Whole installations to do harm to, and the harm that can be done to each."""

import os
import random
import resource
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from tests.faults import front
from tests.faults.wire import Wire
from tests.support.api import Api, wait_until
from tests.support.postgres import PostgresServer, free_port
from tests.support.service import ServerProcess


class Replica(ServerProcess):
    """Replicas share a port and differ in their address, as containers do."""

    def __init__(self, database_url: str, host: str, port: int, bug: str | None = None) -> None:
        super().__init__(database_url, drain_seconds="1")
        self.close()
        Api.__init__(self, f"http://{host}:{port}")
        program = [Path(__file__).with_name("planted.py"), bug] if bug else ["-m", "twodoors"]
        self._command = [sys.executable, *program, "serve", f"--host={host}", f"--port={port}"]

    def restart(self) -> None:
        self.process.terminate()
        assert self.process.wait(60) == 0, self.output
        self.start()


def start_together(stack: ExitStack, servers: Sequence[ServerProcess]) -> None:
    for server in servers:
        server.launch()
        stack.push(server)
    for server in servers:
        wait_until(server.is_ready, 120)


@contextmanager
def stopped(pid: int) -> Iterator[None]:
    """A process and its children stand still, while their connections stay open."""
    os.kill(pid, signal.SIGSTOP)
    family = [pid]
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            if int(stat.read_text().rpartition(")")[2].split()[1]) == pid:
                family.append(int(stat.parent.name))
                os.kill(family[-1], signal.SIGSTOP)
    try:
        yield
    finally:
        for member in reversed(family):
            with suppress(ProcessLookupError):
                os.kill(member, signal.SIGCONT)


class Site(ExitStack):
    """An outage is a context manager, and lasts as long as its block."""

    url: str
    database_url: str
    replicas: list[Replica]

    def __init__(self, *, seed: int = 0, bug: str | None = None) -> None:
        super().__init__()
        self.rng = random.Random(seed)
        self.bug = bug

    def __enter__(self) -> "Site":
        try:
            self.build()
        except BaseException:
            self.close()
            raise
        return self

    def build(self) -> None:
        raise NotImplementedError

    def start_replicas(self, database_url: str, count: int) -> None:
        hosts, port = [f"127.0.0.{2 + i}" for i in range(count)], free_port()
        self.replicas = [Replica(database_url, host, port, self.bug) for host in hosts]
        start_together(self, self.replicas)
        self.url = self.enter_context(front.proxy(hosts, port)) if count > 1 else self.replicas[0].url

    def kill_replica(self) -> None:
        replica = self.rng.choice(self.replicas)
        replica.kill()
        replica.start()


class SqliteSite(Site):
    def build(self) -> None:
        self.path = Path(self.enter_context(tempfile.TemporaryDirectory()), "twodoors.db")
        self.database_url = f"sqlite:///{self.path}"
        self.start_replicas(self.database_url, 1)

    @contextmanager
    def database_locked(self) -> Iterator[None]:
        with closing(sqlite3.connect(self.path, timeout=0, isolation_level=None)) as other:

            def took_the_lock() -> bool:
                with suppress(sqlite3.OperationalError):
                    other.execute("BEGIN IMMEDIATE")
                return other.in_transaction

            wait_until(took_the_lock)
            yield

    @contextmanager
    def file_full(self, allowed: int = 0) -> Iterator[None]:
        """No file of the service's may be written beyond this many bytes."""
        pid = self.replicas[0].process.pid
        before = resource.prlimit(pid, resource.RLIMIT_FSIZE)
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (allowed, before[1]))
        try:
            yield
        finally:
            resource.prlimit(pid, resource.RLIMIT_FSIZE, before)


class PostgresSite(Site):
    """Several replicas stand behind the proxy. They reach the database over a wire that can be cut."""

    def __init__(self, replicas: int = 3, *, pooled: bool = False, **options: object) -> None:
        super().__init__(**options)
        self._count, self._pooled = replicas, pooled

    def build(self) -> None:
        self.postgres = self.enter_context(PostgresServer())
        self.database_url = self.postgres.url()
        port = self.postgres.port
        if self._pooled:
            port = self.enter_context(front.pooler(self.postgres, "postgres"))
        self.wire = self.enter_context(Wire(port))
        password = quote(front.PASSWORD, safe="")
        self.start_replicas(
            f"postgresql://postgres:{password}@127.0.0.1:{self.wire.port}/postgres", self._count
        )

    @contextmanager
    def database_down(self) -> Iterator[None]:
        self.postgres.stop()
        try:
            yield
        finally:
            self.postgres.start()

    def database_frozen(self) -> Iterator[None]:
        return stopped(int((self.postgres.data / "postmaster.pid").read_text().split()[0]))

    @contextmanager
    def database_locked(self) -> Iterator[None]:
        command = [self.postgres.binaries / "psql", "-XAtq", self.database_url]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as psql:
            print("BEGIN; LOCK run_states IN EXCLUSIVE MODE; SELECT 'held';", file=psql.stdin, flush=True)
            assert psql.stdout.readline() == "held\n"
            yield

    def replica_frozen(self) -> Iterator[None]:
        return stopped(self.rng.choice(self.replicas).process.pid)

    def restart_in_turn(self) -> None:
        for replica in self.replicas:
            replica.restart()
            # For the proxy's next check.
            time.sleep(0.5)


class StandbySite(Site):
    """The replicas know of a primary and its synchronous standby, and use whichever takes writes."""

    def build(self) -> None:
        self.primary = self.enter_context(PostgresServer())
        self.standby = standby = self.push(PostgresServer())
        standby.run("pg_basebackup", "-d", self.primary.url(), "-D", standby.data, "-R", "-N", "-c", "fast")
        standby.start()
        self.primary.sql("ALTER SYSTEM SET synchronous_standby_names = '*'")
        self.primary.sql("SELECT pg_reload_conf()")
        wait_until(lambda: self.primary.sql("SELECT sync_state FROM pg_stat_replication") == "sync")
        hosts = f"127.0.0.1:{self.primary.port},127.0.0.1:{standby.port}"
        self.database_url = f"postgresql://postgres@{hosts}/postgres?target_session_attrs=primary"
        self.start_replicas(self.database_url, 2)

    def fail_over(self, alone_for: float) -> None:
        """First the primary is left alone, so that whatever it acknowledges on its own is lost."""
        self.standby.stop()
        time.sleep(alone_for)
        self.primary.stop()
        self.standby.start()
        self.standby.run("pg_ctl", "promote", "-w", "-D", self.standby.data)
