"""`twodoors simulate`: see what policies would earn on traffic like yours."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

app = typer.Typer()

DEFAULT_POLICIES = ("fixed", "epsilon_greedy", "thompson")
DEFAULT_LIVE_POLICY = "epsilon_greedy"
CONTEXTUAL_POLICY = "linear_thompson"


@app.command()
def simulate(
    source: Annotated[
        str | None,
        typer.Argument(
            metavar="SCENARIO",
            help="two-doors, testbed, three, ten, revenue, delay, slow-best, switch, weekly, "
            "segments, no-segments, shelf or personal-shelf; a .toml or "
            ".json description; or a .csv of past results (arm, impressions, conversions).",
        ),
    ] = None,
    arm: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=RATE", help="Instead of a scenario, once an arm: a=0.04, a=4% or a=4%x60."),
    ] = None,
    policy: Annotated[
        list[str] | None,
        typer.Option(
            "--policy",
            "-p",
            metavar="POLICY",
            help="Repeat to compare: thompson, epsilon_greedy:epsilon=0.05, or the API's JSON. "
            f"Default: {', '.join(DEFAULT_POLICIES)}. With --url: {DEFAULT_LIVE_POLICY}. "
            f"Where visitors have features, also {CONTEXTUAL_POLICY}.",
        ),
    ] = None,
    visitors: Annotated[int | None, typer.Option(help="Visitors in one run.")] = None,
    visitors_per_day: Annotated[float | None, typer.Option(help="How fast they come.")] = None,
    delay_hours: Annotated[
        float | None, typer.Option(help="The mean wait for a reward, on every arm.")
    ] = None,
    window_hours: Annotated[float | None, typer.Option(help="The reward window.")] = None,
    runs: Annotated[
        int | None, typer.Option(min=1, help="Runs to average. Default: as many as take a few seconds.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same figures.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")] = False,
    report: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Also write an offline HTML page with charts.")
    ] = None,
    url: Annotated[
        str | None,
        typer.Option(
            help="Replay the scenario against the service at this address, in a new experiment, and check "
            "its N and Q. It needs an admin key in TWODOORS_API_KEY."
        ),
    ] = None,
    concurrency: Annotated[
        int | None, typer.Option(min=1, max=256, help="With --url: connections. Default: 16.")
    ] = None,
    batch: Annotated[
        int | None,
        typer.Option(
            min=1, max=1000, help="With --url: visitors a request. Default: 1, or 50 above 10,000 visitors."
        ),
    ] = None,
    rate: Annotated[
        float | None,
        typer.Option(
            min=1, max=1e6, help="With --url: visitors a second. It sets how far time is compressed."
        ),
    ] = None,
    retries: Annotated[
        float | None, typer.Option(min=0, max=1, help="With --url: the share of requests that is sent twice.")
    ] = None,
    returning: Annotated[
        float | None, typer.Option(min=0, max=1, help="With --url: return visits for each new visitor.")
    ] = None,
) -> None:
    """See what policies would earn on traffic like yours, in this process or against a running service."""
    from twodoors.errors import InvalidError
    from twodoors.simulator import terminal
    from twodoors.simulator.comparison import compare
    from twodoors.simulator.report import render
    from twodoors.simulator.sources import load_scenario, parse_policy

    scenario = load_scenario(
        source,
        arm or (),
        delay_hours,
        visitors=visitors,
        visitors_per_day=visitors_per_day,
        window_hours=window_hours,
    )
    contextual = [CONTEXTUAL_POLICY] if scenario.features else []
    sending = _given(concurrency=concurrency, batch=batch, rate=rate, retries=retries, returning=returning)
    if url is not None:
        from twodoors.cli.replaying import replay_all
        from twodoors.simulator.live.plan import Plan

        if misplaced := _given(runs=runs, report=report):
            raise InvalidError(
                "bad_option",
                f"--{min(misplaced)} is for simulating in process. Leave out either it or --url.",
            )
        texts = policy or [DEFAULT_LIVE_POLICY, *contextual]
        plans = {text: Plan(scenario, parse_policy(text, scenario), seed, **sending) for text in texts}
        replay_all(url, plans, as_json=as_json)
        return
    if sending:
        raise InvalidError("bad_option", f"--{min(sending)} is for a running service. Name one with --url.")
    policies = {text: parse_policy(text, scenario) for text in policy or [*DEFAULT_POLICIES, *contextual]}
    if report and source and report.resolve() == Path(source).resolve():
        raise InvalidError("bad_report", f"The report would overwrite {source}. Give it another name.")
    with terminal.progress_bars(scenario.visitors) as progress:
        comparison = compare(scenario, policies, runs, seed, progress)
    if as_json:
        typer.echo(json.dumps(comparison.as_json()))
    else:
        terminal.show(comparison)
    if report:
        try:
            report.write_text(render(comparison), encoding="utf-8")
        except OSError as error:
            raise InvalidError(
                "bad_report", f"Cannot write {report}: {error.strerror}. Check the path."
            ) from None
        typer.echo(f"Wrote {report}", err=True)


def _given(**options: object) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
