import asyncio

import numpy as np
import pytest

from tests.support.api import ok, wait_until
from tests.support.results import EVEN, HOURLY, WINDOW, counts, one_in, read, settle, visit
from twodoors.engine.analysis import bucketing, folding, settling, visiting
from twodoors.engine.analysis.settling import Settler
from twodoors.errors import UnavailableError
from twodoors.store import tallies


def replica(engine):
    return Settler(engine.database, engine.catalogs, engine.experiments, np.random.default_rng(0))


def series_totals(service, key):
    arms = read(service, key, "timeseries")["arms"]
    return sum(sum(arm["decisions"]) for arm in arms), sum(sum(arm["reward"]) for arm in arms)


@pytest.fixture
def small_steps(monkeypatch):
    monkeypatch.setattr(folding, "_MOST_ROWS", 37)
    monkeypatch.setattr(bucketing, "_PAGE_DECISIONS", 53)
    monkeypatch.setattr(bucketing, "_PAGE_REWARDS", 41)
    monkeypatch.setattr(visiting, "_FOLD_SECONDS", 0)


def test_a_decision_settles_unasked_once_its_window_has_closed(service):
    key = service.create(reward=HOURLY)
    visit(service, key, 30)
    settle(service, WINDOW - 60)
    visit(service, key, 12)
    assert counts(service, key) == (42, 0)
    service.clock.skip(61)
    wait_until(lambda: counts(service, key) == (12, 30))


def test_a_deferred_decision_settles_a_window_after_its_exposure(service):
    key = service.create(reward=HOURLY, policy=EVEN)
    shown, _ = visit(service, key, 2, ask=lambda _: {"defer": True})
    visit(service, key, 5)
    settle(service)
    assert counts(service, key) == (0, 5)
    service.edit(key, policy={"type": "fixed", "weights": {"a": 1, "b": 9}})
    visit(service, key, 1)
    ok(service.public.post("/expose", json={"decision_id": shown["decision_id"]}))
    settle(service, WINDOW - 60)
    assert service.reward(shown, reward=7) == "applied"
    assert counts(service, key) == (2, 5)
    settle(service, 61)
    sums = service.call(lambda engine: engine.reports.stats(key)).sums
    assert (sums.totals.decisions.sum(), sums.totals.total.sum()) == (7, 7)
    assert sums.expected == pytest.approx([3.1, 3.9])
    assert series_totals(service, key) == (7, 7)


def test_a_settled_decision_takes_no_reward_from_a_replica_whose_clock_lags(service):
    key = service.create(reward=HOURLY)
    [choice] = visit(service, key, 1)
    settle(service)
    service.clock.skip(-60)
    assert service.reward(choice) == "late"
    service.clock.skip(60)


@pytest.mark.usefixtures("small_steps")
def test_racing_replicas_fold_each_decision_once(service):
    key = service.create(reward=HOURLY, segments=["side"])
    visit(service, key, 300, lambda *_: 2, lambda visitor: {"context": {"side": visitor % 2}})
    service.clock.skip(WINDOW + 1)

    async def race(engine):
        await asyncio.gather(*(replica(engine).catch_up() for _ in range(3)))

    service.call(race)
    settle(service, 0)
    assert counts(service, key) == (0, 300)
    assert series_totals(service, key) == (300, 600)
    segments = read(service, key, "segments", by="side")["segments"]
    assert [sum(arm["settled"] for arm in segment["arms"]) for segment in segments] == [150, 150]


def test_dying_between_the_cursor_and_the_sums_loses_nothing(service, monkeypatch):
    async def die(*_):
        raise UnavailableError("gone", "The connection was lost.")

    key = service.create(reward=HOURLY)
    visit(service, key, 40)
    with monkeypatch.context() as patch:
        patch.setattr(tallies, "save_parts", die)
        with pytest.raises(UnavailableError):
            settle(service)
        assert counts(service, key) == (40, 0)
    service.call(lambda engine: replica(engine).catch_up())
    assert counts(service, key) == (0, 40)


def test_idle_experiments_cost_one_query_and_no_write(sqlite_service):
    service = sqlite_service
    for _ in range(3):
        visit(service, service.create(reward=HOURLY), 5)
    settle(service)
    visit(service, service.create(reward=HOURLY), 5)
    settle(service, 0)

    async def transactions(engine):
        opened, database = [], engine.database

        class Watched:
            now = database.now

            def __getattr__(self, name):
                opened.append(name)
                return getattr(database, name)

        class WatchedCatalogs:
            def read(self, limit):
                opened.append("visit")
                return engine.catalogs.read(limit)

        settler = Settler(Watched(), WatchedCatalogs(), engine.experiments, np.random.default_rng(0))
        await settler.catch_up()
        assert "write" not in opened
        opened.clear()
        await settler.catch_up()
        return opened

    assert service.call(transactions) == ["read"]


def test_a_run_that_is_read_skips_the_queue_of_busy_ones(service, monkeypatch):
    monkeypatch.setattr(settling, "_RUNS_A_STEP", 0)
    key, unread = service.create(reward=HOURLY), service.create(reward=HOURLY)
    for each in (key, unread):
        visit(service, each, 6)
    service.clock.skip(WINDOW + 1)
    assert service.call(lambda engine: engine.settler.step())
    assert counts(service, key) == (0, 6)
    assert service.query("SELECT * FROM twodoors_decisions WHERE experiment = $1 AND settled", unread) == []


def test_an_old_run_goes_on_settling(service):
    key = service.create(reward=HOURLY)
    visit(service, key, 9)
    service.act(key, "reset")
    settle(service)
    assert (counts(service, key, run=1), counts(service, key)) == ((0, 9), (0, 0))


def test_each_slot_of_a_slate_is_weighed_by_its_own_chances(service):
    key = service.create(arms=["a", "b", "c"], reward=HOURLY, policy=EVEN, sticky=False)
    slates = visit(service, key, 60, ask=lambda _: {"count": 2})
    settle(service)
    first = [sum(slate["arm"] == arm for slate in slates) for arm in "abc"]
    sums = service.call(lambda engine: engine.reports.stats(key)).sums
    assert sums.expected == pytest.approx([60 / 3 + (60 - count) / 2 for count in first])


def test_a_thousand_arms_settle_and_are_compared_with_the_control(sqlite_service):
    service = sqlite_service
    key = service.create(arms=[f"arm{n}" for n in range(1000)], reward=HOURLY, policy=EVEN)
    visit(service, key, 900)
    settle(service)
    assert counts(service, key) == (0, 900)
    assert [each["against"] for each in service.stats(key)["comparisons"]] == ["arm0"] * 999


def test_thompson_stops_proving_an_arm_that_is_beaten(service):
    key = service.create(reward=HOURLY | {"type": "binary"}, policy={"type": "thompson", "prove": 0.8})
    visit(service, key, 1000, one_in(a=20, b=2))
    assert service.stats(key)["arms"][0]["probability"] > 0.35
    settle(service)
    assert max(choice["probability"] for choice in visit(service, key, 5)) > 0.98


def test_a_proven_winner_is_shipped_only_after_the_minimum_duration(service):
    rule = {"min_duration_seconds": 3 * WINDOW}
    key, manual = (service.create(reward=HOURLY, policy=EVEN, auto_conclude=each) for each in (rule, None))
    for each in (key, manual):
        visit(service, each, 600, one_in(a=20, b=2))
    settle(service)
    stats = service.stats(key)
    assert (stats["status"], stats["verdict"]["winner"]) == ("running", "b")
    settle(service, 2 * WINDOW)
    choice = service.choose(key)
    assert (choice["arm"], choice["reason"]) == ("b", "concluded")
    assert read(service, key, "history")["history"][-1]["actor"] == "auto_conclude"
    assert service.stats(manual)["status"] == "running"


def test_a_winner_that_harms_a_secondary_goal_is_flagged_and_not_shipped(sqlite_service):
    service = sqlite_service
    reward = HOURLY | {"secondary_goals": ["return"]}
    key = service.create(reward=reward, policy=EVEN, auto_conclude={"min_duration_seconds": 0})
    on_a = [choice for choice in visit(service, key, 800, one_in(a=20, b=2)) if choice["arm"] == "a"]
    service.batch("reward", [{"decision_id": each["decision_id"], "goal": "return"} for each in on_a[::2]])
    settle(service)
    stats = service.stats(key)
    assert (stats["status"], stats["verdict"]["harmed_goals"]) == ("running", ["return"])
    assert [warning["code"] for warning in stats["warnings"]] == ["secondary_goal_harmed"]
    assert stats["secondary_goals"][0]["comparisons"][0]["upper"] < 0
