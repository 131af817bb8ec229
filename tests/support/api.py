"""Short ways to call a running service."""

import time
from collections.abc import Callable
from itertools import count

import httpx

ADMIN_KEY = "test-admin-key"
_numbers = count(1)


def wait_until(condition: Callable[[], object], seconds: float = 30) -> object:
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return found


def ok(response: httpx.Response) -> dict:
    assert response.is_success, response.text
    return response.json()


def refused(response: httpx.Response, status: int, code: str | None = None) -> str:
    """The detail of a problem with this status and code."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert problem["status"] == status
    assert code in (None, problem["code"])
    return problem["detail"]


class Api:
    """`admin` holds the admin key and `public` holds none."""

    def __init__(self, url: str) -> None:
        self.url = url
        self.admin = httpx.Client(base_url=url, headers={"X-API-Key": ADMIN_KEY}, timeout=30)
        self.public = httpx.Client(base_url=url, timeout=30)

    def close(self) -> None:
        self.admin.close()
        self.public.close()

    def create(self, **fields: object) -> str:
        """The key of a new experiment, with arms a and b unless others are given."""
        spec = {"key": f"experiment-{next(_numbers)}", "arms": ["a", "b"]} | fields
        return ok(self.admin.post("/experiments", json=spec))["key"]

    def act(self, key: str, action: str, **body: object) -> dict:
        return ok(self.admin.post(f"/experiments/{key}/{action}", json=body or None))

    def edit(self, key: str, **patch: object) -> dict:
        return ok(self.admin.patch(f"/experiments/{key}", json=patch))

    def choose(self, key: str, unit_id: object = None, **fields: object) -> dict:
        return ok(self.public.post("/choose", json={"experiment": key, "unit_id": unit_id} | fields))

    def reward(self, choice: dict | None = None, **fields: object) -> str:
        """The status of a reward sent with a key."""
        named = {"decision_id": choice["decision_id"]} if choice else {}
        return ok(self.admin.post("/reward", json=named | fields))["status"]

    def batch(self, route: str, requests: list[dict]) -> list[dict]:
        return ok(self.admin.post(f"/{route}/batch", json={"requests": requests}))["results"]

    def link(self, source: str, target: str) -> list[dict]:
        return ok(self.admin.post("/units/link", json={"from": source, "to": target}))["conflicts"]

    def stats(self, key: str, **query: object) -> dict:
        return ok(self.admin.get(f"/experiments/{key}/stats", params=query))

    def totals(self, key: str, **query: object) -> tuple[int, float]:
        """N and the sum of rewards, over all arms."""
        arms = self.stats(key, **query)["arms"]
        return sum(arm["n"] for arm in arms), round(sum(arm["n"] * arm["q"] for arm in arms), 6)
