import pytest

from tests.support.api import ok, refused
from tests.support.results import EVEN, HOURLY, one_in, read, settle, visit


def codes(stats):
    return [warning["code"] for warning in stats["warnings"]]


def settled_by_value(found):
    return {each["value"]: sum(arm["settled"] for arm in each["arms"]) for each in found["segments"]}


def test_the_verdict_waits_for_windows_to_close_and_then_names_the_winner(service):
    key = service.create(reward=HOURLY, policy=EVEN)
    assert "no visitor" in service.stats(key)["verdict"]["summary"]
    visit(service, key, 1000, one_in(a=5, b=2))
    settle(service, 1200)
    early = service.stats(key)
    assert early["verdict"]["status"] == "wait"
    assert "closes in about 40 minutes" in early["verdict"]["summary"]
    assert early["comparisons"][0]["lower"] is None
    settle(service)
    stats = service.stats(key)
    assert (stats["verdict"]["status"], stats["verdict"]["winner"]) == ("winner", "b")
    [comparison] = stats["comparisons"]
    assert (comparison["arm"], comparison["against"]) == ("b", "a")
    assert 0 < comparison["lower"] < 0.3 < comparison["upper"]
    assert comparison["lift"] == pytest.approx(1.5, abs=0.05)


def test_identical_arms_give_no_winner_when_the_split_and_the_rate_change_together(sqlite_service):
    service = sqlite_service
    key = service.create(reward=HOURLY | {"type": "binary"}, policy=EVEN)
    visit(service, key, 10_000, one_in(a=50, b=50))
    service.edit(key, policy={"type": "fixed", "weights": {"a": 1, "b": 9}})
    visit(service, key, 10_000, one_in(a=10, b=10))
    settle(service)
    stats = service.stats(key)
    assert [arm["q"] for arm in stats["arms"]] == pytest.approx([0.033, 0.071], abs=0.003)
    assert stats["verdict"]["status"] == "wait"
    assert stats["comparisons"][0]["difference"] == pytest.approx(0, abs=0.003)
    assert codes(stats) == ["misleading_means"]
    assert " points, but by " in stats["warnings"][0]["message"]


def test_an_arm_that_loses_its_exposures_makes_the_verdict_suspect(sqlite_service):
    service = sqlite_service
    key = service.create(reward=HOURLY, policy=EVEN)
    choices = visit(service, key, 150, ask=lambda _: {"defer": True})
    for choice in choices:
        if choice["arm"] == "a":
            ok(service.public.post("/expose", json={"decision_id": choice["decision_id"]}))
    settle(service)
    stats = service.stats(key)
    assert (stats["verdict"]["status"], codes(stats)) == ("suspect", ["sample_ratio_mismatch"])


def test_late_rewards_are_warned_of_and_change_no_number(sqlite_service):
    service = sqlite_service
    key = service.create(reward=HOURLY)
    choices = visit(service, key, 8)
    settle(service)
    service.batch("reward", [{"decision_id": choice["decision_id"]} for choice in choices])
    settle(service)
    assert codes(service.stats(key)) == ["late_rewards"]
    assert not any(any(arm["reward"]) for arm in read(service, key, "timeseries")["arms"])


def test_a_goal_declared_later_leaves_out_the_decisions_that_could_not_earn_it(service):
    key = service.create(arms=["a"], reward=HOURLY)
    visit(service, key, 30)
    for _ in range(2):
        service.edit(key, reward={"secondary_goals": []})
        service.edit(key, reward={"secondary_goals": ["share"]})
        service.reward(visit(service, key, 4)[0], goal="share", reward=2)
        settle(service)
        [goal] = service.stats(key)["secondary_goals"]
        assert goal["arms"] == [{"key": "a", "settled": 4, "n": 4, "q": 0.5}]
        assert goal["since"] is not None


def test_segments_declared_later_cover_the_whole_run(service):
    key = service.create(reward=HOURLY, policy=EVEN)
    choices = visit(service, key, 1600, ask=lambda visitor: {"context": {"new": visitor % 2 == 0}})
    liked = [choice for nth, choice in enumerate(choices) if choice["arm"] == "ba"[nth % 2]]
    service.batch("reward", [{"decision_id": choice["decision_id"]} for choice in liked])
    settle(service)
    assert "PATCH" in refused(
        service.admin.get(f"/experiments/{key}/segments?by=new"), 422, "unknown_segment"
    )
    service.edit(key, segments=["new"])
    settle(service, 0)
    found = read(service, key, "segments", by="new")
    assert found["complete"]
    assert settled_by_value(found) == {"true": 800, "false": 800}
    differences = {each["value"]: each["comparisons"][0]["difference"] for each in found["segments"]}
    assert differences == {"true": 1, "false": -1}


def test_a_field_keeps_its_first_fifty_values_and_pools_the_rest(service):
    key = service.create(reward=HOURLY, segments=["shop"])
    for values in ([3, 3.0, "3", None, "other", *range(100, 140)], [*range(135, 160), "é" * 2048]):
        service.batch("choose", [{"experiment": key, "context": {"shop": value}} for value in values])
        service.choose(key)
        settle(service)
    settled = settled_by_value(read(service, key, "segments", by="shop"))
    assert len(settled) == 52
    assert [settled[value] for value in ("3", None, "135", "148", "other")] == [3, 3, 2, 1, 13]


def test_an_overview_gives_each_experiment_its_own_verdict(sqlite_service):
    service = sqlite_service
    won, empty = service.create(reward=HOURLY, policy=EVEN), service.create()
    visit(service, won, 600, one_in(a=20, b=2))
    settle(service)
    reports = service.call(lambda engine: engine.reports.overview([won, "deleted", empty]))
    found = {key: (report.analysis.verdict.status, report.decisions) for key, report in reports.items()}
    assert found == {won: ("winner", 600), empty: ("wait", 0)}


@pytest.mark.parametrize("route", ["stats", "timeseries", "segments?by=shop", "export"])
def test_results_need_a_key_and_an_experiment(sqlite_service, route):
    refused(sqlite_service.public.get(f"/experiments/none/{route}"), 401)
    refused(sqlite_service.admin.get(f"/experiments/none/{route}"), 404, "unknown_experiment")
