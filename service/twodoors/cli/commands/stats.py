"""`twodoors stats`."""

import json
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def stats(
    key: Annotated[str, typer.Argument(help="The experiment's key.")],
    by: Annotated[
        str | None, typer.Option(metavar="FIELD", help="Break the results down by one of its segments.")
    ] = None,
    run: Annotated[int | None, typer.Option(min=1, help="Which of its runs. [default: the latest]")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show an experiment's verdict and numbers, from TWODOORS_URL."""
    from twodoors.cli.remote import service
    from twodoors.cli.stats_text import breakdown, results

    with service() as client:
        found = client.stats(key, run=run) if by is None else client.segments(key, by, run=run)
    describe = results if by is None else breakdown
    print(json.dumps(found, indent=2) if as_json else describe(found))
