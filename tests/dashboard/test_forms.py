"""Creating and changing experiments through the forms."""

from typing import get_args

import pytest

from tests.support.api import ok
from twodoors.policies import Policy

POLICIES = [model.model_fields["type"].default for model in get_args(get_args(Policy)[0])]
EVERYTHING = {
    "description": "Two\nlines",
    "arms": [{"key": "a: b", "payload": {"size": 1}}, {"key": "c", "retired": True}],
    "policy": {"type": "fixed", "weights": {"a: b": 0.1, "c": 3}},
    "reward": {
        "window_seconds": 5400,
        "missing": "ignore",
        "max": 5,
        "goal": "g",
        "secondary_goals": ["x, y"],
    },
    "sticky": False,
    "traffic": 0.25,
    "listed": True,
    "margin": 1e-7,
    "segments": ["country"],
    "auto_conclude": {"min_duration_seconds": 0},
}


def settings(service, key):
    found = ok(service.admin.get(f"/experiments/{key}"))
    return {name: value for name, value in found.items() if name not in ("key", "started_at")}


@pytest.mark.parametrize("policy", POLICIES)
def test_every_policy_can_be_chosen_and_has_the_defaults_of_the_api(sqlite_service, admin, policy):
    form = admin.open("new")
    typed, document = {"key": f"by-{policy}", "arms": "a\r\n\r\n b \r\n", "policy": policy}, {"type": policy}
    if f"policy.{policy}.features" in form.form("new")[1]:
        typed[f"policy.{policy}.features"] = "cart: numeric\r\ncountry: categorical"
        document["features"] = {"cart": "numeric", "country": "categorical"}
    assert admin.submit(form, "new", typed).status == 200
    twin = sqlite_service.create(policy=document)
    assert settings(sqlite_service, f"by-{policy}") == settings(sqlite_service, twin)


def test_what_the_edit_form_shows_would_create_the_same_experiment(sqlite_service, admin):
    key = sqlite_service.create(**EVERYTHING | {"arms": [EVERYTHING["arms"][0], "c"]})
    _, shown = admin.open(f"dashboard/{key}/edit").form("edit")
    typed = shown | {"key": "copy", "arms": "a: b\nc", "payloads": '{"a: b": {"size": 1}}'}
    assert admin.http.post("new", data=typed).status_code == 200
    assert settings(sqlite_service, "copy") == settings(sqlite_service, key)


@pytest.mark.parametrize(
    ("name", "text", "advice"),
    [
        ("key", "two words", "character that is not allowed"),
        ("key", "", "Fill this in"),
        ("arms", "", "at least one"),
        ("arms", "a\r\na", "listed 2 times"),
        ("arms", "a\0", "NUL"),
        ("policy.epsilon_greedy.epsilon", "0,2", "plain number"),
        ("policy.epsilon_greedy.epsilon", "2", "less than or equal to 1"),
        ("reward.window_seconds", "400", "366 days"),
        ("reward.window_seconds", "inf", "whole number"),
        ("traffic", "nan", "finite"),
        ("payloads", "{a}", "not JSON"),
        ("payloads", '{"z": 1}', "arms listed above"),
    ],
)
def test_a_fault_is_shown_beside_what_was_typed(sqlite_service, admin, name, text, advice):
    typed = {"key": "refused", "arms": "a\r\nb", "description": '</textarea>"kept"', name: text}
    page = admin.submit(admin.open("new"), "new", typed)
    assert (page.status, page.invalid()) == (422, {name})
    assert advice in page.text
    assert typed.items() <= page.form("new")[1].items()
    assert sqlite_service.admin.get("/experiments/refused").status_code == 404


def test_a_key_in_use_and_a_policy_at_odds_with_itself_are_explained(sqlite_service, admin):
    form = admin.open("new")
    assert admin.submit(form, "new", {"key": sqlite_service.create(), "arms": "a"}).invalid() == {"key"}
    typed = {"key": "odd", "arms": "a", "policy": "thompson", "policy.thompson.prove": "1"}
    assert "add up to more than 1" in admin.submit(form, "new", typed).text
    typed |= {"policy": "fixed", "policy.fixed.weights": "z: 1"}
    assert "which is not an arm" in admin.submit(form, "new", typed).text
    assert admin.submit(form, "new", typed | {"policy": "unknown"}).status == 422


def test_saving_changes_only_what_was_edited_in_the_form(sqlite_service, admin):
    key = sqlite_service.create(**EVERYTHING)
    form = admin.open(f"dashboard/{key}/edit")
    sqlite_service.edit(key, traffic=0.5, policy={"type": "ucb"})
    expected = settings(sqlite_service, key) | {"margin": None, "auto_conclude": None}
    expected["arms"].append({"key": "d", "payload": None, "retired": False})
    page = admin.submit(form, "edit", {"margin": "", "auto_conclude.min_duration_seconds": "", "arms": "d"})
    assert settings(sqlite_service, key) == expected
    assert "added “d”" in page.text


def test_a_change_that_needs_a_new_run_offers_one(sqlite_service, admin):
    key = sqlite_service.create()
    sqlite_service.choose(key)
    page = admin.submit(admin.open(f"dashboard/{key}/edit"), "edit", {"reward.type": "binary"})
    assert page.status == 409
    assert "Choose “Save as a new run”" in page.text
    admin.submit(page, "edit", {"new_run": ""})
    now = settings(sqlite_service, key)
    assert (now["run"], now["reward"]["type"], len(now["arms"])) == (2, "binary", 2)


def test_an_arm_with_an_awkward_name_is_edited_and_shipped(sqlite_service, admin):
    name = "50% off\n& more/?"
    key = sqlite_service.create(arms=["a", name])
    [link] = [link for link in admin.open(f"dashboard/{key}").links() if link.params.get("arm") == name]
    admin.submit(admin.open(link), "arm", {"payload": '{"off": 50}'})
    form = admin.open(f"dashboard/{key}/conclude")
    assert admin.submit(form, "conclude").invalid() == {"winner"}
    admin.submit(
        form, "conclude", {"winner": [tag for name, tag in form.tags if name == "option"][-1]["value"]}
    )
    choice = sqlite_service.choose(key)
    assert (choice["arm"], choice["payload"], choice["reason"]) == (name, {"off": 50}, "concluded")
    assert "both the winner and retired" in admin.submit(admin.open(link), "arm", {"retired": "on"}).text


def test_pausing_and_resuming_take_effect(sqlite_service, admin):
    key = sqlite_service.create()
    page = admin.submit(admin.open(f"dashboard/{key}"), "pause")
    assert sqlite_service.choose(key)["reason"] == "paused"
    admin.submit(page, "resume")
    assert sqlite_service.choose(key)["reason"] == "assigned"


def test_deleting_takes_the_key_typed_out(sqlite_service, admin):
    key = sqlite_service.create()
    page = admin.submit(admin.open(f"dashboard/{key}/edit"), "delete", {"confirm": "yes"})
    assert page.invalid() == {"confirm"}
    admin.submit(page, "delete", {"confirm": key})
    assert admin.open(f"dashboard/{key}").status == 404
