"""The fault suite at full size. Name parts to run only those."""

import argparse
import sys
import time

from tests.faults import front
from tests.faults.outages import PROMISED, sit_out
from tests.faults.planted import BUGS
from tests.faults.sites import PostgresSite, Site, SqliteSite, StandbySite
from tests.faults.storms import storm
from tests.support.postgres import find_binaries

POSTGRES_FAULTS = {
    "kill a replica": 18,
    "freeze a replica": 6,
    "rolling restart": 2,
    "crash the database": 18,
    "freeze the database": 10,
    "hold the lock": 6,
    "cut before COMMIT arrives": 20,
    "cut after COMMIT arrives": 20,
}
SQLITE_FAULTS = {"kill a replica": 6, "hold the lock": 6, "exhaust the file size": 8}


def holds(title: str, site: Site, faults: dict[str, int], operations: int) -> bool:
    print(f"\n{title}", flush=True)
    started = time.monotonic()
    outcome = storm(site, faults, operations)
    print(f"  {outcome.faults.total()} faults in {time.monotonic() - started:.0f} s")
    for name, times in (*sorted(outcome.faults.items()), *sorted(outcome.seen.items())):
        print(f"  {times:>11,}  {name}")
    for name, (times, example) in outcome.summary().items():
        print(f"  {times:>11,}  BROKEN: {name}, such as {str(example)[:200]!r}")
    if not outcome.violations:
        print("  Nothing was lost or counted twice, no unit had two arms, and db verify passed.", flush=True)
    return not outcome.violations


def postgres(seed: int) -> bool:
    return holds("Three replicas on PostgreSQL", PostgresSite(seed=seed), POSTGRES_FAULTS, 1_000_000)


def pgbouncer(seed: int) -> bool:
    faults = {name: max(1, times // 5) for name, times in POSTGRES_FAULTS.items()}
    return holds("The same through PgBouncer", PostgresSite(pooled=True, seed=seed), faults, 100_000)


def sqlite(seed: int) -> bool:
    return holds("One process on SQLite", SqliteSite(seed=seed), SQLITE_FAULTS, 100_000)


def failover(seed: int) -> bool:
    return holds("A synchronous standby takes over", StandbySite(seed=seed), {"fail over": 1}, 50_000)


def planted(seed: int) -> bool:
    faults = {"cut before COMMIT arrives": 3, "cut after COMMIT arrives": 3}
    missed = [
        name
        for name, bug in BUGS.items()
        if holds(
            f"Planted, so it must break: {bug.__doc__}", PostgresSite(seed=seed, bug=name), faults, 20_000
        )
    ]
    print(f"\nPlanted bugs caught: {len(BUGS) - len(missed)} of {len(BUGS)}")
    return not missed


def timings(_: int) -> bool:
    print(f"\n{'Seconds':32}{'fallback':>11}{'503':>11}{'resumed':>11}")
    rows = {"Promised": PROMISED}
    for title, site, outages in (
        ("SQLite", SqliteSite(), ("database_locked", "file_full")),
        ("PostgreSQL", PostgresSite(1), ("database_locked", "database_down", "database_frozen")),
        ("PgBouncer", PostgresSite(1, pooled=True), ("database_down", "database_frozen")),
    ):
        with site:
            for outage in outages:
                answers_reads = outage in ("database_locked", "file_full")
                seconds = sit_out(site.replicas[0], getattr(site, outage), answers_reads=answers_reads)
                rows[f"{title}, {outage.replace('_', ' ')}"] = seconds
    for title, seconds in rows.items():
        print(f"{title:32}" + "".join(f"{each:11.2f}" for each in seconds))
    return all(took <= limit for row in rows.values() for took, limit in zip(row, PROMISED, strict=True))


PARTS = {part.__name__: part for part in (postgres, pgbouncer, sqlite, failover, planted, timings)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.faults", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if unknown := set(options.parts) - PARTS.keys():
        parser.error(f"there is no part {min(unknown)}; choose from {', '.join(PARTS)}")
    if missing := front.missing("haproxy", "pgbouncer") + ["postgresql"] * (find_binaries() is None):
        sys.exit(f"Install {' and '.join(missing)} first.")
    failed = [name for name in options.parts or PARTS if not PARTS[name](options.seed)]
    if failed:
        sys.exit(f"\nFailed: {', '.join(failed)}")
    print("\nEvery part passed.")


main()
