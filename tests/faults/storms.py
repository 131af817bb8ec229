"""Faults one after another, under load."""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import NamedTuple

from tests.faults.load import MARKER, Load
from tests.faults.sites import Site

Fault = Callable[[Site, Load], None]
_SMALL_BATCH, _LARGE_BATCH = 20, 400


def _outage(begin: Callable[[Site], AbstractContextManager], longest: float) -> Fault:
    """It lasts until the client has felt it, and then for a random time more."""

    def fault(site: Site, load: Load) -> None:
        with begin(site):
            load.wait_for("refused")
            time.sleep(site.rng.uniform(0, longest))

    return fault


def _cut(*, delivered: bool) -> Fault:
    def fault(site: Site, _: Load) -> None:
        assert site.wire.cut_commit(MARKER, delivered=delivered).wait(60), "no COMMIT came to be cut"

    return fault


def _freeze_replica(site: Site, _: Load) -> None:
    with site.replica_frozen():
        time.sleep(site.rng.uniform(1, 3))


FAULTS: dict[str, Fault] = {
    "kill a replica": lambda site, _: site.kill_replica(),
    "freeze a replica": _freeze_replica,
    "rolling restart": lambda site, _: site.restart_in_turn(),
    "crash the database": _outage(lambda site: site.database_down(), 0.5),
    "freeze the database": _outage(lambda site: site.database_frozen(), 2.5),
    "hold the lock": _outage(lambda site: site.database_locked(), 2.5),
    "cut before COMMIT arrives": _cut(delivered=False),
    "cut after COMMIT arrives": _cut(delivered=True),
    "exhaust the file size": _outage(lambda site: site.file_full(site.rng.randrange(200_000)), 0.5),
    "fail over": lambda site, _: site.fail_over(alone_for=5),
}


class Outcome(NamedTuple):
    faults: Counter[str]
    seen: Counter[str]
    violations: Mapping[str, list[object]]

    def summary(self) -> dict[str, tuple[int, object]]:
        """How often each promise was broken, and one example."""
        return {name: (len(found), found[0]) for name, found in self.violations.items()}


def storm(site: Site, faults: Mapping[str, int], operations: int) -> Outcome:
    """Deal these faults in random order, spread over at least this many acknowledged operations."""
    order = list(Counter(faults).elements())
    site.rng.shuffle(order)
    with site:
        with Load(site.url, site.rng.randrange(2**32)) as load:
            for dealt, name in enumerate([*order, None], 1):
                due = operations * dealt // (len(order) + 1) - load.seen["operations"]
                load.batch_size = _LARGE_BATCH if due > 10 * _SMALL_BATCH else _SMALL_BATCH
                load.wait_for("operations", max(due, 5 * _SMALL_BATCH))
                if name:
                    print(f"  after {load.seen['operations']:>9,} operations: {name}", flush=True)
                    FAULTS[name](site, load)
        load.audit(site.database_url)
    return Outcome(Counter(order), load.seen, load.violations)
