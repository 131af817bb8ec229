"""What settling, reports and exports cost as the ledger grows. Needs Linux, two cores and wrk."""

import argparse
import asyncio
import os
import tempfile
import threading
import time
from contextlib import ExitStack
from statistics import median

from benchmarks import load
from benchmarks.ledgers import fill
from benchmarks.load import CLIENT_CORE, ON_SERVER_CORE, Load
from tests.support.api import ADMIN_KEY, wait_until
from tests.support.postgres import PostgresServer
from tests.support.service import ServerProcess, migrate
from twodoors.domain.experiments import Spec
from twodoors.engine.engine import Engine
from twodoors.store.urls import database_at

PAGES = {
    "stats": "/experiments/{}/stats",
    "hourly series": "/experiments/{}/timeseries",
    "daily series, Kolkata": "/experiments/{}/timeseries?interval=day&timezone=Asia/Kolkata",
    "experiment page": "/dashboard/{}",
}


async def settling_cost(engine: Engine) -> float:
    started = time.process_time()
    await engine.settler.catch_up()
    return time.process_time() - started


async def prepare(url: str, small: int, large: int) -> None:
    await migrate(url)
    engine = Engine(database_at(url))
    for key, size, arms, settings in (
        ("small", small, 3, {}),
        ("large", large, 3, {}),
        ("segmented", 4 * small, 3, {"segments": ["country"]}),
        ("wide", 4 * small, 1000, {}),
    ):
        await fill(engine, key, size, arms, reward={"window_seconds": 1}, **settings)
        cost = await settling_cost(engine) / size * 1e6
        print(f"settling and series, {key} ({size:,} decisions, {arms:,} arms): {cost:.1f} CPU µs a decision")
    for number in range(1000):
        await engine.experiments.create(
            Spec.model_validate({"key": f"idle{number}", "arms": ["a"]}), "benchmark"
        )
    await settling_cost(engine)
    idle = median([await settling_cost(engine) for _ in range(9)])
    print(f"a look at 1,000 idle experiments: {idle * 1e3:.1f} CPU ms")
    await engine.database.close()


def time_pages(server: ServerProcess) -> None:
    server.public.post("/sign-in", data={"key": ADMIN_KEY}, headers={"Origin": server.url})
    for name, path in PAGES.items():
        client = server.public if name == "experiment page" else server.admin
        times: dict[str, list[float]] = {"small": [], "large": [], "wide": []}
        for _ in range(11):
            for key, seen in times.items():
                seen.append(client.get(path.format(key)).raise_for_status().elapsed.total_seconds())
        print(f"{name}: " + ", ".join(f"{key} {median(seen) * 1e3:.1f} ms" for key, seen in times.items()))


def download(server: ServerProcess, key: str, kind: str, stop: threading.Event | None = None) -> int:
    size = 0
    with server.admin.stream("GET", f"/experiments/{key}/export", params={"format": kind}) as response:
        for chunk in response.raise_for_status().iter_raw():
            size += len(chunk)
            if stop and stop.is_set():
                break
    return size


def time_exports(server: ServerProcess, kinds: list[str]) -> None:
    for kind in kinds:
        for key in ("small", "large"):
            started = time.monotonic()
            size = download(server, key, kind)
            peak = load.peak_megabytes(server.process.pid)
            took = time.monotonic() - started
            print(f"{kind} export, {key}: {size / 1e6:,.0f} MB in {took:.1f} s, server's peak {peak:.0f} MB")


def time_serving(server: ServerProcess) -> None:
    key = server.create(reward={"window_seconds": 1})
    ask = {"experiment": key, "unit_id": "@unit"}

    def rate(work: Load, seconds: int) -> float:
        timing = load.run(server.url, server.process.pid, work, seconds)
        return timing.items / timing.seconds

    ratios = []
    for _ in range(3):
        alone, stop = rate(Load("/choose", ask), 3), threading.Event()
        exporter = threading.Thread(target=download, args=(server, "large", "csv", stop))
        exporter.start()
        beside = rate(Load("/choose", ask), 3)
        assert exporter.is_alive(), "the export ended before the load did; use more decisions"
        stop.set()
        exporter.join()
        ratios.append(beside / alone)
    print(f"/choose during an export: {median(ratios):.2f} of its rate ({alone:,.0f} a second alone)")
    pace = rate(Load("/choose/batch", ask, 100, 16), 10)
    closed = time.monotonic() + 1
    wait_until(lambda: not any(arm["pending"] for arm in server.stats(key)["arms"]), 120)
    print(f"after 10 s at {pace:,.0f} decisions a second: settled {time.monotonic() - closed:.1f} s behind")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--decisions", type=int, default=5_000_000)
    parser.add_argument("--postgres", action="store_true", help="its own CPU time is not counted")
    parser.add_argument("--formats", nargs="*", default=["csv"], choices=["csv", "jsonl", "parquet"])
    options = parser.parse_args()
    with ExitStack() as stack:
        url = f"sqlite:///{stack.enter_context(tempfile.TemporaryDirectory())}/twodoors.db"
        if options.postgres:
            url = stack.enter_context(PostgresServer()).new_database()
        asyncio.run(prepare(url, 50_000, options.decisions))
        server = stack.enter_context(ServerProcess(url, prefix=ON_SERVER_CORE))
        os.sched_setaffinity(0, [CLIENT_CORE])
        server.stats("small")
        time_pages(server)
        time_exports(server, options.formats)
        time_serving(server)


if __name__ == "__main__":
    main()
