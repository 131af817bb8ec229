"""Races between workers, and a crash, on real server processes."""

import threading
from concurrent.futures import ThreadPoolExecutor

import httpx

from tests.support.api import ok, wait_until
from tests.support.service import ServerProcess, Service


def test_simultaneous_first_calls_over_two_workers_give_one_arm(postgres):
    with ServerProcess(postgres.new_database(), workers=2) as server, ThreadPoolExecutor(64) as pool:
        start = threading.Barrier(64)

        def choose(key):
            start.wait()
            return wait_until(lambda: (choice := server.choose(key, "u"))["counted"] and choice)

        for _ in range(4):
            key = server.create(arms=list("abcdefgh"), policy={"type": "fixed"})
            choices = list(pool.map(choose, [key] * 64))
            assert len({(choice["arm"], choice["decision_id"]) for choice in choices}) == 1
            assert server.totals(key) == (1, 0)


def test_replicas_share_new_experiments_edits_and_what_was_learned(postgres):
    url = postgres.new_database()
    with Service(url, seed=1) as one, Service(url, seed=2) as other:
        key = one.create(policy={"type": "epsilon_greedy", "epsilon": 0})
        for amount, arm in enumerate("abab", 1):
            other.reward(one.choose(key, eligible=[arm]), reward=10**amount)
            assert one.choose(key)["arm"] == other.choose(key)["arm"] == arm
        one.act(key, "reset")
        assert other.choose(key)["counted"]
        assert (one.totals(key), one.totals(key, run=1)) == ((1, 0), (12, 11110))


def test_rewards_sent_three_times_through_a_kill_count_exactly_once(database_url):
    with ServerProcess(database_url) as server, ThreadPoolExecutor(16) as pool:
        key = server.create()
        choices = server.batch("choose", [{"experiment": key, "unit_id": unit} for unit in range(300)])
        acknowledged, applied = set(), []

        def send(unit):
            body = {"decision_id": choices[unit]["decision_id"], "reward": unit + 1}
            try:
                status = ok(server.admin.post("/reward", json=body))["status"]
            except httpx.TransportError:
                return
            acknowledged.add(unit)
            applied.extend([unit] * (status == "applied"))

        sending = pool.map(send, [unit for unit in range(300) for _ in range(3)])
        wait_until(lambda: len(acknowledged) >= 100)
        server.kill()
        list(sending)
        assert len(acknowledged) < 300
        server.start()
        assert {server.reward(choices[unit], reward=unit + 1) for unit in acknowledged} == {"duplicate"}
        list(pool.map(send, set(range(300)) - acknowledged))
        assert len(applied) == len(set(applied))
        assert server.totals(key) == (300, sum(range(1, 301)))
        assert server.choose(key, 7) == choices[7] | {"reason": "sticky"}
