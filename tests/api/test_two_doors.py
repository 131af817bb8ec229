"""Door A pays 1 or 3, and door B pays 0 or 100. An agent that never explores mostly stays with A."""

import random
from math import sqrt

PAYS = {"A": (1, 3), "B": (0, 100)}


def favourites(service, epsilon, experiments, steps):
    rng = random.Random(0)
    policy = {"type": "epsilon_greedy", "epsilon": epsilon}
    keys = [service.create(arms=list(PAYS), policy=policy) for _ in range(experiments)]
    for _ in range(steps):
        choices = service.batch("choose", [{"experiment": key} for key in keys])
        service.batch(
            "reward",
            [
                {"decision_id": each["decision_id"], "reward": rng.choice(PAYS[each["arm"]])}
                for each in choices
            ],
        )
    return [max(service.stats(key)["arms"], key=lambda arm: arm["probability"])["key"] for key in keys]


def test_pure_greed_locks_on_door_a_two_times_in_three(sqlite_service):
    locked = favourites(sqlite_service, 0, experiments=240, steps=15).count("A") / 240
    assert abs(locked - 2 / 3) < 3 * sqrt(2 / 9 / 240)


def test_a_little_exploration_finds_door_b(sqlite_service):
    assert favourites(sqlite_service, 0.1, experiments=20, steps=300) == ["B"] * 20
