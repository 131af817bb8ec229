"""`twodoors keys`."""

from typing import Annotated, Literal

import typer

app = typer.Typer(name="keys", help="Manage API keys, straight on the database.", no_args_is_help=True)


@app.command()
def create(
    role: Annotated[Literal["admin", "server", "analyst", "metrics"], typer.Option()],
    name: Annotated[str | None, typer.Option(help="Who or what will use it. The history shows this.")] = None,
) -> None:
    """Make a key, and print it alone."""
    from twodoors.cli.database import on_engine

    print(on_engine(lambda engine: engine.keys.create(name, role)))


@app.command("list")
def list_keys() -> None:
    """List every key, revoked ones included. Times are in UTC."""
    from twodoors.cli.database import on_engine
    from twodoors.domain.time import as_datetime

    def when(time: int | None) -> str:
        return "-" if time is None else f"{as_datetime(time):%Y-%m-%d %H:%M}"

    keys = on_engine(lambda engine: engine.keys.ever_made())
    row = "{:<6} {:<8} {:<17} {:<17} {}".format
    print(row("ID", "ROLE", "CREATED", "REVOKED", "NAME"))
    for key in keys:
        # A name must not be able to steer the terminal.
        name = key.name if key.name.isprintable() else repr(key.name)
        print(row(key.id, key.role, when(key.created_at), when(key.revoked_at), name))


@app.command()
def revoke(key_id: Annotated[int, typer.Argument(metavar="ID", help="From `twodoors keys list`.")]) -> None:
    """Revoke a key. Every replica refuses it within a second."""
    from twodoors.cli.database import on_engine

    on_engine(lambda engine: engine.keys.revoke(key_id))
    print(f"Key {key_id} is revoked.")
