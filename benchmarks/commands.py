"""How long each command takes from start to exit, beside `python -c "import fastapi"`."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from tests.support.api import ADMIN_KEY
from tests.support.service import ServerProcess, environment

RUNS = 7
TWODOORS = str(Path(sys.executable).with_name("twodoors"))
COMMANDS = (
    "experiments list",
    "experiments show e0",
    "stats e0",
    "export e0",
    "keys list",
    "db verify",
)


def seconds(command: list[str], settings: dict[str, str]) -> float:
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        subprocess.run(
            command, env=settings, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        times.append(time.perf_counter() - start)
    return median(times)


def time_commands(experiments: int, arms: int, decisions: int) -> list[float]:
    with (
        tempfile.TemporaryDirectory() as folder,
        ServerProcess(url := f"sqlite:///{folder}/bench.db") as server,
    ):
        for number in range(experiments):
            server.create(key=f"e{number}", arms=[f"arm{arm}" for arm in range(2 if number else arms)])
        for _ in range(decisions // 500):
            server.batch("choose", [{"experiment": "e0"}] * 500)
        settings = environment(url=server.url, api_key=ADMIN_KEY, database_url=url)
        return [seconds([TWODOORS, *command.split()], settings) for command in COMMANDS]


def main() -> None:
    yardstick = seconds([sys.executable, "-c", "import fastapi"], environment())
    helping = seconds([TWODOORS, "--help"], environment())
    print(f"import fastapi: {yardstick * 1e3:.0f} ms; --help: {helping / yardstick:.2f} of that")
    print("Small: 1 experiment, 2 arms, 1,000 decisions. Large: 1,000, 1,000 and 20,000.")
    print(f"{'':<22}{'small ms':>10}{'large ms':>10}")
    for command, small, large in zip(
        COMMANDS, time_commands(1, 2, 1000), time_commands(1000, 1000, 20_000), strict=True
    ):
        print(f"{command:<22}{small * 1e3:>10.0f}{large * 1e3:>10.0f}")


if __name__ == "__main__":
    main()
