"""An experiment's numbers."""

from pydantic import BaseModel

from twodoors.api.guard import TheEngine, allow, guarded_router
from twodoors.api.parameters import Key, RunNumber
from twodoors.domain.runs import Status

router = guarded_router("Analysis")


class ArmStats(BaseModel):
    key: str
    n: int
    q: float
    probability: float
    retired: bool


class Stats(BaseModel):
    experiment: str
    status: Status
    run: int
    epsilon: float | None
    arms: list[ArmStats]
    late_rewards: int
    refused_rewards: int


@router.get("/experiments/{key}/stats", openapi_extra=allow("analyst"))
async def read_stats(key: Key, engine: TheEngine, run: RunNumber = None) -> Stats:
    state, chances = await engine.reports.stats(key, run)
    return Stats(
        experiment=key,
        status=state.run.status,
        run=state.run.number,
        epsilon=state.agent.epsilon(),
        arms=[
            ArmStats(key=arm.key, n=n, q=q, probability=chance, retired=arm.retired)
            for arm, (_, n, q), chance in zip(state.run.spec.arms, state.agent.totals(), chances, strict=True)
        ],
        late_rewards=state.late,
        refused_rewards=state.refused,
    )
