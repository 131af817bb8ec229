import httpx
import pytest

from tests.support.api import ADMIN_KEY, ok, refused
from tests.support.service import Service

ORIGIN = {"Origin": "https://shop.example"}


def test_a_key_travels_in_either_header(sqlite_service):
    for headers in ({"Authorization": f"Bearer {ADMIN_KEY}"}, {"X-API-Key": ADMIN_KEY}):
        ok(sqlite_service.public.get("/experiments", headers=headers))


def test_a_missing_key_is_refused_before_the_body_is_looked_at(sqlite_service):
    refused(sqlite_service.public.post("/experiments", content=b"{"), 401, "missing_key")


def test_a_wrong_key_on_a_public_route_is_not_anonymous(sqlite_service):
    body = {"experiment": sqlite_service.create()}
    refused(
        sqlite_service.public.post("/choose", json=body, headers={"X-API-Key": "wrong"}), 401, "invalid_key"
    )


def test_a_beacon_from_any_origin_is_answered_and_so_is_its_error(sqlite_service):
    headers = ORIGIN | {"Content-Type": "text/plain;charset=UTF-8"}
    for key, status in ((sqlite_service.create(), 200), ("unknown", 404)):
        response = sqlite_service.public.post(
            "/choose", content=f'{{"experiment": "{key}"}}', headers=headers
        )
        assert (response.status_code, response.headers["access-control-allow-origin"]) == (status, "*")
        assert "access-control-allow-credentials" not in response.headers


def test_public_preflights_can_be_cached_and_admin_routes_answer_no_other_origin(sqlite_service):
    preflight = ORIGIN | {"Access-Control-Request-Method": "POST"}
    assert (
        int(sqlite_service.public.options("/reward", headers=preflight).headers["access-control-max-age"])
        > 3600
    )
    for response in (
        sqlite_service.public.options("/experiments", headers=preflight),
        sqlite_service.admin.get("/experiments", headers=ORIGIN),
    ):
        assert "access-control-allow-origin" not in response.headers


@pytest.mark.parametrize("prefix", ["/ab", ""], ids=["kept by the proxy", "taken off by the proxy"])
def test_everything_works_under_a_path_prefix(tmp_path, prefix):
    with Service(f"sqlite:///{tmp_path}/t.db", root_path="/ab") as service:
        ok(service.admin.post(f"{prefix}/experiments", json={"key": "k", "arms": ["a"]}))
        assert ok(service.public.post(f"{prefix}/choose", json={"experiment": "k"}))["counted"]
        assert httpx.get(f"{service.url}{prefix}/docs/swagger-ui.css").is_success


def test_a_fault_on_a_public_route_is_still_a_problem_that_a_browser_can_read(sqlite_service, monkeypatch):
    monkeypatch.setattr(sqlite_service.engine, "traffic", None)
    response = sqlite_service.public.post("/choose", json={"experiment": "k"})
    refused(response, 500, "internal_error")
    assert response.headers["access-control-allow-origin"] == "*"


def test_an_answer_that_is_sent_in_pieces_arrives_whole(sqlite_service):
    payload = {"text": "é" * 7000, "list": [1, None]}
    key = sqlite_service.create(arms=[{"key": str(n), "payload": payload} for n in range(5)], sticky=False)
    slates = sqlite_service.batch("choose", [{"experiment": key, "count": 5}] * 8)
    assert [item["payload"] for slate in slates for item in slate["items"]] == [payload] * 40


def test_an_item_with_very_many_faults_costs_its_batch_only_that_item(sqlite_service):
    good = {"experiment": sqlite_service.create()}
    bad, fine = sqlite_service.batch("choose", [dict.fromkeys(range(50_000), 0) | good, good])
    assert bad["detail"].startswith("0: unknown field")
    assert fine["counted"]
