import json

import pytest

from tests.support.api import ok, refused

BAD_REWARDS = [
    b"NaN",
    b"Infinity",
    b"1e999",
    b"true",
    b'"nan"',
    b'"1"',
    b"null",
    b"1.1e12",
    b"9" * 400,
    b"9" * 5000,
]
BAD_IDS = [
    *(b'""', b'"undefined"', b'"null"', rb'"a\u0000b"', rb'"\ud800"', b'"\xff\xfe"'),
    *(b"true", b"1.5", b"[]", b'"' + b"x" * 257 + b'"'),
]
BAD_CONTEXTS = [
    *(
        b'{"a": NaN}',
        b'{"a": 1e999}',
        b'{"a": [1]}',
        b'{"a": {"b": 1}}',
        rb'{"a": "\u0000"}',
        rb'{"\ud800": 1}',
    ),
    *(rb'{"a": "\udfff"}', b"[]", json.dumps(dict.fromkeys(range(101), 1)).encode()),
]
TRAPS = [
    *(("reward", b'"unit_id": "u", "reward": ' + value) for value in BAD_REWARDS),
    *(("reward", b'"unit_id": "u", "event_id": ' + value) for value in BAD_IDS),
    *(("choose", b'"unit_id": ' + value) for value in BAD_IDS),
    *(("choose", b'"context": ' + value) for value in BAD_CONTEXTS),
    ("choose", b'"context": ' + json.dumps(dict.fromkeys(range(20), "x" * 2000)).encode()),
    ("choose", b'"unitid": "u"'),
    ("choose", rb'"\ud800": 1'),
    ("choose", b'"count": 2'),
    ("reward", b'"arm": "a"'),
]


@pytest.mark.parametrize(("route", "fields"), TRAPS, ids=lambda value: ascii(value)[:50])
def test_a_bad_field_is_refused_changes_nothing_and_spares_its_batch(service, route, fields):
    key = service.create()
    service.choose(key, "u")
    bad = b'{"experiment": "%s", %s}' % (key.encode(), fields)
    refused(service.admin.post(f"/{route}", content=bad), 422)
    assert service.totals(key) == (1, 0)
    good = json.dumps({"experiment": key, "unit_id": "u" if route == "reward" else "v"}).encode()
    results = ok(service.admin.post(f"/{route}/batch", content=b'{"requests": [%s, %s]}' % (bad, good)))[
        "results"
    ]
    assert results[0]["status"] == 422
    assert service.totals(key) == ((1, 1) if route == "reward" else (2, 0))


@pytest.mark.parametrize("route", ["/choose", "/reward/batch", "/experiments"])
@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"{", 400),
        (b"\xff\xfe", 400),
        (b"9" * 5000, 422),
        (b"[]", 422),
        (b"[" * 100_000, 422),
        (b" " * 2**20 + b"{}", 413),
    ],
    ids=["cut", "binary", "long number", "array", "deep", "large"],
)
def test_a_bad_body_is_refused(sqlite_service, route, body, status):
    refused(sqlite_service.admin.post(route, content=body), status)


def test_a_body_of_unannounced_length_is_limited_too(sqlite_service):
    refused(sqlite_service.public.post("/choose", content=iter([b" " * 2**16] * 17)), 413, "body_too_large")


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"key": "a/b"}, "key"),
        ({"key": ".."}, "key"),
        ({"arms": []}, "arms"),
        ({"arms": ["a", "a"]}, '"a" is listed 2 times'),
        ({"arms": [str(arm) for arm in range(1001)]}, "1000"),
        ({"arms": [{"key": "a", "payload": "x" * 2**14}]}, "16 KiB"),
        ({"arms": [{"key": "a", "payload": float("nan")}]}, "finite"),
        ({"arms": [{"key": "a", "payload": ["\ud800"]}]}, "Unicode"),
        ({"arms": [{"key": "a", "payload": json.loads("[" * 30 + "]" * 30)}]}, "32 deep"),
        ({"policy": {"type": "epsilon_greedy", "epsilon": 2}}, "epsilon"),
        ({"policy": {"type": "\ud800"}}, "policy"),
        ({"policy": {"type": "fixed", "weights": {"z": 1}}}, '"z"'),
        ({"reward": {"window_seconds": 0}}, "window_seconds"),
        ({"stiky": False}, "stiky: unknown field"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_a_bad_experiment_is_refused_with_its_cause(sqlite_service, fields, named):
    body = json.dumps({"key": "bad", "arms": ["a", "b"]} | fields)
    assert named in refused(sqlite_service.admin.post("/experiments", content=body), 422)
    refused(sqlite_service.admin.get("/experiments/bad"), 404)


def test_any_json_comes_back_as_the_payload_that_it_was(service):
    payload = {"text": "nul \0 é 🚪", "big": 10**30, "nested": [[None, True, 0.1]]}
    assert service.choose(service.create(arms=[{"key": "a", "payload": payload}]))["payload"] == payload


def test_batches_are_limited_and_more_so_without_a_key(sqlite_service):
    asks = [{"experiment": sqlite_service.create(sticky=False)}]
    for client, limit in ((sqlite_service.public, 100), (sqlite_service.admin, 1000)):
        assert len(ok(client.post("/choose/batch", json={"requests": asks * limit}))["results"]) == limit
        refused(client.post("/choose/batch", json={"requests": asks * (limit + 1)}), 422, "batch_too_large")
        slates = [asks[0] | {"count": 2}] * 2 + asks * (limit - 3)
        results = ok(client.post("/choose/batch", json={"requests": slates}))["results"]
        assert [result.get("code") for result in results[:3]] == [None, "batch_too_large", None]


def test_wrong_paths_methods_and_query_parameters_are_problems_too(sqlite_service):
    refused(sqlite_service.admin.get("/nowhere"), 404, "unknown_route")
    refused(sqlite_service.admin.get("/choose"), 405, "method_not_allowed")
    refused(sqlite_service.admin.put("/experiments"), 405, "method_not_allowed")
    assert "limit" in refused(sqlite_service.admin.get("/experiments?limt=3"), 422)
    refused(sqlite_service.admin.get(f"/experiments/{sqlite_service.create()}/units/a%00b"), 422)
