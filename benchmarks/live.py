"""Regret through HTTP beside regret in process: python benchmarks/live.py [RUNS [SCENARIO:POLICY ...]]

With `demo RUNS` instead, it times `twodoors demo` to its last verdict.
"""

import asyncio
import re
import subprocess
import sys
import time

import numpy as np

from twodoors.cli.demo.service import free_port, temporary_service
from twodoors.simulator.comparison import compare
from twodoors.simulator.live.connections import Address
from twodoors.simulator.live.plan import Plan
from twodoors.simulator.live.replay import create, replay
from twodoors.simulator.outcome import Estimate
from twodoors.simulator.sources import load_scenario, parse_policy

CASES = (
    "two-doors:epsilon_greedy",
    "testbed:ucb",
    "three:thompson",
    "revenue:thompson",
    "switch:epsilon_greedy",
    "segments:linear_thompson",
    "shelf:thompson",
    "slow-best:thompson",
)
# Long scenarios are cut to this, so that many runs fit in minutes.
SHORTER = {"visitors": 10_000, "visitors_per_day": 1000}
IN_PROCESS_RUNS, PERSONAL_RUNS = 1000, 30
AT_ONCE = 8
DELAYED_RATE = 250


async def live_regrets(address: Address, plans: list[Plan]) -> np.ndarray:
    turns = asyncio.Semaphore(AT_ONCE)

    async def regret(plan: Plan) -> float:
        async with turns:
            result = await replay(address, plan, await create(address, plan))
        result.require_agreement()
        if hurried := result.traffic.outbox.hurried:
            print(
                f"Behind pace: {hurried} of {result.traffic.books.rewards} rewards went early",
                file=sys.stderr,
            )
        return result.traffic.books.regret

    return np.array(await asyncio.gather(*map(regret, plans)))


def row(address: Address, case: str, runs: int) -> str:
    name, _, text = case.partition(":")
    scenario = load_scenario(name)
    if scenario.visitors > SHORTER["visitors"]:
        scenario = load_scenario(name, **SHORTER)
    policy = parse_policy(text, scenario)
    many = PERSONAL_RUNS if scenario.personal else IN_PROCESS_RUNS
    reference = compare(scenario, {text: policy}, many, seed=runs).outcomes[text].regrets
    rate = DELAYED_RATE if any(arm.delay_hours for arm in scenario.arms) else None
    plans = [Plan(scenario, policy, seed, concurrency=2, batch=100, rate=rate) for seed in range(runs)]
    inside, outside = map(Estimate.over_runs, (reference, asyncio.run(live_regrets(address, plans))))
    # If the two agree they share one spread, which the runs in process measure better.
    z = (outside.mean - inside.mean) / (reference.std() * np.sqrt(1 / runs + 1 / many))
    cells = (f"{each.mean:,.1f} ± {each.error:,.1f}" for each in (inside, outside))
    return f"| {name} | `{text}` | {runs} | {' | '.join(cells)} | {z:+.1f} |"


def regrets(runs: int, cases: list[str]) -> None:
    print("| Scenario | Policy | Runs | In process | Through HTTP | Standard errors apart |")
    with temporary_service(free_port(0)) as service:
        asyncio.run(asyncio.wait_for(service.until_ready(), 60))
        for case in cases:
            print(row(service.address, case, runs), flush=True)


def demos(runs: int) -> None:
    for _ in range(runs):
        started = time.monotonic()
        command = [sys.executable, "-m", "twodoors", "demo", "--port=0"]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        verdicts = ", ".join(f"{key} {at} s" for at, key in re.findall(r"(?m)^ *(\d+) s  (\S+):", output))
        print(
            f"{time.monotonic() - started:.0f} s in all. Since the dashboard opened: {verdicts}", flush=True
        )


if __name__ == "__main__":
    if sys.argv[1:2] == ["demo"]:
        demos(int(sys.argv[2]) if sys.argv[2:] else 5)
    else:
        regrets(int(sys.argv[1]) if sys.argv[1:] else 20, sys.argv[2:] or list(CASES))
