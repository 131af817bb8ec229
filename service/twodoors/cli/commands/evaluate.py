"""`twodoors evaluate`."""

import json
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

app = typer.Typer()

_CANNOT_ANSWER = 3


class Missing(StrEnum):
    zero = "zero"
    ignore = "ignore"


def _column(holds: str, default: str) -> Any:
    return typer.Option(metavar="COLUMN", help=f"The column of {holds}. [default: {default}]")


@app.command()
def evaluate(
    file: Annotated[Path | None, typer.Argument(help="A CSV or JSON Lines log, one row a decision.")] = None,
    experiment: Annotated[
        str | None, typer.Option(metavar="KEY", help="Read this experiment's log from TWODOORS_URL instead.")
    ] = None,
    run: Annotated[int | None, typer.Option(min=1, help="Which of its runs. [default: the latest]")] = None,
    target: Annotated[
        list[str] | None,
        typer.Option(
            "--target",
            "-t",
            help="uniform, arm:KEY, a policy's type or its JSON. Repeat it to compare. [default: uniform]",
        ),
    ] = None,
    arm: Annotated[str | None, _column("the arm served", "arm")] = None,
    reward: Annotated[str | None, _column("its reward", "reward")] = None,
    probability: Annotated[str | None, _column("the chance that it had", "probability")] = None,
    probabilities: Annotated[str | None, _column("every arm's chance, as JSON", "probabilities")] = None,
    time: Annotated[str | None, _column("the time to order rows by", "decided_at")] = None,
    settled: Annotated[str | None, _column("whether the reward is final", "settled")] = None,
    slot: Annotated[str | None, _column("the place in a slate, from 1", "slot")] = None,
    unit: Annotated[str | None, _column("the visitor", "unit_id")] = None,
    context: Annotated[str | None, _column("the context, as JSON", "context")] = None,
    missing: Annotated[Missing | None, typer.Option(help="What an empty reward means.")] = None,
    assume_uniform: Annotated[
        bool, typer.Option("--assume-uniform", help="The log has no probabilities, but split evenly.")
    ] = False,
    offered_only: Annotated[
        bool,
        typer.Option("--offered-only", help="Targets choose among the arms that each row gave a chance."),
    ] = False,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the targets' draws.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
) -> None:
    """Estimate from a log what another policy would have earned.

    Exits with 3 if the log can answer for none of the targets.
    """
    from twodoors import evaluation
    from twodoors.cli.remote import service
    from twodoors.errors import InvalidError
    from twodoors.evaluation.text import describe

    targets = [evaluation.parse_target(text) for text in target or ["uniform"]]
    columns = {
        "arm": arm,
        "reward": reward,
        "probability": probability,
        "probabilities": probabilities,
        "time": time,
        "settled": settled,
        "slot": slot,
        "unit": unit,
        "context": context,
    }
    layout = evaluation.Layout(
        {role: name for role, name in columns.items() if name is not None},
        {name: kind for each in targets for name, kind in each.features.items()},
        None if missing is None else missing.value,
        assume_uniform,
    )
    try:
        if file is not None and experiment is None and run is None:
            log = evaluation.read_file(file, layout)
        elif file is None and experiment is not None:
            with service() as client:
                log = evaluation.read_export(client.export(experiment, "jsonl", run=run), layout)
        else:
            raise InvalidError("no_log", "Name one log: a file, or --experiment KEY with an optional --run.")
        report = evaluation.evaluate(log, targets, seed, offered_only=offered_only)
    except InvalidError as error:
        if error.code not in ("empty_log", "no_signal"):
            raise
        refusal = {"code": error.code, "message": error.detail}
        typer.echo(json.dumps({"refusal": refusal}, indent=2) if as_json else error.detail)
        raise typer.Exit(_CANNOT_ANSWER) from None
    typer.echo(json.dumps(asdict(report), indent=2) if as_json else describe(report))
    if all(answer.refusal for answer in report.targets):
        raise typer.Exit(_CANNOT_ANSWER)
