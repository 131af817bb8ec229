import json

import pytest
from typer.testing import CliRunner

from tests.support.api import ADMIN_KEY
from tests.support.results import HOURLY, export, one_in, settle, visit
from twodoors.cli.main import app
from twodoors.errors import NotFoundError


@pytest.fixture(scope="module")
def key(sqlite_service):
    policy = {"type": "fixed", "weights": {"a": 3, "b": 1}}
    key = sqlite_service.create(
        reward=HOURLY | {"secondary_goals": ["share"]}, policy=policy, segments=["os"]
    )
    visit(sqlite_service, key, 2000, one_in(a=10, b=2), lambda _: {"context": {"os": "\x1b[2J"}})
    settle(sqlite_service)
    visit(sqlite_service, key, 10)
    return key


@pytest.fixture
def run(sqlite_service):
    def run(*arguments):
        settings = {"TWODOORS_URL": sqlite_service.url, "TWODOORS_API_KEY": ADMIN_KEY}
        result = CliRunner().invoke(app, list(map(str, arguments)), env=settings, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    return run


def test_stats_gives_the_verdict_first_and_then_the_numbers(run, key):
    text = run("stats", key).stdout
    assert text.index('Ship "b"') < text.index("PENDING") < text.index("LIFT") < text.index('goal "share"')
    assert json.loads(run("stats", key, "--json").stdout)["verdict"]["winner"] == "b"
    assert run("stats", key, "--by", "os").stdout.startswith('os is "\\x1b[2J": 2,000 settled')


def test_export_takes_its_format_from_the_file_name(sqlite_service, run, key, tmp_path):
    run("export", key, "-o", tmp_path / "log.JSONL")
    assert (tmp_path / "log.JSONL").read_bytes() == export(sqlite_service, key, "jsonl")
    assert run("export", key).stdout_bytes == export(sqlite_service, key, "csv")


def test_a_failed_export_spares_the_file_that_was_there(run, tmp_path):
    file = tmp_path / "log.csv"
    file.write_text("yesterday")
    with pytest.raises(NotFoundError):
        run("export", "misspelt", "-o", file)
    assert (list(tmp_path.iterdir()), file.read_text()) == ([file], "yesterday")


def test_evaluate_reads_both_text_exports_and_the_live_experiment_alike(run, key, tmp_path):
    sources = [["--experiment", key]]
    for name in ("log.csv", "log.jsonl"):
        run("export", key, "-o", tmp_path / name)
        sources.append([tmp_path / name])
    live, *files = (json.loads(run("evaluate", *each, "-t", "arm:b", "--json").stdout) for each in sources)
    assert files == [live, live]
    assert (live["rows"], live["left_out"]) == (2000, {"unsettled": 10})
    assert live["targets"][0]["self_normalised"]["value"] == pytest.approx(0.5, abs=0.01)
