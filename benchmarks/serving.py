"""Durable requests a second, beside an empty stock FastAPI endpoint. Needs Linux, two cores and wrk."""

import argparse
import asyncio
import os
import random
import shutil
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

import httpx

from benchmarks import load
from benchmarks.cases import SUITES, Case
from benchmarks.ledgers import fill
from benchmarks.load import CLIENT_CORE, ON_SERVER_CORE, Load, Timing
from tests.support.api import wait_until
from tests.support.postgres import PostgresServer, find_binaries, free_port
from tests.support.service import ServerProcess, migrate
from twodoors.engine.engine import Engine
from twodoors.store.urls import database_at

ROW = "{:<46} {:>8} {:>9} {:>6} {:>7} {:>7} {:>9} {:>7} {:>5}"
HEADINGS = ("", "items/s", "yardstick", "ratio", "p50 ms", "p99 ms", "yard. p50", "CPU µs", "MB")


class Subject:
    """A case's experiments on a running service."""

    def __init__(self, server: ServerProcess, case: Case, folder: Path) -> None:
        self.server, self.case, self.ids = server, case, folder / "ids"
        self.keys = [f"e{number}" for number in range(case.experiments)]
        for key in self.keys:
            if server.admin.get(f"/experiments/{key}").is_error:
                server.create(key=key, arms=[f"arm{arm}" for arm in range(case.arms)], **case.spec)
        # Policies are timed once they have something to go on.
        self.reward([choice["decision_id"] for choice in random.sample(self.enrol(5000), 250)])

    def reward(self, decision_ids: list[str]) -> None:
        for at in range(0, len(decision_ids), 500):
            self.server.batch("reward", [{"decision_id": each} for each in decision_ids[at : at + 500]])

    def enrol(self, units: int, *, defer: bool = False) -> list[dict]:
        asks = [
            {"experiment": random.choice(self.keys), "unit_id": str(uuid.uuid4()), "defer": defer}
            for _ in range(units)
        ]
        choices = [
            each for at in range(0, units, 500) for each in self.server.batch("choose", asks[at : at + 500])
        ]
        return [ask | choice for ask, choice in zip(asks, choices, strict=True) if choice["decision_id"]]

    def done(self, work: str) -> int:
        """The work that shows in N and Q."""
        return round(sum(self.server.totals(key)[work == "reward"] for key in self.keys))

    def measure(self, seconds: int, expected_rate: float) -> tuple[float, Timing]:
        case, lines = self.case, []
        named = next((name for name, value in case.template.items() if value == "@id"), None)
        if named:
            units = 20_000 if case.repeats else round(expected_rate * seconds)
            lines = [choice[named] for choice in self.enrol(units, defer=case.work == "expose")]
            self.ids.write_text("\n".join(random.sample(lines, len(lines))))
            if case.work == "reward" and case.repeats:
                self.reward(lines)
        path = case.path or f"/{case.work}" + "/batch" * (case.items > 1)
        plan = Load(
            path, case.template, case.items, case.connections, case.headers, self.ids if named else None
        )
        before = self.done(case.work)
        timing = load.run(self.server.url, self.server.process.pid, plan, seconds)
        shown = (self.done(case.work) - before) / case.ask.get("count", 1)
        assert not timing.failures, f"{timing.failures} requests failed"
        if case.repeats:
            assert shown == 0, "a repeat was counted again"
            shown = timing.items
        elif named and timing.items > len(lines):
            return self.measure(seconds, 1.2 * timing.items / seconds)
        return min(shown, timing.items) / timing.seconds, timing


@contextmanager
def yardstick() -> Iterator[tuple[str, int]]:
    port = free_port()
    command = [*ON_SERVER_CORE, sys.executable, "-m", "uvicorn", "benchmarks.yardstick:app", f"--port={port}"]
    with subprocess.Popen([*command, "--no-access-log", "--log-level=warning"]) as process:
        try:
            wait_until(lambda: _answers(f"http://127.0.0.1:{port}"))
            yield f"http://127.0.0.1:{port}", process.pid
        finally:
            process.kill()


def _answers(url: str) -> bool:
    try:
        return httpx.get(url).status_code > 0
    except httpx.TransportError:
        return False


async def grow(database_url: str, decisions: int) -> None:
    await migrate(database_url)
    engine = Engine(database_at(database_url))
    await fill(engine, "e0", decisions, arms=2)
    await engine.settler.catch_up()
    await engine.database.close()


def report(
    case: Case, database_url: str, stick: tuple[str, int], folder: Path, options: argparse.Namespace
) -> None:
    empty = Load("/choose", {"experiment": "e0", "unit_id": "@unit"}, 1, 1 if case.connections == 1 else 64)
    with ServerProcess(database_url, prefix=ON_SERVER_CORE) as server:
        subject = Subject(server, case, folder)
        rates, timings, sticks = [], [], []
        for _ in range(options.rounds):
            sticks.append(load.run(*stick, empty, options.seconds))
            guess = 1.2 * max(
                rates, default=sticks[0].items / sticks[0].seconds * (8 if case.items > 1 else 2)
            )
            rate, timing = subject.measure(options.seconds, guess)
            rates.append(rate)
            timings.append(timing)
        megabytes = load.peak_megabytes(server.process.pid)
    stick_rates = [each.items / each.seconds for each in sticks]
    figures = (
        f"{median(rates):,.0f}",
        f"{median(stick_rates):,.0f}",
        f"{median(rate / other for rate, other in zip(rates, stick_rates, strict=True)):.2f}",
        f"{median(each.p50_ms for each in timings):.2f}",
        f"{median(each.p99_ms for each in timings):.2f}",
        f"{median(each.p50_ms for each in sticks):.2f}",
        f"{median(each.cpu_seconds / each.items * 1e6 for each in timings):.0f}",
        f"{megabytes:.0f}",
    )
    print(ROW.format(f"{'PostgreSQL' if case.postgres else 'SQLite'}: {case.name}", *figures), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", nargs="?", default="core", choices=[*SUITES, "all"])
    parser.add_argument("--only", default="", help="cases whose line contains this text")
    parser.add_argument("--seconds", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--large", type=int, default=10_000_000, help="decisions in the large ledger")
    options = parser.parse_args()
    if not shutil.which("wrk"):
        sys.exit("The benchmark needs wrk. On Debian: apt-get install wrk")
    # PostgreSQL inherits this, so it shares wrk's core and leaves the server's alone.
    os.sched_setaffinity(0, {CLIENT_CORE})
    cases = [case for name, suite in SUITES.items() if options.suite in (name, "all") for case in suite]
    print(ROW.format(*HEADINGS))
    with ExitStack() as stack:
        # Not the system's temporary folder, which may be in memory and so make every fsync free.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=".bench-", dir=".")))
        stick = stack.enter_context(yardstick())
        postgres = find_binaries() and stack.enter_context(
            PostgresServer("shared_buffers=1GB", "max_wal_size=4GB")
        )
        urls: dict[object, str] = {}
        for number, case in enumerate(cases):
            if options.only not in f"{'PostgreSQL' if case.postgres else 'SQLite'}: {case.name}":
                continue
            if case.postgres and not postgres:
                print(f"PostgreSQL: {case.name}: skipped, since it is not installed")
                continue
            name = (case.postgres, "large" if case.large_ledger else number)
            if name not in urls:
                urls[name] = postgres.new_database() if case.postgres else f"sqlite:///{folder}/{number}.db"
                if case.large_ledger:
                    asyncio.run(grow(urls[name], options.large))
            report(case, urls[name], stick, folder, options)


if __name__ == "__main__":
    main()
