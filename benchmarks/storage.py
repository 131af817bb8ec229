"""Bytes a decision on both databases, and the CPU time and memory of each `twodoors db` command.

python -m benchmarks.storage [DECISIONS]
"""

import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

from tests.support.postgres import PostgresServer
from tests.support.service import Service, environment

BATCH = 1000
# A small process starts each command, since a child's peak memory begins at its parent's.
METER = """
import resource, subprocess, sys
subprocess.run([sys.executable, *sys.argv[2:]], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(f"{sys.argv[1]:26}{usage.ru_utime + usage.ru_stime:6.1f} s of CPU{usage.ru_maxrss / 1024:6.0f} MB")
"""


def fill(url: str, decisions: int) -> None:
    """Sticky decisions of a default experiment, with UUIDs for units, and a reward for one in ten."""
    with Service(url) as service:
        service.clock.skip(-3 * 86400)
        key = service.create(arms=list("abc"))
        for _ in range(decisions // BATCH):
            requests = [{"experiment": key, "unit_id": str(uuid.uuid4())} for _ in range(BATCH)]
            choices = service.batch("choose", requests)
            service.batch("reward", [{"decision_id": choice["decision_id"]} for choice in choices[::10]])
        service.act(key, "conclude", winner="a")
        service.clock.skip(2 * 86400)
        service.call(lambda engine: engine.settler.catch_up())


def measure(url: str, *arguments: object) -> None:
    title = f"db {arguments[0]} on {url.partition(':')[0]}"
    command = [sys.executable, "-c", METER, title, "-m", "twodoors", "db", *map(str, arguments)]
    subprocess.run(command, env=environment(database_url=url), check=True)


def main(decisions: int) -> None:
    with tempfile.TemporaryDirectory() as folder, PostgresServer() as postgres:
        path, target = Path(folder, "twodoors.db"), postgres.new_database()
        url = f"sqlite:///{path}"
        measure(url, "upgrade")
        fill(url, decisions)
        print(f"SQLite: {path.stat().st_size / decisions:.0f} bytes a decision")
        measure(url, "backup", Path(folder, "backup.db"))
        measure(url, "copy", target)
        size = postgres.sql("SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables", target)
        print(f"PostgreSQL: {int(size) / decisions:.0f} bytes a decision")
        for each in (url, target):
            measure(each, "verify")
            measure(each, "prune", "--older-than-days=1")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100_000)
