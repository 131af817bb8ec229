"""What the serving benchmark measures."""

from dataclasses import dataclass, field, replace

from tests.support.api import ADMIN_KEY

BROWSER = {
    "Content-Type": "text/plain;charset=UTF-8",
    "User-Agent": "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 Chrome/140.0 Safari/537.36",
    "Accept": "*/*",
    "Accept-Encoding": "gzip, deflate, br, zstd",
    "Accept-Language": "en-GB,en;q=0.9",
    "Origin": "https://shop.example",
    "Referer": "https://shop.example/",
    "Sec-Ch-Ua": '"Chromium";v="140"',
    "Sec-Ch-Ua-Mobile": "?0",
    "Sec-Ch-Ua-Platform": '"Windows"',
    "Sec-Fetch-Dest": "empty",
    "Sec-Fetch-Mode": "cors",
    "Sec-Fetch-Site": "cross-site",
}
FEATURES = {f"number{i}": "numeric" for i in range(15)} | {f"kind{i}": "categorical" for i in range(5)}
CONTEXT = {name: "#@one_of_1000#" if kind == "numeric" else "v@one_of_5" for name, kind in FEATURES.items()}


@dataclass(frozen=True)
class Case:
    name: str
    work: str = "choose"
    """`choose`, `expose` or `reward`."""
    repeats: bool = False
    """Whether each request has been answered before, and so must count for nothing."""
    postgres: bool = False
    arms: int = 2
    experiments: int = 1
    items: int = 1
    connections: int = 64
    large_ledger: bool = False
    headers: dict = field(default_factory=dict)
    spec: dict = field(default_factory=dict)
    ask: dict = field(default_factory=dict)
    """Fields to add to the usual request."""
    path: str | None = None
    body: dict | None = None
    """Another request than the usual. A field whose value is `@id` is filled from an earlier choose."""

    @property
    def template(self) -> dict:
        if self.body is not None:
            return self.body
        if self.work != "choose":
            return {"decision_id": "@id"}
        unit = "@id" if self.repeats else "@unit"
        return {"experiment": f"e@one_of_{self.experiments}", "unit_id": unit} | self.ask


def _both_routes(label: str, **fields: object) -> list[Case]:
    return [Case(f"{work}{label}", work, **fields) for work in ("choose", "reward")]


def _policy(kind: str, **fields: object) -> dict:
    return {"policy": {"type": kind, **fields}, "reward": {"type": "binary"}}


_PLAIN = [
    *_both_routes(""),
    Case("returning unit", repeats=True),
    Case("repeated reward", "reward", repeats=True),
]
_SIZES = [
    *_both_routes(", batches of 100", items=100, connections=16),
    *_both_routes(", 1 connection", connections=1),
    *_both_routes(", 1,000 arms", arms=1000),
    *_both_routes(", 1,000 experiments", experiments=1000),
    Case("choose, settling", spec={"reward": {"window_seconds": 1}}),
]
_LARGE = [replace(case, name=f"{case.name}, large ledger", large_ledger=True) for case in _PLAIN]
_FLAG = {"context": {"targetingKey": "@unit"}}
_ORDER = {"unit_id": "@id", "event_id": "@unit"}
_KEY = {"Authorization": f"Bearer {ADMIN_KEY}"}
_ROUTES = [
    Case("choose, not sticky", spec={"sticky": False}),
    Case("choose, 20 context fields", ask={"context": CONTEXT}),
    Case("OpenFeature flag", path="/ofrep/v1/evaluate/flags/e0", body=_FLAG),
    Case("expose", "expose"),
    Case("reward by unit and event, keyed", "reward", headers=_KEY, body=_ORDER | {"experiment": "e0"}),
    Case("reward by goal", "reward", spec={"reward": {"goal": "order"}}, body=_ORDER | {"goal": "order"}),
]
_KINDS = ("epsilon_greedy", "decaying_epsilon", "fixed", "ucb", "gradient", "thompson")


def _on_both_databases(cases: list[Case]) -> list[Case]:
    return [*cases, *(replace(case, postgres=True) for case in cases)]


SUITES = {
    "core": [*_both_routes(", browser headers", headers=BROWSER), *_on_both_databases(_PLAIN)],
    "routes": _on_both_databases(_ROUTES),
    "sizes": _on_both_databases(_SIZES),
    "policies": [
        *(
            Case(f"{kind}, {arms:,} arms", arms=arms, spec=_policy(kind))
            for arms in (10, 1000)
            for kind in _KINDS
        ),
        *(
            Case(
                f"{kind}, 10 arms, 20 features",
                arms=10,
                spec=_policy(kind, features=FEATURES),
                ask={"context": CONTEXT},
            )
            for kind in ("linucb", "linear_thompson")
        ),
        *(
            Case(
                f"{kind}, slate of 10 from 1,000",
                arms=1000,
                connections=1,
                spec=_policy(kind) | {"sticky": False},
                ask={"count": 10},
            )
            for kind in ("epsilon_greedy", "thompson")
        ),
    ],
    "large": _on_both_databases(_LARGE),
}
