"""Memory under steady traffic and under overload, on Linux, with the server's data capped at 512 MiB.

python -m benchmarks.soak steady [--minutes 10] [--rate 2000]
python -m benchmarks.soak overload [--connections 640]
"""

import argparse
import asyncio
import json
import resource
import tempfile
import time
from collections import Counter
from contextlib import suppress
from itertools import count
from pathlib import Path

from tests.support.service import ServerProcess

CAPPED = ("prlimit", f"--data={512 * 2**20}", "env", "OPENBLAS_NUM_THREADS=1")
_VISITORS_A_STEP = 100


def megabytes(server: ServerProcess, field: str) -> int:
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return round(int(status.partition(f"{field}:")[2].split()[0]) / 1024)


def steady(server: ServerProcess, minutes: int, rate: int) -> None:
    """New visitors, one in fifty of whom converts, with reports, scrapes and refusals among them."""
    key = server.create(reward={"window_seconds": 30})
    started, units = time.monotonic(), count()
    for minute in range(1, minutes + 1):
        while time.monotonic() < started + 60 * minute:
            ids = [next(units) for _ in range(_VISITORS_A_STEP)]
            choices = server.batch("choose", [{"experiment": key, "unit_id": each} for each in ids[1:]])
            for choice in (server.choose(key, ids[0]), choices[0]):
                if choice["counted"]:
                    server.admin.post("/reward", json={"decision_id": choice["decision_id"]})
            server.public.post("/choose", json={"experiment": f"unknown-{ids[0]}"})
            if ids[0] % 10_000 == 0:
                server.admin.get(f"/experiments/{key}/stats")
                server.admin.get("/metrics")
            time.sleep(max(0, started + ids[-1] / rate - time.monotonic()))
        print(
            f"minute {minute}: {megabytes(server, 'VmRSS')} MiB, {server.totals(key)[0]} decisions",
            flush=True,
        )


def post(path: str, body: bytes, length: int | None = None) -> bytes:
    return f"POST {path} HTTP/1.1\r\nHost: x\r\nContent-Length: {length or len(body)}\r\n\r\n".encode() + body


async def crowd(port: int, request: bytes, connections: int) -> Counter[str]:
    """Send it on every connection at once, and read no more than each status until all have one."""
    writers = []

    async def call() -> str:
        with suppress(ConnectionError):
            reader, writer = await asyncio.open_connection("127.0.0.1", port, limit=1024)
            writers.append(writer)
            writer.write(request)
            return (await reader.readline())[9:12].decode() or "closed"
        return "reset"

    statuses = Counter(await asyncio.gather(*(call() for _ in range(connections))))
    for writer in writers:
        writer.transport.abort()
    return statuses


def overload(server: ServerProcess, connections: int) -> None:
    key = server.create(arms=[{"key": "a", "payload": "x" * 16_000}])
    one = json.dumps({"experiment": key}).encode()
    loads = {
        "small requests": post("/choose", one),
        "1 MiB bodies": post("/choose", one.ljust(2**20)),
        "oversized bodies": post("/choose", one.ljust(2**20 + 1)),
        "1 MiB of faults": post("/choose", json.dumps(dict.fromkeys(range(80_000), 0)).encode()),
        "bodies that stall": post("/choose", b" " * 900_000, 2**20),
        "endless headers": b"GET / HTTP/1.1\r\nX: " + b"x" * 2**20,
        "1.6 MB answers, unread": post("/choose/batch", b'{"requests":[%s]}' % b",".join([one] * 100)),
    }
    print(f"idle: {megabytes(server, 'VmRSS')} MiB")
    for name, request in loads.items():
        started = time.monotonic()
        statuses = dict(asyncio.run(crowd(server.port, request, connections)))
        seconds, peak = time.monotonic() - started, megabytes(server, "VmHWM")
        after = server.choose(key)["reason"]
        print(f"{name}: {statuses} in {seconds:.1f} s, peak so far {peak} MiB, then {after}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["steady", "overload"])
    parser.add_argument("--minutes", type=int, default=10)
    parser.add_argument("--rate", type=int, default=2000, help="decisions a second")
    parser.add_argument("--connections", type=int, default=640)
    options = parser.parse_args()
    _, files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (files, files))
    with (
        tempfile.TemporaryDirectory() as home,
        ServerProcess(f"sqlite:///{home}/t.db", prefix=CAPPED) as server,
    ):
        if options.kind == "steady":
            steady(server, options.minutes, options.rate)
        else:
            overload(server, options.connections)


if __name__ == "__main__":
    main()
