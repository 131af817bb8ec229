"""A comparison as progress bars and tables."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Table

from twodoors.simulator.comparison import COLUMNS, Comparison
from twodoors.simulator.runner import Observer

_ARMS_SHOWN = 12


@contextmanager
def progress_bars(visitors: int) -> Iterator[Callable[[str], Observer]]:
    """Give a function that starts a bar. Bars go to standard error, and only if it is a terminal."""
    console = Console(stderr=True)
    label = TextColumn("{task.description}", markup=False)
    columns = (label, BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bars:

        def start(name: str) -> Observer:
            bar = bars.add_task(name, total=visitors)
            return lambda step: bars.update(bar, completed=step.visitors)

        yield start


def show(comparison: Comparison) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    console.print(f"{comparison.scenario.name}: {comparison.heading()}")
    console.print(_table(COLUMNS, comparison.rows()))

    keys, means = comparison.scenario.keys, comparison.true_means
    shares = [comparison.shares(label) for label in comparison.outcomes]
    shown = sorted(means.argsort()[-_ARMS_SHOWN:])
    rows = [(keys[arm], f"{means[arm]:.4g}", *(f"{share[arm]:.1%}" for share in shares)) for arm in shown]
    console.print("Share of visitors" + (f", best {len(shown)} arms" if len(shown) < len(keys) else ""))
    console.print(_table(("Arm", "True mean", *comparison.outcomes), rows))
    console.print("Regret is the reward lost against always serving the best arm (± at 95%).")
    console.print("One run in ten loses more than the unlucky run.")


def _table(columns: tuple[str, ...], rows: list[tuple[str, ...]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column(columns[0], overflow="fold", width=min(max(len(row[0]) for row in [columns, *rows]), 26))
    for column in columns[1:]:
        table.add_column(column, justify="right", overflow="fold")
    for row in rows:
        table.add_row(*row)
    return table
