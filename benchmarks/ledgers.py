"""A large ledger, made quickly."""

import numpy as np

from twodoors.domain.experiments import Spec
from twodoors.domain.rewards import Outcome
from twodoors.domain.runs import PRIMARY
from twodoors.domain.time import SECOND
from twodoors.engine import states
from twodoors.engine.engine import Engine
from twodoors.policies import Served
from twodoors.store import decisions, rewards, vectors

MONTH = 30 * 86400 * SECOND
BATCH, SAME_CHANCES = 10_000, 100


async def fill(engine: Engine, key: str, size: int, arms: int, **settings: object) -> None:
    """A month of sticky decisions, written in bulk, whose chances keep changing. One in 20 converts."""
    rng = np.random.default_rng(0)
    spec = Spec.model_validate({"key": key, "arms": [f"arm{arm}" for arm in range(arms)], **settings})
    run = await engine.experiments.create(spec, "benchmark")
    step = MONTH // size
    for start in range(0, size, BATCH):
        times = (run.started_at - MONTH + step * np.arange(start, min(start + BATCH, size))).tolist()
        made, logged = [], []
        for first in range(0, len(times), SAME_CHANCES):
            chances, alike = rng.dirichlet(np.full(arms, 50)), times[first : first + SAME_CHANCES]
            logged.append((run.id, alike[0], vectors.as_bytes(chances)))
            for at, arm in zip(alike, rng.choice(arms, len(alike), p=chances).tolist(), strict=True):
                context = f'{{"country":"c{at // step % 10}","cart":3}}'
                # In rising order, which is quick to index, over the range that the load's random ids fall in.
                unit = f"{(at - run.started_at + MONTH) * 2**31 // MONTH:08x}-{at:017x}"
                made.append(
                    (run.id, at, bytes(10), arm, unit, True, at, chances[arm], alike[0], None, context)
                )
        paid = [made[row] for row in np.flatnonzero(rng.random(len(made)) < 0.05)]
        async with engine.database.write(60) as connection:
            await vectors.add(connection, logged)
            await decisions.add(connection, made)
            await rewards.add(
                connection,
                [(run.id, row[1] + 1, row[1], PRIMARY, "", False, 1.0, True, False, 1.0) for row in paid],
                {(run.id, row[1], PRIMARY): Outcome(1.0, 0.0, 1.0) for row in paid},
            )
            state = (await states.load(connection, [run], lock=True))[run.id]
            now = state.tick(engine.database.now()) / SECOND
            state.agent.decided(now, _served(made, now))
            state.agent.rewarded(now, _served(paid, now), [None] * len(paid), [1.0] * len(paid))
            state.decisions += len(made)
            state.rewards += len(paid)
            await states.save(connection, [state])


def _served(rows: list[tuple], now: float) -> Served:
    return Served([row[3] for row in rows], [0] * len(rows), [now] * len(rows))
