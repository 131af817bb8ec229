"""`twodoors experiments`."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

app = typer.Typer(
    name="experiments",
    help="Manage the experiments of the service at TWODOORS_URL, with the key in TWODOORS_API_KEY.",
    no_args_is_help=True,
)

Key = Annotated[str, typer.Argument(help="The experiment's key.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@app.command("list")
def list_all(as_json: AsJson = False) -> None:
    """List every experiment."""
    from twodoors.cli.experiment_text import listing
    from twodoors.cli.remote import service

    with service() as client:
        experiments = client.experiments()
    print(json.dumps(experiments, indent=2) if as_json else listing(experiments))


@app.command()
def create(
    key: Key,
    arms: Annotated[list[str], typer.Argument(help="The arms' keys, control first.")],
    policy: Annotated[str, typer.Option(help="A policy's type, such as thompson.")] = "epsilon_greedy",
    epsilon: Annotated[float | None, typer.Option(help="How much epsilon_greedy explores.")] = None,
    reward: Annotated[Literal["numeric", "binary"] | None, typer.Option()] = None,
    goal: Annotated[str | None, typer.Option(help="The goal whose rewards steer the policy.")] = None,
    window_seconds: Annotated[int | None, typer.Option(help="How long a decision takes rewards.")] = None,
    traffic: Annotated[float, typer.Option(help="The share of units to enrol.")] = 1.0,
    sticky: Annotated[bool, typer.Option(help="Whether a unit keeps its first arm.")] = True,
    description: str = "",
) -> None:
    """Start an experiment. For payloads and other settings, use `apply`."""
    from twodoors.cli.experiment_text import headline
    from twodoors.cli.remote import service

    rules = {"type": reward, "goal": goal, "window_seconds": window_seconds}
    with service() as client:
        experiment = client.create_experiment(
            key,
            arms,
            policy={"type": policy} | ({} if epsilon is None else {"epsilon": epsilon}),
            reward={name: value for name, value in rules.items() if value is not None},
            traffic=traffic,
            sticky=sticky,
            description=description,
        )
    print(headline(experiment))


@app.command()
def show(
    key: Key,
    run: Annotated[int | None, typer.Option(min=1, help="An earlier run.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show an experiment's settings, numbers and verdict."""
    from twodoors.cli.experiment_text import details
    from twodoors.cli.remote import service

    with service() as client:
        experiment = client.experiment(key, run=run)
        stats = client.stats(key, run=experiment["run"])
    print(json.dumps({**experiment, "stats": stats}, indent=2) if as_json else details(experiment, stats))


@app.command()
def pause(key: Key) -> None:
    """Serve everyone the control, and count nobody."""
    from twodoors.cli.experiment_text import headline
    from twodoors.cli.remote import service

    with service() as client:
        print(headline(client.pause(key)))


@app.command()
def resume(key: Key) -> None:
    """Undo a pause. Units get the arms that they had."""
    from twodoors.cli.experiment_text import headline
    from twodoors.cli.remote import service

    with service() as client:
        print(headline(client.resume(key)))


@app.command()
def conclude(key: Key, winner: Annotated[str, typer.Argument(help="The arm to serve.")]) -> None:
    """Serve everyone the winner."""
    from twodoors.cli.experiment_text import headline
    from twodoors.cli.remote import service

    with service() as client:
        print(headline(client.conclude(key, winner)))


@app.command()
def apply(
    file: Annotated[Path, typer.Argument(help="A TOML or JSON file of experiments.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what differs, and change nothing.")] = False,
    new_run: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY", help="Let this experiment start a new run, if its changes need one."),
    ] = None,
) -> None:
    """Make the service match a file. No data is destroyed."""
    from twodoors.cli.experiment_diff import step_lines
    from twodoors.cli.experiment_file import read_specs
    from twodoors.cli.experiment_plan import plan
    from twodoors.cli.remote import service

    specs = read_specs(file)
    with service() as client:
        for step in plan(client, specs, new_run or ()):
            if not dry_run:
                step.carry_out(client)
            print(*step_lines(step, dry_run=dry_run), sep="\n", flush=True)
