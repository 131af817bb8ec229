"""A retrying client, which keeps its own books and then holds the service's against them."""

import json
import random
import subprocess
import sys
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count

import httpx

from tests.support.api import Api, wait_until
from tests.support.service import environment

MARKER = "unit-"
"""In every choose, and in every reward's event id."""
_VISITORS = 4
# Windows close during the run in the feed, so that settling meets the faults too.
_EXPERIMENTS = {
    "sticky": {"policy": {"type": "epsilon_greedy", "epsilon": 0.5}},
    "feed": {"policy": {"type": "thompson"}, "sticky": False, "reward": {"window_seconds": 3}},
}


@dataclass(slots=True)
class Booked:
    """An acknowledged decision, and the least and the most that it can have earned."""

    decision_id: str
    arm: str
    least: int = 0
    most: int = 0


class Load(Api):
    """Each call to the feed has a unit id of its own, so that the export shows which calls were committed."""

    def __init__(self, url: str, seed: int = 0) -> None:
        super().__init__(url)
        self.batch_size = 20
        self.seen: Counter[str] = Counter()
        self.violations: dict[str, list[object]] = defaultdict(list)
        self._seed = seed
        self._booked: dict[str, dict[str, Booked]] = {key: {} for key in _EXPERIMENTS}
        self._in_doubt: dict[str, set[str]] = {key: set() for key in _EXPERIMENTS}
        self._numbers = count()
        self._books = threading.Lock()
        self._stop = threading.Event()
        self._pool = ThreadPoolExecutor(_VISITORS)

    def __enter__(self) -> "Load":
        for key, fields in _EXPERIMENTS.items():
            self.create(key=key, arms=list("abc"), **fields)
        self._visitors = [self._pool.submit(self._visit, self._seed + i) for i in range(_VISITORS)]
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._pool.shutdown()
        for visitor in self._visitors:
            visitor.result()

    def wait_for(self, what: str, more: int = 1) -> None:
        goal = self.seen[what] + more
        wait_until(lambda: self.seen[what] >= goal or any(each.done() for each in self._visitors), 120)

    def audit(self, database_url: str) -> None:
        """Add to `violations` whatever the export, the stats or `db verify` show to be wrong."""
        for key in _EXPERIMENTS:
            self._audit(key)
        command = [sys.executable, "-m", "twodoors", "db", "verify"]
        done = subprocess.run(
            command, env=environment(database_url=database_url), capture_output=True, text=True
        )
        if done.returncode:
            self.violations["db verify found a difference"].append(done.stdout + done.stderr)
        self.close()

    def _audit(self, key: str) -> None:
        booked, exported, n, total = dict(self._booked[key]), set(), Counter(), Counter()
        with self.admin.stream("GET", f"/experiments/{key}/export", params={"format": "jsonl"}) as export:
            for row in map(json.loads, export.raise_for_status().iter_lines()):
                unit, arm, reward = row["unit_id"], row["arm"], row["reward"]
                n[arm] += 1
                total[arm] += reward
                self._require(unit not in exported, "a unit was counted twice", row)
                exported.add(unit)
                if (own := booked.pop(unit, None)) is None:
                    self._require(unit in self._in_doubt[key], "dropped work was committed", row)
                    own = Booked(row["decision_id"], arm)
                    self.seen["decisions in doubt that were committed"] += 1
                self._require((own.decision_id, own.arm) == (row["decision_id"], arm), "two arms", row)
                self._require(reward >= own.least, "an acknowledged reward was lost", (own, row))
                self._require(reward <= own.most, "a reward counted twice, or after a refusal", (own, row))
        for own in booked.values():
            self.violations["an acknowledged decision was lost"].append(own)
        for arm in self.stats(key)["arms"]:
            expected = n[arm["key"]], total[arm["key"]]
            agrees = arm["n"] == expected[0] and abs(arm["n"] * arm["q"] - expected[1]) < 1e-3
            self._require(agrees, "N or Q differs from the tally", (arm, expected))

    def _require(self, holds: bool, violation: str, evidence: object) -> None:
        if not holds:
            self.violations[violation].append(evidence)

    def _visit(self, seed: int) -> None:
        rng = random.Random(seed)
        while not self._stop.wait(0.02):
            key, size = rng.choice(list(_EXPERIMENTS)), rng.choice([1, self.batch_size, self.batch_size])
            if key == "feed":
                units = [f"{MARKER}{next(self._numbers)}" for _ in range(size)]
            else:
                # All visitors draw from the units around the newest, so they race for the same ones.
                newest = len(self._booked[key])
                units = [f"{MARKER}{max(0, newest + rng.randint(-size, 2 * size))}" for _ in range(size)]
            if chosen := self._choose(key, units):
                self._reward(key, chosen, rng)

    def _choose(self, key: str, units: list[str]) -> list[tuple[str, Booked]]:
        answers = self._send("choose", [{"experiment": key, "unit_id": unit} for unit in units])
        chosen = []
        with self._books:
            for unit, answer in zip(units, answers, strict=True):
                if answer.get("counted"):
                    told = Booked(answer["decision_id"], answer["arm"])
                    own = self._booked[key].setdefault(unit, told)
                    self._require(own.decision_id == told.decision_id, "two arms", (own, told))
                    chosen.append((unit, own))
                    self.seen["operations"] += 1
                elif answer.get("counted", False) is None or answer.get("code") == "outcome_unknown":
                    self._in_doubt[key].add(unit)
                    self.seen["in doubt"] += 1
                else:
                    refused = answer.get("reason") == "fallback" or answer.get("status") == 503
                    self._require(refused, "an unexpected answer", answer)
                    self.seen["refused"] += 1
        return chosen

    def _reward(self, key: str, chosen: list[tuple[str, Booked]], rng: random.Random) -> None:
        """Retry until acknowledged, then sometimes send again. Now and then, take a refusal as final."""
        requests = [
            {"event_id": f"{MARKER}event-{next(self._numbers)}", "reward": rng.randint(1, 9)}
            | rng.choice([{"decision_id": own.decision_id}, {"experiment": key, "unit_id": unit}])
            for unit, own in chosen
        ]
        in_doubt = False
        while (answers := self._send("reward", requests))[0]["status"] == 503:
            unknown = answers[0]["code"] == "outcome_unknown"
            in_doubt |= unknown
            with self._books:
                self.seen["in doubt" if unknown else "refused"] += len(requests)
            if not in_doubt and rng.random() < 0.2:
                return
            if self._stop.is_set():
                answers = [{"status": "abandoned"}] * len(requests)
                break
        with self._books:
            for (_, own), request, answer in zip(chosen, requests, answers, strict=True):
                self._book_reward(key, own, request["reward"], answer, in_doubt)
        if not self._stop.is_set() and rng.random() < 0.25:
            repeats = self._send("reward", requests)
            with self._books:
                for answer in repeats:
                    self._require(answer["status"] != "applied", "a reward was applied twice", answer)
                    self.seen["operations"] += answer["status"] == "duplicate"

    def _book_reward(self, key: str, own: Booked, amount: int, answer: dict, in_doubt: bool) -> None:
        status = answer["status"]
        if status == "abandoned":
            own.most += amount * in_doubt
            return
        self.seen["operations"] += 1
        self._require(status in ("applied", "duplicate", "late"), "an acknowledged decision was lost", answer)
        self._require(status != "duplicate" or in_doubt, "dropped work was committed", answer)
        if status in ("applied", "duplicate"):
            own.most += amount
            # In the feed, the delivery that a duplicate repeats may have been late.
            own.least += amount * (status == "applied" or key == "sticky")

    def _send(self, route: str, requests: list[dict]) -> list[dict]:
        """One answer for each request. What did not come from the service leaves the outcome unknown."""
        single = len(requests) == 1
        path, body = (f"/{route}", requests[0]) if single else (f"/{route}/batch", {"requests": requests})
        try:
            response = self.admin.post(path, json=body)
            answer = response.json()
        except (httpx.TransportError, json.JSONDecodeError):
            response, answer = None, {"status": 503, "code": "outcome_unknown"}
        if response is not None and response.is_success:
            answers = [answer] if single else answer["results"]
        else:
            answers = [answer] * len(requests)
            with self._books:
                self.seen["failed requests"] += 1
        if answers[0].get("status") == 503 or answers[0].get("reason") == "fallback":
            time.sleep(0.1)
        return answers
