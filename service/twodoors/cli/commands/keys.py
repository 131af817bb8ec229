"""`twodoors keys`."""

from typing import Annotated, Literal

import typer

app = typer.Typer(name="keys", help="Manage API keys, straight on the database.", no_args_is_help=True)


@app.command()
def create(
    role: Annotated[Literal["admin", "server", "analyst", "metrics"], typer.Option()],
    name: Annotated[str, typer.Option(help="Who or what will use it. The history shows this.")] = "",
) -> None:
    """Make a key, and print it alone."""
    from twodoors.cli.database import on_engine

    print(on_engine(lambda engine: engine.keys.create(name or role, role)))
