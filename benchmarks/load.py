"""Timed load on a loopback server: the server on one core, and wrk on another."""

import json
import os
import random
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

SERVER_CORE, CLIENT_CORE = sorted(os.sched_getaffinity(0))[:2]
ON_SERVER_CORE = ("taskset", "--cpu-list", str(SERVER_CORE))
_SCRIPT = Path(__file__).with_suffix(".lua")


@dataclass(frozen=True)
class Load:
    path: str
    template: dict
    """One item. See load.lua for what its @ words become. A value between two # loses its quotes."""
    items: int = 1
    connections: int = 64
    headers: dict[str, str] = field(default_factory=dict)
    ids: Path | None = None


@dataclass(frozen=True)
class Timing:
    items: int
    seconds: float
    p50_ms: float
    p99_ms: float
    failures: int
    cpu_seconds: float


def run(url: str, pid: int, load: Load, seconds: int) -> Timing:
    headers = {"Content-Type": "application/json"} | load.headers
    template = json.dumps(load.template).replace('"#', "").replace('#"', "")
    command = [
        *(
            "taskset",
            "--cpu-list",
            CLIENT_CORE,
            "wrk",
            "-t1",
            f"-c{load.connections}",
            f"-d{seconds}s",
            "--timeout=5s",
        ),
        *(f"-H{name}: {value}" for name, value in headers.items()),
        *("-s", _SCRIPT, url + load.path, "--", random.getrandbits(31), load.items, template),
        *([load.ids] if load.ids else []),
    ]
    before = _cpu_seconds(pid)
    output = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stdout
    requests, microseconds, p50, p99, failures = map(int, output.splitlines()[-1].split())
    return Timing(
        requests * load.items, microseconds / 1e6, p50 / 1e3, p99 / 1e3, failures, _cpu_seconds(pid) - before
    )


def peak_megabytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def _cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
