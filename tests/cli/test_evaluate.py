import csv
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from typer.testing import CliRunner

from twodoors.cli.main import app
from twodoors.errors import TwodoorsError

RNG = np.random.default_rng(0)
ROWS = [
    {
        "unit_id": f"u\u2028{n}",
        "arm": arm,
        "probability": 0.5,
        "reward": int(RNG.random() < (0.5 if arm == "b" else 0.2)),
        "decided_at": f"2026-03-31T10:{n // 60:02}:{n % 60:02}Z",
        "settled": n < 590,
        "slot": 1,
        "context": None,
        "probabilities": {"a": 0.5, "b": 0.5},
    }
    for n, arm in enumerate(RNG.choice(["a", "b"], 600).tolist())
]
JSON_LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS).encode()
TARGETS = ["-t", "arm:b", "-t", "thompson", "--json"]


def run(*arguments):
    return CliRunner().invoke(app, ["evaluate", *map(str, arguments)], catch_exceptions=False)


def saved(folder, text):
    path = folder / "log.csv"
    path.write_text(text)
    return path


@pytest.fixture
def export(tmp_path):
    path = tmp_path / "export.jsonl"
    path.write_bytes(JSON_LINES)
    return path


@pytest.fixture
def service(monkeypatch):
    class Export(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = 200, JSON_LINES
            if self.headers["Authorization"] != "Bearer secret":
                status, body = 401, b'{"status": 401, "code": "invalid_key"}'
            elif self.path.startswith("/experiments/new/"):
                body = b""
            elif self.path.startswith("/experiments/typo/"):
                status, body = 404, b'{"status": 404, "code": "unknown", "detail": "No such experiment."}'
            self.send_response(status)
            self.send_header(
                "Content-Type", "application/" + ("x-ndjson" if status == 200 else "problem+json")
            )
            self.send_header("Content-Length", str(len(body) + ("/cut/" in self.path)))
            self.end_headers()
            self.wfile.write(body)
            asked.append(self.path)

        def log_message(self, *_):
            pass

    asked = []
    with HTTPServer(("127.0.0.1", 0), Export) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("TWODOORS_URL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("TWODOORS_API_KEY", "secret")
        yield asked
        server.shutdown()


def test_only_settled_rows_count_and_the_rest_are_reported(export):
    assert "Left out: 10 rows not yet settled." in run(export).stdout
    report = json.loads(run(export, "--json").stdout)
    assert report["logged"]["value"] == pytest.approx(np.mean([row["reward"] for row in ROWS[:590]]))


def test_a_spreadsheets_copy_newest_first_gives_the_same_answer(export, tmp_path):
    path = tmp_path / "copy.csv"
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.writer(file, delimiter=";")
        writer.writerows(
            [["March log"], [], ["Variant", "Clicked", "Chance", "When", "Settled", "Probabilities"]]
        )
        for row in reversed(ROWS):
            when = f"31.03.2026 {row['decided_at'][11:19]}"
            writer.writerow(
                [
                    row["arm"],
                    bool(row["reward"]),
                    "50,0%",
                    when,
                    str(row["settled"]).upper(),
                    json.dumps(row["probabilities"]),
                ]
            )
    columns = ["--arm", "variant", "--reward", "clicked", "--probability", "chance", "--time", "when"]
    ours, theirs = run(export, *TARGETS[2:]), run(path, *columns, *TARGETS[2:])
    ours, theirs = (json.loads(result.stdout)["targets"][0]["doubly_robust"] for result in (ours, theirs))
    assert theirs["value"] == pytest.approx(ours["value"])


def test_an_experiments_own_log_is_read_from_the_service(export, service):
    assert run("--experiment", "shop", "--run", 2, *TARGETS).stdout == run(export, *TARGETS).stdout
    assert service == ["/experiments/shop/export?format=jsonl&run=2"]


@pytest.mark.parametrize(
    ("experiment", "key", "message"),
    [
        ("shop", "wrong", "TWODOORS_API_KEY holds no key"),
        ("typo", "secret", "No such experiment."),
        ("cut", "secret", "broke before the answer was complete"),
    ],
)
def test_a_failed_export_gives_its_cause_and_no_estimate(service, monkeypatch, experiment, key, message):
    monkeypatch.setenv("TWODOORS_API_KEY", key)
    with pytest.raises(TwodoorsError, match=message):
        run("--experiment", experiment)


def test_a_log_with_no_rows_yet_cannot_answer(service):
    told, as_json = run("--experiment", "new"), run("--experiment", "new", "--json")
    assert (told.exit_code, as_json.exit_code) == (3, 3)
    assert "It has no rows" in told.stdout
    assert json.loads(as_json.stdout)["refusal"]["code"] == "empty_log"


def test_an_even_split_is_assumed_only_when_asked_and_plausible(tmp_path):
    even = "arm,reward\n" + "a,0\nb,1\n" * 100
    refused = run(saved(tmp_path, even))
    assert (refused.exit_code, "--assume-uniform" in refused.stdout) == (3, True)
    assert run(saved(tmp_path, even), "--assume-uniform").exit_code == 0
    with pytest.raises(TwodoorsError, match="not drawn evenly"):
        run(saved(tmp_path, even + "a,0\n" * 400), "--assume-uniform")


def test_an_empty_reward_means_what_the_user_says(tmp_path):
    path = saved(tmp_path, "arm,reward,probability\n" + "a,,.5\nb,2,.5\nb,4,.5\na,,.5\n" * 50)
    with pytest.raises(TwodoorsError, match=r"line 2: reward is empty\. Add --missing"):
        run(path)
    reports = [json.loads(run(path, "--json", "--missing", word).stdout) for word in ("zero", "ignore")]
    assert [report["logged"]["value"] for report in reports] == [1.5, 3]


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        ("a,1,0,1", [], 'line 2: probability is "0"'),
        ("a,1,1,1\nA,0,1,1", [], 'line 3: arm is "A". Earlier rows have "a"'),
        ("a,1,50,1", [], "at most 1"),
        ("a,1e13,1,1", [], "larger unit"),
        ("a,1,1,0", [], "slots from 1"),
        ("a,1,1,1", ["--time", "when"], 'no column "when"'),
        ("a,1,1,1", ["-t", "thomson"], "Cannot read the target thomson"),
        ("a,1,1,1", ["-t", '{"type": "ucb", "flor": 1}'], "flor: Extra inputs"),
        ("a,1,1,1", ["--run", 1], "Name one log"),
    ],
)
def test_bad_input_is_refused_with_its_cause(tmp_path, row, options, message):
    with pytest.raises(TwodoorsError, match=message):
        run(saved(tmp_path, f"arm,reward,probability,slot\n{row}\n"), *options)
