"""`twodoors demo`."""

from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def demo(
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Default: 8000, or a free one if that is taken.")
    ] = None,
    duration: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=366 * 86400,
            metavar="SECONDS",
            help="How long the dashboard stays. Default: until Ctrl-C, or if the output is not a terminal, "
            "until every experiment has its verdict.",
        ),
    ] = None,
    browser: Annotated[bool, typer.Option(help="On a terminal, open the dashboard.")] = True,
) -> None:
    """Watch simulated visitors teach a throw-away service."""
    from twodoors.cli.demo.tour import run

    run(port, duration, browse=browser)
