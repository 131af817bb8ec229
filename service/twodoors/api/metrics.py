"""The meters of every worker, as Prometheus text."""

import asyncio
import json
import logging
import secrets
import time
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from pathlib import Path

from prometheus_client import Metric, ProcessCollector

from twodoors.api.meters import LATENCY_BOUNDS, Meters
from twodoors.engine.engine import Engine

log = logging.getLogger(__name__)

Sample = tuple[str, str, dict[str, str], float]
"""A family, the suffix of the series, its labels and its value."""

_SHARE_SECONDS = 1
_ALIVE_SECONDS = 5
_BATCH_BOUNDS = (1, 2, 5, 10, 25, 50, 100, 250, 500, 1000)
_FAMILIES = {
    "decisions": ("counter", "Answers to choose, by reason."),
    "rewards": ("counter", "Rewards, by status."),
    "requests": ("counter", "HTTP requests, by route and status."),
    "request_seconds": ("histogram", "Time from a request's headers to the start of its answer."),
    "shed": ("counter", "Connections cut short before any route answered, by cause."),
    "batch_size": ("histogram", "Items in each committed transaction."),
    "queue_depth": ("gauge", "Items waiting for a transaction."),
    "settling_lag_seconds": ("gauge", "How far settling is behind the windows that have closed."),
    "database_up": ("gauge", "1 if every worker heard from the database in the last second."),
    "workers": ("gauge", "Worker processes that are reporting."),
    "resident_memory_bytes": ("gauge", "Resident memory of the workers."),
}
_NOT_SUMMED = {"settling_lag_seconds": max, "database_up": min}


class Metrics:
    """Workers pass their samples to each other as files in `folder`. A lone worker needs none."""

    def __init__(self, meters: Meters, engine: Engine, folder: Path | None) -> None:
        self._meters = meters
        self._engine = engine
        self._file = folder / f"{secrets.token_hex(8)}.json" if folder else None
        self._process = ProcessCollector(registry=None)

    async def keep_sharing(self) -> None:
        try:
            while self._file:
                self._share(self._file)
                await asyncio.sleep(_SHARE_SECONDS)
        finally:
            if self._file:
                self._share(self._file)

    def collect(self) -> Iterator[Metric]:
        series: dict[str, dict[tuple[str, tuple[tuple[str, str], ...]], list[float]]] = {}
        for family, suffix, labels, value in self._of_all_workers():
            series.setdefault(family, {}).setdefault((suffix, tuple(labels.items())), []).append(value)
        for family, (kind, description) in _FAMILIES.items():
            metric = Metric(f"twodoors_{family}", description, kind)
            for (suffix, pairs), values in series.get(family, {}).items():
                value = _NOT_SUMMED[family](values) if family in _NOT_SUMMED else sum(values)
                metric.add_sample(metric.name + suffix, dict(pairs), value)
            yield metric

    def _of_all_workers(self) -> Iterator[Sample]:
        if self._file is None:
            yield from self._samples()
            return
        # Its own samples go through the file too, or the next worker to be asked could report less.
        self._share(self._file)
        for file in self._file.parent.glob("*.json"):
            # A dead worker's counts stand, and its gauges do not.
            alive = time.time() - file.stat().st_mtime < _ALIVE_SECONDS
            yield from (each for each in json.loads(file.read_text()) if alive or each[1])

    def _share(self, file: Path) -> None:
        draft = file.with_suffix(".draft")
        try:
            # Something that tidies temporary files may have removed it.
            file.parent.mkdir(0o700, exist_ok=True)
            draft.write_text(json.dumps(list(self._samples())))
            draft.replace(file)
        except OSError as error:
            log.warning("metrics not shared with other workers: %s", error)

    def _samples(self) -> Iterator[Sample]:
        meters, engine = self._meters, self._engine
        yield from _counter("decisions", "reason", meters.decisions())
        yield from _counter("rewards", "status", meters.rewards())
        yield from _counter("shed", "cause", meters.shed)
        for route, meter in meters.routes.items():
            for status, count in meter.statuses.items():
                yield "requests", "_total", {"route": route, "status": str(status)}, count
            yield from _histogram(
                "request_seconds", {"route": route}, LATENCY_BOUNDS, meter.latencies, meter.seconds
            )
        batches, items = [0] * (len(_BATCH_BOUNDS) + 1), 0
        for size, count in engine.writer.batch_sizes.items():
            batches[bisect_left(_BATCH_BOUNDS, size)] += count
            items += size * count
        yield from _histogram("batch_size", {}, _BATCH_BOUNDS, batches, items)
        yield "queue_depth", "", {}, engine.writer.queued_items
        yield "database_up", "", {}, int(engine.catalogs.is_recent)
        yield "settling_lag_seconds", "", {}, engine.settler.lag_seconds
        yield "workers", "", {}, 1
        for metric in self._process.collect():
            if metric.name == "process_resident_memory_bytes":
                yield "resident_memory_bytes", "", {}, metric.samples[0].value


def _counter(family: str, label: str, counts: Mapping[str, int]) -> Iterator[Sample]:
    return ((family, "_total", {label: name}, count) for name, count in counts.items())


def _histogram(
    family: str, labels: dict[str, str], bounds: Sequence[float], counts: Sequence[int], total: float
) -> Iterator[Sample]:
    for bound, count in zip(
        (*(str(float(each)) for each in bounds), "+Inf"), accumulate(counts), strict=True
    ):
        yield family, "_bucket", labels | {"le": bound}, count
    yield family, "_count", labels, sum(counts)
    yield family, "_sum", labels, total
