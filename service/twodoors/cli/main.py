"""The `twodoors` entry point."""

import io
import os
import sys

import typer

from twodoors.cli.commands import db, demo, evaluate, experiments, export, keys, serve, simulate, stats
from twodoors.errors import TwodoorsError

app = typer.Typer(
    help="A/B tests and recommendations that learn while they run.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for module in (serve, demo, stats, export, simulate, evaluate, experiments, keys, db):
    app.add_typer(module.app)


def main() -> None:
    # The matrices here are small, and numpy's threads would only spin on the cores that serve.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Users' text may not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except TwodoorsError as error:
        sys.exit(f"twodoors: {error}")
