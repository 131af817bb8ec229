import re

import pytest
import schemathesis
from fastapi.routing import APIRoute
from hypothesis import Phase, given, settings
from schemathesis import checks

from tests.support.api import ADMIN_KEY, ok
from twodoors.api.guard import GuardedRoute
from twodoors.server.app import ENDPOINTS, routed_app

ROLES = ("server", "analyst", "metrics")
OPEN = r"(GET|HEAD) /(healthz|readyz|docs|openapi\.json|twodoors\.js|twodoors\.d\.ts)"
# Beyond admins. A route that is not here must be closed to every other role.
OPEN_TO = {
    "server": r"POST /units/link|GET /experiments/\{key\}/units/.*",
    "analyst": r"GET /experiments(/\{key\}(/\w+)?)?",
    "metrics": r"GET /metrics",
}


def api_routes(router):
    for route in router.routes:
        if isinstance(route, APIRoute):
            yield route
        elif included := getattr(route, "original_router", None):
            yield from api_routes(included)


def test_every_route_lets_in_only_the_roles_meant_for_it(sqlite_service):
    keys = {role: ok(sqlite_service.admin.post("/keys", json={"role": role}))["key"] for role in ROLES}
    keys |= {"admin": ADMIN_KEY, "stranger": "wrong", "nobody": None}
    routes = list(api_routes(routed_app()))
    assert {"/keys", "/experiments", "/"} <= {route.path for route in routes}
    assert all(isinstance(route, GuardedRoute) for route in routes)
    operations = [(method, route.path, route.tags) for route in routes for method in route.methods]
    for method, path, tags in [*operations, *(("POST", each.path, None) for each in ENDPOINTS)]:
        name = f"{method} {path}"
        for role, key in keys.items():
            response = sqlite_service.public.request(
                method, re.sub(r"\{.*?\}", "0", path), headers={"X-API-Key": key} if key else {}
            )
            if role == "stranger":
                assert response.status_code == 401, name
            elif tags == ["Dashboard"]:
                # Pages take a session and never a key.
                assert "sign-in" in path + response.headers.get("location", ""), name
            elif (
                tags is None
                or role == "admin"
                or any(re.fullmatch(p, name) for p in (OPEN, OPEN_TO.get(role, "")))
            ):
                assert response.status_code not in (401, 403, 500), (name, role)
            else:
                assert response.status_code == (403 if key else 401), (name, role)


def test_the_examples_work_in_the_order_that_a_newcomer_meets_them(sqlite_service):
    paths = ok(sqlite_service.public.get("/openapi.json"))["paths"]
    experiment = "/experiments/{key}"
    for step in (
        *("post /experiments", "post /choose", "post /reward", "post /choose/batch", "post /reward/batch"),
        *("post /ofrep/v1/evaluate/flags/{key}", "post /ofrep/v1/evaluate/flags", f"get {experiment}/stats"),
        *(f"patch {experiment}", f"post {experiment}/arms", f"patch {experiment}/arms/{{arm}}"),
        *(f"get {experiment}/units/{{unit_id}}", "post /units/link", f"post {experiment}/conclude"),
        *(f"post {experiment}/reset", "post /keys"),
    ):
        method, path = step.split()
        operation = paths[path][method]
        values = {
            p["name"]: p["schema"]["examples"][0] for p in operation.get("parameters", []) if p["required"]
        }
        content = operation.get("requestBody", {}).get("content")
        body = content["application/json"]["schema"]["examples"][0] if content else None
        ok(sqlite_service.admin.request(method, path.format(**values), json=body))


def test_the_page_needs_no_network(sqlite_service, browser):
    page, asked = browser.new_page(), []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(f"{sqlite_service.url}/docs")
    page.get_by_text("Choose an arm").wait_for()
    assert all(url.startswith((sqlite_service.url, "data:")) for url in asked)


@pytest.mark.parametrize("mode", list(schemathesis.GenerationMode))
def test_no_generated_request_gives_a_500_or_an_answer_outside_the_schema(service, mode):
    schema = schemathesis.openapi.from_url(f"{service.url}/openapi.json")
    conformance = [
        checks.not_a_server_error,
        checks.content_type_conformance,
        checks.response_schema_conformance,
    ]
    service.admin.post("/experiments", json={"key": "fuzzed", "arms": ["a", "b"]})

    for result in schema.get_all_operations():
        operation = result.ok()
        if mode.is_negative and not operation.body:
            continue

        @settings(max_examples=3, phases=[Phase.generate])
        @given(operation.as_strategy(generation_mode=mode))
        def send(case):
            if "key" in case.path_parameters and case.method.upper() != "DELETE":
                case.path_parameters["key"] = "fuzzed"
            headers = {"X-API-Key": ADMIN_KEY, "Authorization": f"Bearer {ADMIN_KEY}"}
            case.call_and_validate(base_url=service.url, headers=headers, checks=conformance)

        send()
