"""What the Python clients add to a bare httpx call, against a real service on loopback."""

import argparse
import asyncio
import tempfile
import time
from collections.abc import Awaitable, Callable
from statistics import median
from uuid import uuid4

import httpx

from tests.support.service import ServerProcess
from twodoors import AsyncClient, Client

Choose = Callable[[str], Awaitable[dict]]
ROW = "{:<12} {:>12} {:>12} {:>6} {:>12} {:>12} {:>6}"


async def compare(name: str, bare: Choose, ours: Choose, calls: int) -> None:
    """The two take turns call by call, so that whatever else the machine does falls on both."""
    wall: dict[Choose, list[float]] = {bare: [], ours: []}
    cpu: dict[Choose, list[float]] = {bare: [], ours: []}
    for turn in range(calls):
        for choose in (bare, ours) if turn % 2 else (ours, bare):
            unit_id = uuid4().hex
            started, used = time.perf_counter(), time.process_time()
            choice = await choose(unit_id)
            cpu[choose].append(time.process_time() - used)
            wall[choose].append(time.perf_counter() - started)
            assert choice["counted"], choice
    figures = []
    for seconds in (wall, cpu):
        before, after = median(seconds[bare]), median(seconds[ours])
        figures += [f"{before * 1e6:.0f}", f"{after * 1e6:.0f}", f"{after / before - 1:+.0%}"]
    print(ROW.format(name, *figures))


async def measure(url: str, key: str, calls: int) -> None:
    async with httpx.AsyncClient(base_url=url) as http, AsyncClient(url, "") as client:

        async def bare(unit_id: str) -> dict:
            return (await http.post("/choose", json={"experiment": key, "unit_id": unit_id})).json()

        await compare("AsyncClient", bare, lambda unit_id: client.choose(key, unit_id, default="a"), calls)

    with httpx.Client(base_url=url) as blocking_http, Client(url, "") as blocking:

        async def bare_blocking(unit_id: str) -> dict:
            request = {"experiment": key, "unit_id": unit_id}
            return blocking_http.post("/choose", json=request).json()  # noqa: ASYNC212

        async def ours_blocking(unit_id: str) -> dict:
            return blocking.choose(key, unit_id, default="a")

        await compare("Client", bare_blocking, ours_blocking, calls)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=2000)
    calls = parser.parse_args().calls
    print(ROW.format("median µs", "httpx wall", "client wall", "added", "httpx CPU", "client CPU", "added"))
    with tempfile.TemporaryDirectory() as folder, ServerProcess(f"sqlite:///{folder}/twodoors.db") as server:
        asyncio.run(measure(server.url, server.create(), calls))


if __name__ == "__main__":
    main()
