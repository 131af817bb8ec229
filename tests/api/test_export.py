import csv
import io
import json
import runpy
import sys
from datetime import datetime
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest

from tests.support.api import ok, refused
from tests.support.results import HOURLY, counts, export, exported_rows, read, settle, visit
from twodoors.engine.analysis import export_formats, exporting
from twodoors.store import pages

ARMS = ["a", "b", "c"]
recompute = runpy.run_path(str(Path(__file__).parents[2] / "examples/recompute.py"))["recompute"]


@pytest.fixture(scope="module")
def busy(service):
    """A bandit with capped revenue, a late arm, a secondary goal, and deferred and pending decisions."""
    rng = np.random.default_rng(0)
    key = service.create(
        arms=ARMS[:2],
        reward=HOURLY | {"max": 60, "secondary_goals": ["share"]},
        policy={"type": "thompson", "floor": 0.6},
    )

    def earns(arm, _):
        return rng.lognormal(3, 1) if rng.random() < 0.1 + 0.05 * ARMS.index(arm) else None

    deferred, _ = visit(service, key, 2, ask=lambda _: {"defer": True})
    for visitors in (300, 700):
        service.reward(visit(service, key, visitors, earns)[0], goal="share", reward=3)
    service.edit(key, arms=["c"])
    ok(service.public.post("/expose", json={"decision_id": deferred["decision_id"]}))
    service.reward(deferred, reward=-0.1 - 0.2)
    visit(service, key, 1500, earns, lambda visitor: {"unit_id": visitor, "context": {"cart": visitor}})
    settle(service)
    visit(service, key, 100, earns)
    settle(service, 0)
    return key


def test_a_short_script_recomputes_n_q_and_the_intervals(service, busy, tmp_path):
    (tmp_path / "log.jsonl").write_bytes(export(service, busy, "jsonl"))
    ours, theirs = service.stats(busy), recompute(tmp_path / "log.jsonl", *ARMS)
    assert [each["lower"] is not None for each in theirs["comparisons"]] == [True, True]
    for part in ("arms", "comparisons"):
        for reported, recomputed in zip(ours[part], theirs[part], strict=False):
            for name, value in recomputed.items():
                assert reported[name] == (value if isinstance(value, str) else pytest.approx(value, rel=1e-9))


def test_the_export_has_each_counted_decision_once_in_time_order(service, busy):
    rows = exported_rows(service, busy)
    assert len({row["decision_id"] for row in rows}) == len(rows) == 2601
    assert [row["counted_at"] for row in rows] == sorted(row["counted_at"] for row in rows)
    assert counts(service, busy) == (100, sum(row["settled"] for row in rows))
    assert sum(row["goals"]["share"] for row in rows) == 6
    [deferred] = (row for row in rows if row["decided_at"] != row["counted_at"])
    assert (deferred["reward"], list(deferred["probabilities"])) == (-0.1 - 0.2, ARMS[:2])
    assert service.reward(deferred, event_id="again") == "late"


def test_the_three_formats_hold_the_same_rows(service, busy, monkeypatch):
    expected = exported_rows(service, busy)
    monkeypatch.setattr(exporting, "_MOST_ROWS", 700)
    monkeypatch.setattr(pages, "_CONTEXT_CHARACTERS", 5000)
    monkeypatch.setattr(export_formats, "_ROW_GROUP_BYTES", 100_000)
    objects = ("context", "probabilities", "goals")
    lines = list(csv.DictReader(io.StringIO(export(service, busy, "csv").decode(), newline="")))
    for line in lines:
        line |= {
            name: json.loads(line[name]) for name in ("probability", "reward", "settled", "slot", *objects)
        }
        line["unit_id"] = line["unit_id"] or None
    assert lines == expected
    records = pyarrow.parquet.read_table(io.BytesIO(export(service, busy, "parquet"))).to_pylist()
    assert [record | {name: json.loads(record[name]) for name in objects} for record in records] == [
        row | {name: datetime.fromisoformat(row[name]) for name in ("decided_at", "counted_at")}
        for row in expected
    ]


def test_the_sql_views_agree_with_the_api(service, busy):
    service.create(arms=[{"key": "a", "payload": "\0 \\u0000"}])
    arms = service.stats(busy)["arms"]
    expected = [(arm["key"], arm["n"], pytest.approx(arm["n"] * arm["q"])) for arm in arms]
    for view, n, total in (
        ("arms", "sum(n)", "sum(n * q)"),
        ("hourly", "sum(n)", "sum(reward)"),
        ("decisions", "count(reward)", "sum(reward)"),
    ):
        sql = f"SELECT arm, {n}, {total} FROM twodoors_{view} WHERE experiment = $1 GROUP BY arm ORDER BY arm"
        assert service.query(sql, busy) == expected
    [(settled, first)] = service.query(
        "SELECT count(*), min(counted_at) FROM twodoors_decisions WHERE experiment = $1 AND settled", busy
    )
    assert settled == 2501
    assert str(first)[:13].replace(" ", "T") == read(service, busy, "timeseries")["starts"][0][:13]
    assert service.query(
        "SELECT secondary_goal, sum(credited) FROM twodoors_rewards "
        "WHERE experiment = $1 GROUP BY 1 ORDER BY 2",
        busy,
    ) == [("share", 6), (None, pytest.approx(sum(arm["n"] * arm["q"] for arm in arms)))]


def test_ignored_silence_is_an_empty_reward(service):
    key = service.create(arms=["a"], reward={"missing": "ignore"})
    visit(service, key, 2, lambda _, nth: 0 if nth == 1 else None)
    assert [row["reward"] for row in exported_rows(service, key)] == [0, None]
    sql = "SELECT reward FROM twodoors_decisions WHERE experiment = $1 ORDER BY decision"
    assert service.query(sql, key) == [(0,), (None,)]


def test_text_like_a_formula_stays_text_in_csv_and_exact_in_json(service):
    units = ["=1+1", "+49 30", "-2", "@sum", "\tx", " =1", "'=1", 'a,"b"\r\nc', "é\u2028%s"]
    key = service.create(arms=['=HYPERLINK("x")'])
    visit(service, key, len(units), lambda *_: -1, lambda visitor: {"unit_id": units[visitor]})
    lines = list(csv.DictReader(io.StringIO(export(service, key, "csv").decode(), newline="")))
    assert [line["unit_id"] for line in lines] == [f"'{unit}" for unit in units[:7]] + units[7:]
    assert {(line["arm"], line["reward"]) for line in lines} == {('\'=HYPERLINK("x")', "-1.0")}
    assert [row["unit_id"] for row in exported_rows(service, key)] == units


def test_a_spreadsheet_that_splits_at_semicolons_finds_no_formula(sqlite_service):
    key, text = sqlite_service.create(), 'a;=1;"=2\n=3'
    sqlite_service.choose(key, text, context={"note": text})
    exported = export(sqlite_service, key, "csv").decode()
    cells = [cell for line in csv.reader(io.StringIO(exported, newline=""), delimiter=";") for cell in line]
    assert not any(cell.startswith("=") for cell in cells)
    [line] = csv.DictReader(io.StringIO(exported, newline=""))
    assert json.loads(line["context"]) == {"note": text}


def test_an_empty_export_is_a_valid_file(sqlite_service):
    key = sqlite_service.create()
    assert export(sqlite_service, key, "csv").startswith(b"decision_id,unit_id,arm,")
    assert export(sqlite_service, key, "jsonl") == b""
    assert pyarrow.parquet.read_table(io.BytesIO(export(sqlite_service, key, "parquet"))).num_rows == 0


def test_parquet_without_its_extra_says_how_to_install_it(sqlite_service, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    response = sqlite_service.admin.get(f"/experiments/{sqlite_service.create()}/export?format=parquet")
    assert "pip install pyarrow" in refused(response, 422, "parquet_not_installed")
