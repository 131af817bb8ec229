"""Creating, reading and changing experiments."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import Body, Path, Query
from pydantic import BaseModel, BeforeValidator, Field

from twodoors.api.guard import Actor, TheEngine, allow, guarded_router
from twodoors.api.parameters import Key, RunNumber
from twodoors.domain.edits import Patch
from twodoors.domain.experiments import ArmOrKey, ArmPatch, Arms, Spec
from twodoors.domain.fields import Model, Text
from twodoors.domain.runs import Run, Status
from twodoors.domain.time import as_datetime

router = guarded_router("Experiments")
_READERS = allow("analyst")


class Experiment(Spec):
    status: Status
    winner: str | None
    run: int
    started_at: datetime
    ended_at: datetime | None


class ExperimentPage(BaseModel):
    experiments: list[Experiment]
    next: str | None = Field(description="Pass it as `after` for the next page.")


class Conclusion(Model):
    winner: Text


class Change(BaseModel):
    run: int
    at: datetime
    action: str
    actor: str = Field(description="The name of the key that made the change.")
    changes: dict[str, Any] = Field(description="`from` and `to` for each setting that changed.")


class History(BaseModel):
    experiment: str
    history: list[Change]


def _as_list(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _shown(run: Run) -> Experiment:
    return Experiment.model_construct(
        **vars(run.spec),
        status=run.status,
        winner=run.winner_key,
        run=run.number,
        started_at=as_datetime(run.started_at),
        ended_at=None if run.ended_at is None else as_datetime(run.ended_at),
    )


@router.post("/experiments", status_code=201)
async def create_experiment(
    spec: Annotated[
        Spec,
        Body(
            examples=[
                {"key": "checkout", "arms": ["control", {"key": "green", "payload": {"color": "#0a0"}}]}
            ]
        ),
    ],
    engine: TheEngine,
    actor: Actor,
) -> Experiment:
    """It runs at once. The first arm is the control."""
    return _shown(await engine.experiments.create(spec, actor))


@router.get("/experiments", openapi_extra=_READERS)
async def list_experiments(
    engine: TheEngine, after: str = "", limit: Annotated[int, Query(ge=1, le=1000)] = 100
) -> ExperimentPage:
    """In the order of their keys."""
    runs = (await engine.catalogs.fresh()).current
    keys = sorted(key for key in runs if key > after)
    return ExperimentPage(
        experiments=[_shown(runs[key]) for key in keys[:limit]],
        next=keys[limit - 1] if keys[limit:] else None,
    )


@router.get("/experiments/{key}", openapi_extra=_READERS)
async def read_experiment(key: Key, engine: TheEngine, run: RunNumber = None) -> Experiment:
    return _shown((await engine.catalogs.fresh()).run(key, run))


@router.patch("/experiments/{key}")
async def change_experiment(
    key: Key,
    patch: Annotated[Patch, Body(examples=[{"policy": {"type": "epsilon_greedy", "epsilon": 0.2}}])],
    engine: TheEngine,
    actor: Actor,
) -> Experiment:
    """No number is lost. A change that would alter what a run's numbers mean needs a reset."""
    return _shown(await engine.experiments.update(key, patch, actor))


@router.post("/experiments/{key}/arms", status_code=201)
async def add_arms(
    key: Key,
    arms: Annotated[
        Arms,
        BeforeValidator(_as_list, json_schema_input_type=ArmOrKey | Arms),
        Body(examples=[{"key": "blue"}]),
    ],
    engine: TheEngine,
    actor: Actor,
) -> Experiment:
    """One arm or a list of them. Units that have an arm keep it."""
    return _shown(await engine.experiments.add_arms(key, arms, actor))


@router.patch("/experiments/{key}/arms/{arm:path}")
async def change_arm(
    key: Key,
    arm: Annotated[Text, Path(examples=["blue"])],
    change: Annotated[ArmPatch, Body(examples=[{"retired": True}])],
    engine: TheEngine,
    actor: Actor,
) -> Experiment:
    return _shown(await engine.experiments.update_arm(key, arm, change, actor))


@router.post("/experiments/{key}/pause")
async def pause_experiment(key: Key, engine: TheEngine, actor: Actor) -> Experiment:
    """Everyone is served the control. Earlier decisions still take rewards."""
    return _shown(await engine.experiments.pause(key, actor))


@router.post("/experiments/{key}/resume")
async def resume_experiment(key: Key, engine: TheEngine, actor: Actor) -> Experiment:
    return _shown(await engine.experiments.resume(key, actor))


@router.post("/experiments/{key}/conclude")
async def conclude_experiment(
    key: Key,
    conclusion: Annotated[Conclusion, Body(examples=[{"winner": "green"}])],
    engine: TheEngine,
    actor: Actor,
) -> Experiment:
    """Everyone is served the winner. Earlier decisions still take rewards."""
    return _shown(await engine.experiments.conclude(key, conclusion.winner, actor))


@router.post("/experiments/{key}/reset")
async def reset_experiment(
    key: Key, engine: TheEngine, actor: Actor, patch: Annotated[Patch | None, Body(examples=[{}])] = None
) -> Experiment:
    """Start a new run, with any changes. Old runs stay readable with `?run=`."""
    return _shown(await engine.experiments.reset(key, patch or Patch(), actor))


@router.get("/experiments/{key}/history", openapi_extra=_READERS)
async def read_history(key: Key, engine: TheEngine) -> History:
    """Every change, oldest first."""
    changes = await engine.experiments.history(key)
    return History(
        experiment=key,
        history=[Change(**change._asdict() | {"at": as_datetime(change.at)}) for change in changes],
    )


@router.delete("/experiments/{key}", status_code=204)
async def delete_experiment(key: Key, engine: TheEngine, actor: Actor, confirm: str | None = None) -> None:
    """If it has decisions, `confirm` must repeat its key."""
    await engine.experiments.delete(key, confirm, actor)
