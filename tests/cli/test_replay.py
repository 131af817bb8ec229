import json
import socket

import pytest
from typer.testing import CliRunner

from tests.simulator.live.relay import relay
from tests.support.api import ADMIN_KEY
from tests.support.service import twodoors
from twodoors.cli.main import app
from twodoors.errors import TwodoorsError


def simulate(*arguments, key=ADMIN_KEY):
    command = ["simulate", "--visitors", "30", *arguments]
    result = CliRunner().invoke(app, command, env={"TWODOORS_API_KEY": key}, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_each_replay_has_a_fresh_experiment_and_leaves_others_alone(sqlite_service):
    sqlite_service.create(key="two-doors")
    output = simulate("two-doors", "--url", sqlite_service.url, "--json", "-p", "ucb", "-p", "fixed")
    results = json.loads(output)["results"]
    assert len({"two-doors", *(result["experiment"] for result in results)}) == 3
    for result in results:
        stats = sqlite_service.admin.get(f"/experiments/{result['experiment']}/stats").json()
        assert [(arm["n"], arm["q"]) for arm in result["arms"]] == [(a["n"], a["q"]) for a in stats["arms"]]
        assert [arm["true_mean"] for arm in result["arms"]] == [2, 50]
        assert result["regret"] == 48 * stats["arms"][0]["n"]
        assert result["policy"]["type"] == result["label"]
    untouched = sqlite_service.admin.get("/experiments/two-doors/stats").json()
    assert [arm["n"] for arm in untouched["arms"]] == [0, 0]


def test_arms_from_the_command_line_stay_text(sqlite_service):
    output = simulate("--arm", "[/b]\x1b[2J=10%", "--arm", "b=50%x3", "--url", sqlite_service.url)
    assert "[/b]\\x1b[2J" in output
    assert "1.5000" in output
    assert "N and Q match" in output


def test_a_difference_fails_the_command_after_its_table(sqlite_service):
    with relay(sqlite_service, reward=lambda body, forward: forward(body | {"reward": 7})) as url:
        done = twodoors("simulate", "two-doors", "--visitors", 20, "--url", url, api_key=ADMIN_KEY)
    assert done.returncode == 1
    assert "FAILED" in done.stdout
    assert "differs from the replay's own tally" in done.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("arguments", "key", "message"),
    [
        ([], "", "TWODOORS_API_KEY is not set"),
        ([], "wrong", "holds no admin key"),
        (["--runs", "3"], ADMIN_KEY, "--runs is for simulating in process"),
        (["-p", "daily_baseline"], ADMIN_KEY, "does not offer"),
        (["--url", "no address"], ADMIN_KEY, r"\(--url\) must look like"),
        (["--url", ""], ADMIN_KEY, "--url is empty"),
    ],
)
def test_a_replay_that_cannot_start_says_why_and_creates_nothing(sqlite_service, arguments, key, message):
    before = sqlite_service.query("SELECT count(*) FROM experiments")
    with pytest.raises(TwodoorsError, match=message):
        simulate("two-doors", "--url", sqlite_service.url, *arguments, key=key)
    assert sqlite_service.query("SELECT count(*) FROM experiments") == before


def test_an_unreachable_service_is_named():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(TwodoorsError, match=f"Cannot connect to {url}.*twodoors serve"):
            simulate("two-doors", "--url", url)


def test_returning_visitors_are_refused_for_slates(sqlite_service):
    with pytest.raises(TwodoorsError, match="Leave out --returning"):
        simulate("shelf", "--url", sqlite_service.url, "--returning", "0.1")


def test_an_option_for_a_service_is_not_ignored_without_one():
    with pytest.raises(TwodoorsError, match="--retries is for a running service"):
        simulate("two-doors", "--retries", "0.1")
