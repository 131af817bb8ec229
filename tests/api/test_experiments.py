import pytest

from tests.support.api import ok, refused, wait_until


def test_an_experiment_runs_at_once_with_the_documented_defaults(service):
    response = service.admin.post("/experiments", json={"key": "defaults", "arms": ["control", "green"]})
    created = response.json()
    assert (response.status_code, created["status"], created["sticky"]) == (201, "running", True)
    assert created["policy"].items() >= {"type": "epsilon_greedy", "epsilon": 0.1}.items()
    assert (
        created["reward"].items()
        >= {"type": "numeric", "window_seconds": 86400, "missing": "zero", "max": None}.items()
    )
    assert ok(service.admin.get("/experiments/defaults")) == created
    refused(
        service.admin.post("/experiments", json={"key": "defaults", "arms": ["a"]}), 409, "experiment_exists"
    )


def test_the_list_is_paged(service):
    keys = [service.create(key=f"zz-{number}") for number in range(5)]
    seen, after = [], "zz"
    while after:
        page = ok(service.admin.get("/experiments", params={"after": after, "limit": 2}))
        seen += [experiment["key"] for experiment in page["experiments"]]
        after = page["next"]
    assert seen == keys


def test_a_patch_merges_but_replaces_the_policy_whole(service):
    key = service.create(policy={"type": "epsilon_greedy", "epsilon": 0.5}, reward={"max": 9, "goal": "buy"})
    edited = service.edit(key, policy={"type": "epsilon_greedy"}, reward={"max": None})
    assert (edited["policy"]["epsilon"], edited["reward"]["max"], edited["reward"]["goal"]) == (
        0.1,
        None,
        "buy",
    )


@pytest.mark.parametrize(
    "change",
    [{"sticky": False}]
    + [
        {"reward": each}
        for each in (
            {"type": "binary"},
            {"missing": "ignore"},
            {"max": 2},
            {"window_seconds": 5},
            {"goal": "g"},
        )
    ],
)
def test_a_change_to_what_the_numbers_mean_needs_a_new_run(service, change):
    key = service.create()
    service.choose(key)
    assert "/reset" in refused(service.admin.patch(f"/experiments/{key}", json=change), 409, "needs_new_run")
    assert service.act(key, "reset", **change)["run"] == 2


def test_adding_and_retiring_arms_loses_no_number_and_moves_nobody_else(service):
    key = service.create()
    stays, goes = service.choose(key, "stays", eligible=["a"]), service.choose(key, "goes", eligible=["b"])
    ok(service.admin.post(f"/experiments/{key}/arms", json={"key": "c/d"}))
    ok(service.admin.post(f"/experiments/{key}/arms", json=["e", "f"]))
    for arm in ("b", "c/d"):
        ok(service.admin.patch(f"/experiments/{key}/arms/{arm}", json={"retired": True}))
    assert service.choose(key, "stays")["decision_id"] == stays["decision_id"]
    assert service.choose(key, "goes")["reason"] == "unavailable"
    assert service.reward(goes) == "applied"
    arms = service.stats(key)["arms"]
    assert [(arm["n"], arm["q"], arm["probability"] > 0) for arm in arms[:4]] == [
        (1, 0, True),
        (1, 1, False),
        (0, 0, False),
        (0, 0, True),
    ]
    refused(service.admin.post(f"/experiments/{key}/arms", json="a"), 409, "arm_exists")


def test_retiring_a_misspelt_arm_is_refused(service):
    typo = {"arms": [{"key": "bb", "retired": True}]}
    refused(service.admin.patch(f"/experiments/{service.create()}", json=typo), 422, "unknown_arm")


def test_the_last_arm_and_the_winner_cannot_be_retired(service):
    key = service.create()
    everything = {"arms": [{"key": arm, "retired": True} for arm in "ab"]}
    refused(service.admin.patch(f"/experiments/{key}", json=everything), 422)
    service.act(key, "conclude", winner="b")
    refused(service.admin.patch(f"/experiments/{key}/arms/b", json={"retired": True}), 409, "retired_winner")


def test_earlier_decisions_take_rewards_after_a_pause_and_a_conclusion(service):
    key = service.create()
    first, second = service.choose(key, "first"), service.choose(key)
    service.act(key, "pause")
    assert service.reward(first) == "applied"
    service.act(key, "resume")
    assert service.choose(key, "first")["reason"] == "sticky"
    service.act(key, "conclude", winner="a")
    assert service.reward(second) == "applied"
    refused(service.admin.post(f"/experiments/{key}/resume"), 409, "concluded")


def test_a_reset_keeps_the_old_run_and_old_decisions_never_credit_the_new_one(service):
    key = service.create()
    old = service.choose(key, "u")
    service.act(key, "reset", arms=["x", "y"])
    assert service.choose(key, "u")["reason"] == "assigned"
    assert service.reward(old) == "applied"
    assert (service.totals(key, run=1), service.totals(key)) == ((1, 1), (1, 0))
    refused(service.admin.get(f"/experiments/{key}/stats?run=3"), 404, "unknown_run")


def test_the_history_lists_every_change_and_who_made_it(service):
    key = service.create(arms=[{"key": "a", "payload": 1}])
    service.edit(key, traffic=0.5)
    service.edit(key, traffic=0.5)
    service.edit(key, arms=[{"key": "a", "payload": True}])
    for action in ("pause", "resume", "reset"):
        service.act(key, action)
    history = ok(service.admin.get(f"/experiments/{key}/history"))["history"]
    assert [change["action"] for change in history] == [
        "created",
        "edited",
        "edited",
        "paused",
        "resumed",
        "reset",
    ]
    assert (history[1]["changes"], history[1]["actor"]) == (
        {"traffic": {"from": 1, "to": 0.5}},
        "environment",
    )


def test_deleting_decisions_needs_confirming_and_then_leaves_nothing(service):
    key = service.create()
    choice = service.choose(key, "soon-gone")
    service.reward(experiment=key, unit_id="soon-gone", event_id="e")
    assert f"?confirm={key}" in refused(service.admin.delete(f"/experiments/{key}"), 409)
    assert service.admin.delete(f"/experiments/{key}?confirm={key}").status_code == 204
    refused(service.public.post("/reward", json={"decision_id": choice["decision_id"]}), 404)
    assert service.totals(service.create(key=key)) == (0, 0)
    traces = " UNION ALL ".join(
        f"SELECT 1 FROM {table} WHERE unit_id = 'soon-gone'" for table in ("decisions", "events")
    )
    wait_until(lambda: not service.query(traces))
