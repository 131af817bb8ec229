"""`twodoors experiments`, against a running service."""

import json
from itertools import count

import pytest
from typer.testing import CliRunner

from tests.support.api import ADMIN_KEY, ok
from tests.support.service import twodoors
from tests.support.sites import stopped
from twodoors.cli.commands.experiments import app
from twodoors.errors import TwodoorsError

_numbers = count(1)
TOML = """
[[experiments]]
key = "KEY"
arms = ["control", { key = "grün", payload = { size = 1.0, color = "#0a0" } }]
traffic = 1
reward = { max = 500 }
"""


def run(service, *arguments):
    env = {"TWODOORS_URL": service.url, "TWODOORS_API_KEY": ADMIN_KEY}
    result = CliRunner().invoke(app, list(map(str, arguments)), env=env, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def read(service, key):
    return ok(service.admin.get(f"/experiments/{key}"))


@pytest.fixture
def key():
    return f"applied-{next(_numbers)}"


@pytest.fixture
def apply(sqlite_service, tmp_path):
    def apply_specs(*specs, flags=()):
        (tmp_path / "experiments.json").write_text(json.dumps({"experiments": specs}))
        return run(sqlite_service, "apply", tmp_path / "experiments.json", *flags)

    return apply_specs


def test_an_experiment_is_created_shown_paused_and_concluded(sqlite_service, key):
    service = sqlite_service
    options = ("--policy", "thompson", "--reward", "binary", "--traffic", 0.5)
    assert run(service, "create", key, "a", "[b]\x1b[2J", *options) == f"{key}: running\n"
    assert read(service, key)["reward"]["type"] == "binary"
    shown = run(service, "show", key)
    assert "[b]\\x1b[2J" in shown
    assert service.stats(key)["verdict"]["summary"][:20] in shown
    assert run(service, "pause", key) == f"{key}: paused\n"
    assert run(service, "resume", key) == f"{key}: running\n"
    assert run(service, "conclude", key, "a") == f"{key}: concluded, serving a\n"
    assert f"{key} concluded, serving a 1 thompson 2" in " ".join(run(service, "list").split())
    assert read(service, key) in json.loads(run(service, "list", "--json"))
    assert json.loads(run(service, "show", key, "--json"))["stats"]["status"] == "concluded"


def test_applying_a_file_again_changes_nothing(service, tmp_path, key):
    file = tmp_path / "Experiments.TOML"
    file.write_text(TOML.replace("KEY", key), "utf-8-sig", newline="\r\n")
    assert f"{key}: would be created" in run(service, "apply", file, "--dry-run")
    assert service.admin.get(f"/experiments/{key}").status_code == 404
    assert f"{key}: created" in run(service, "apply", file)
    assert f"{key}: unchanged" in run(service, "apply", file)
    assert len(ok(service.admin.get(f"/experiments/{key}/history"))["history"]) == 1


def test_apply_says_what_differs_and_keeps_every_number(sqlite_service, apply, key):
    apply({"key": key, "arms": ["a", "b"], "traffic": 0.99, "description": "Old"})
    sqlite_service.edit(key, traffic=1)
    sqlite_service.reward(sqlite_service.choose(key, "u", eligible=["b"]))
    wanted = {"key": key, "arms": [{"key": "a", "payload": True}, "c"], "traffic": 0.5}
    before, planned = read(sqlite_service, key), apply(wanted, flags=["--dry-run"])
    assert read(sqlite_service, key) == before
    done = apply(wanted)
    assert done == planned.replace("would be updated", "updated")
    assert {line.strip() for line in done.splitlines() if line.startswith(" ")} == {
        'description: "Old" -> ""',
        "traffic: 1.0 -> 0.5",
        "arm a: payload null -> true",
        "arm b: retired, with its numbers kept",
        "arm c: added",
    }
    assert sqlite_service.totals(key) == (1, 1)
    assert f"{key}: unchanged" in apply(wanted)
    assert "arm b: back in service" in apply(wanted | {"arms": ["a", "b", "c"]})


def test_apply_neither_resumes_nor_deletes(sqlite_service, apply, key):
    other = sqlite_service.create()
    sqlite_service.act(sqlite_service.create(key=key), "pause")
    output = apply({"key": key, "arms": ["a", "b", "c"]})
    assert f"{key}: updated, still paused" in output
    assert f"{other}: not in the file, left as it is" in output
    assert [read(sqlite_service, each)["status"] for each in (key, other)] == ["paused", "running"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"reward": {"type": "binary"}}, "changing reward.type"),
        ({"arms": ["b", "a"]}, 'control is "a"'),
        ({"arms": ["a"]}, "retires the winner"),
    ],
)
def test_a_change_that_needs_a_new_run_stops_everything_until_it_is_allowed(
    sqlite_service, apply, key, change, cause
):
    sqlite_service.choose(sqlite_service.create(key=key))
    sqlite_service.act(key, "conclude", winner="b")
    specs = ({"key": f"{key}-new", "arms": ["a"]}, {"key": key, "arms": ["a", "b"]} | change)
    with pytest.raises(TwodoorsError, match=f"{cause}.*--new-run {key}"):
        apply(*specs)
    assert sqlite_service.admin.get(f"/experiments/{key}-new").status_code == 404
    assert "running and no longer concluded" in apply(*specs, flags=["--new-run", key])
    assert f"{key}: unchanged" in apply(*specs, flags=["--new-run", key])
    assert (read(sqlite_service, key)["run"], sqlite_service.totals(key, run=1)) == (2, (1, 0))


def test_a_run_with_only_deferred_decisions_is_refused_before_other_changes(sqlite_service, apply, key):
    sqlite_service.choose(sqlite_service.create(key=key), defer=True)
    with pytest.raises(TwodoorsError, match=f"--new-run {key}"):
        apply({"key": f"{key}-new", "arms": ["a"]}, {"key": key, "arms": ["a", "b"], "sticky": False})
    assert sqlite_service.admin.get(f"/experiments/{key}-new").status_code == 404


def test_a_run_with_no_decisions_takes_any_reward_rules(sqlite_service, apply, key):
    apply({"key": sqlite_service.create(key=key), "arms": ["a", "b"], "reward": {"type": "binary"}})
    assert (read(sqlite_service, key)["run"], read(sqlite_service, key)["reward"]["type"]) == (1, "binary")


@pytest.mark.parametrize("spelling", ["Grün", "grün ", "gru\u0308n"])
def test_another_spelling_of_an_arm_does_not_retire_it(sqlite_service, apply, key, spelling):
    sqlite_service.create(key=key, arms=["a", "grün"])
    with pytest.raises(TwodoorsError, match="another spelling"):
        apply({"key": key, "arms": ["a", spelling]})
    assert "added" in apply({"key": key, "arms": ["a", spelling, {"key": "grün", "retired": True}]})


def test_every_fault_in_a_file_is_named_and_nothing_is_changed(sqlite_service, apply, key):
    good = {"key": key, "arms": ["a"]}
    with pytest.raises(TwodoorsError, match=r'"typo": trafic: unknown.* 3: key: .* is listed 2 times'):
        apply(good, {"key": "typo", "arms": ["a"], "trafic": 1}, {"arms": ["a"]}, good)
    assert sqlite_service.admin.get(f"/experiments/{key}").status_code == 404


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.toml", "[[experiments]\n", "not valid TOML.*line 1"),
        ("a.toml", "", "top level"),
        ("a.toml", '[experiments]\nkey = "a"', r"\[\[experiments\]\]"),
        ("a.toml", '[experiments.a]\narms = [{key = "a", payload = 2027-01-01}]', "bare date"),
        ("a.json", '{"key": "a", "arms": ["a"], "arms": ["b"]}', '"arms" is set twice'),
        ("a.yaml", "", "must end in .toml or .json"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(sqlite_service, tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(TwodoorsError, match=cause):
        run(sqlite_service, "apply", tmp_path / name)


def test_a_stopped_service_and_a_missing_key_are_one_line_each(sqlite_service):
    with stopped() as url:
        failures = {f"Cannot connect to {url}": twodoors("experiments", "list", url=url)}
    failures["TWODOORS_API_KEY is not set"] = twodoors("experiments", "list", url=sqlite_service.url)
    for cause, failure in failures.items():
        [line] = failure.stderr.splitlines()
        assert (failure.returncode, line.startswith(f"twodoors: {cause}")) == (1, True)
