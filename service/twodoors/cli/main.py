"""The `twodoors` entry point."""

import importlib
import pkgutil
import sys

import typer

from twodoors.cli import commands
from twodoors.errors import TwodoorsError

app = typer.Typer(
    help="A/B tests and recommendations that learn while they run.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for module in pkgutil.iter_modules(commands.__path__):
    app.add_typer(importlib.import_module(f"{commands.__name__}.{module.name}").app)


def main() -> None:
    try:
        app()
    except TwodoorsError as error:
        sys.exit(f"twodoors: {error}")
