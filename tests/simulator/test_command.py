import json

import pytest
from typer.testing import CliRunner

from twodoors.cli.main import app
from twodoors.errors import InvalidError


def simulate(*arguments):
    result = CliRunner().invoke(app, ["simulate", "--visitors", "200", *arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_a_seed_fixes_a_policys_figures_whatever_it_is_compared_with():
    def results(*arguments):
        return json.loads(simulate("two-doors", "--runs", "20", "--json", *arguments))["results"]

    (alone,), (even, compared) = results("-p", "ucb"), results("-p", "fixed", "-p", "ucb")
    assert alone == compared
    assert alone["regret"] < even["regret"]
    assert results("-p", "ucb", "--seed", "1") != [alone]


def test_the_table_puts_the_least_regret_first():
    output = simulate("two-doors", "--runs", "20", "-p", "fixed", "-p", "thompson:prove=0.2")
    assert output.index("thompson") < output.index("fixed")


def test_the_report_is_offline_and_arm_names_stay_text(tmp_path):
    name, report = "[/b]<script>", tmp_path / "report.html"
    output = simulate("--arm", f"{name}=10%", "--arm", "b=50%", "--runs", "5", "--report", str(report))
    page = report.read_text(encoding="utf-8")
    assert name in output
    assert "[/b]&lt;script&gt;" in page
    assert not any(sign in page for sign in ("<script", "http:", "https:", "nan"))
    assert page.count("<svg") == 2 + 3
    assert page.count("<polygon") == 2 * 3 + 3 * 2


def test_one_visitor_on_equal_arms_still_gives_a_report(tmp_path):
    simulate(
        "--arm", "a=0", "--arm", "b=0", "--visitors", "1", "--runs", "1", "--report", str(tmp_path / "r")
    )
    assert "nan" not in (tmp_path / "r").read_text(encoding="utf-8")


def test_the_report_never_overwrites_its_scenario(tmp_path):
    past = tmp_path / "past.csv"
    past.write_text("arm,impressions,conversions\na,10,1\nb,10,2\n")
    with pytest.raises(InvalidError, match="overwrite"):
        simulate(str(past), "--report", str(past))


def test_too_many_runs_are_refused_with_the_most_that_fit():
    with pytest.raises(InvalidError, match="--runs 33333 or fewer"):
        simulate("three", "--runs", "1000000")
