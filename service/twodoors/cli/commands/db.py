"""`twodoors db`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from twodoors.domain.runs import Run
    from twodoors.engine.engine import Engine

app = typer.Typer(
    name="db", help="Look after the database that TWODOORS_DATABASE_URL names.", no_args_is_help=True
)
_MAX_DAYS = 36_500


@app.command()
def upgrade() -> None:
    """Create the database, or bring its schema up to date."""
    import asyncio

    from twodoors.settings import load_settings
    from twodoors.store import schema
    from twodoors.store.urls import database_at

    async def work() -> None:
        database = database_at(load_settings().database_url)
        try:
            await schema.upgrade(database)
        finally:
            await database.close()

    asyncio.run(work())
    print("The schema is up to date.")


@app.command()
def verify() -> None:
    """Recompute every total from the ledger, and exit with 1 on a difference. The service may be running."""
    from twodoors.cli.database import on_engine
    from twodoors.engine.upkeep import verifying
    from twodoors.errors import ConflictError

    async def work(engine: "Engine") -> None:
        runs = decisions = rewards = differing = 0
        async for audit in verifying.verify(engine.catalogs):
            runs, decisions, rewards = runs + 1, decisions + audit.decisions, rewards + audit.rewards
            differing += bool(audit.differences)
            for difference in audit.differences:
                print(f"{_name(audit.run)}: {difference}.", flush=True)
        if differing:
            raise ConflictError(
                "totals_differ",
                f"Totals differ from the ledger in {differing} of {runs} runs. Restore a backup, or reset "
                "those experiments.",
            )
        print(
            f"Every total matches the ledger. Runs: {runs:,}. Decisions: {decisions:,}. Rewards: {rewards:,}."
        )

    on_engine(work)


@app.command()
def backup(file: Annotated[Path, typer.Argument(help="A file that does not exist yet.")]) -> None:
    """Write a SQLite database to a file that can be served as it is. The service may be running."""
    from twodoors.cli.database import on_engine
    from twodoors.engine.upkeep import moving

    on_engine(lambda engine: moving.back_up(engine.database, file))
    print(f"Wrote {file} ({file.stat().st_size:,} bytes).")


@app.command()
def copy(
    target: Annotated[str, typer.Argument(help="A postgresql:// URL. PGPASSWORD may hold its password.")],
) -> None:
    """Copy a SQLite database to an empty PostgreSQL one, and compare every row. Stop the service first."""
    import asyncio

    from pydantic import ValidationError

    from twodoors.engine.upkeep import moving
    from twodoors.errors import InvalidError
    from twodoors.settings import Settings, load_settings
    from twodoors.store.urls import database_at

    source = load_settings().database_url
    try:
        Settings(database_url=target)
    except ValidationError as error:
        cause = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise InvalidError("invalid_database_url", f"The target {cause}.") from None

    async def work() -> None:
        old, new = database_at(source), database_at(target)
        try:
            await moving.copy(old, new, lambda table, rows: print(f"{rows:>13,}  {table}", flush=True))
        finally:
            await old.close()
            await new.close()

    asyncio.run(work())
    print(
        "Every row was copied and read back. Set TWODOORS_DATABASE_URL to the target, and start the service."
    )


@app.command()
def prune(
    older_than_days: Annotated[
        float, typer.Option(min=0, max=_MAX_DAYS, help="Keep what is newer than this.")
    ],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count, and delete nothing.")] = False,
) -> None:
    """Delete old decisions with their rewards. The service may be running.

    Totals, verdicts and time series stay, and so does each unit's arm in an experiment that is running
    or paused. Pruned decisions can no longer be exported.
    """
    import math

    from twodoors.cli.database import on_engine
    from twodoors.domain.time import SECOND
    from twodoors.engine.upkeep import pruning

    if math.isnan(older_than_days):
        raise typer.BadParameter("It must be a number.", param_hint="--older-than-days")
    age = round(older_than_days * 86400 * SECOND)

    async def work(engine: "Engine") -> None:
        total = 0
        async for run, removed in pruning.prune(engine.database, engine.catalogs, age, dry_run=dry_run):
            total += removed
            if removed:
                print(f"{removed:>13,}  {_name(run)}", flush=True)
        print(f"Decisions {'that would be ' * dry_run}pruned: {total:,}.")

    on_engine(work)


def _name(run: "Run") -> str:
    return f"{run.spec.key}, run {run.number}"
