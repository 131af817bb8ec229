"""A replay's progress and results, for a terminal."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from twodoors.cli.columns import printable, table
from twodoors.simulator.live.replay import Replay

_ARMS_SHOWN = 12
_LINE_SECONDS = 5
_BEHIND = 0.8


@contextmanager
def progress(key: str, visitors: int) -> Iterator[Callable[[int], None]]:
    """On standard error: a bar on a terminal, and elsewhere a line now and then."""
    console = Console(stderr=True)
    if console.is_terminal:
        columns = (TextColumn(key, markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
        with Progress(*columns, console=console, transient=True) as bars:
            bar = bars.add_task(key, total=visitors)
            yield lambda done: bars.update(bar, completed=done)
        return
    next_at = time.monotonic()

    def write(done: int) -> None:
        nonlocal next_at
        if time.monotonic() >= next_at:
            next_at = time.monotonic() + _LINE_SECONDS
            print(f"{key}: {done:,} of {visitors:,} visitors", file=sys.stderr, flush=True)

    yield write


def results(replay: Replay, label: str) -> str:
    plan = replay.traffic.plan
    heading = f"{plan.scenario.name} with {label}: {plan.scenario.visitors:,} visitors, seed {plan.seed}"
    return "\n\n".join([printable(heading), _arms(replay), table(list(_figures(replay)))])


def _arms(replay: Replay) -> str:
    arms = replay.arms()
    shown = set(sorted(arms, key=lambda arm: -arm.n)[:_ARMS_SHOWN])
    rows = [
        (arm.key, f"{arm.share:.1%}", f"{arm.n:,}", f"{arm.q:.4f}", f"{arm.true_mean:.4f}")
        for arm in arms
        if arm in shown
    ]
    rest = f"\nThe {len(arms) - len(rows):,} arms served least are in --json." * (len(arms) > len(rows))
    return table([("ARM", "SHARE", "N", "Q", "TRUE MEAN"), *rows]) + rest


def _figures(replay: Replay) -> Iterator[tuple[str, str]]:
    traffic = replay.traffic
    plan, books, meter = traffic.plan, traffic.books, traffic.meter
    rate = books.visitors / replay.seconds
    yield "Regret", f"{books.regret:,.1f} lost against always serving the best arm"
    yield (
        "Throughput",
        f"{rate:,.0f} visitors and {replay.requests / replay.seconds:,.0f} requests a second, "
        f"for {replay.seconds:.1f} s",
    )
    batched = f", for batches of up to {plan.batch_size:,}" * (plan.batch_size > 1)
    for name, latencies in (("Choose", meter.choose), ("Reward", meter.reward)):
        if latencies:
            p50, p99 = map(latencies.milliseconds, (0.5, 0.99))
            yield name, f"p50 {p50:.1f} ms, p99 {p99:.1f} ms{batched}"
    if plan.pace:
        behind = f", behind the planned {plan.pace:,.0f} visitors a second" * (rate < _BEHIND * plan.pace)
        yield "Time", f"{plan.compression:,.0f} times real time{behind}"
    counts = {
        "returning visitors": books.returns,
        "retries": books.retries,
        "late rewards": books.late,
        "rewards sent early to make their window (lower --rate)": traffic.outbox.hurried,
        "visitors not counted": books.uncounted,
        "resent after a fallback or an outage": meter.resent,
    }
    if extras := [f"{name}: {count:,}" for name, count in counts.items() if count]:
        yield "Also", ", ".join(extras)
    yield "Experiment", f"{traffic.key}, with a reward window of {plan.window_seconds:,} s"
    yield "Check", "FAILED" if replay.differences else "The service's N and Q match the replay's own tally."
