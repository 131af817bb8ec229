"""Who may see and change what."""

import httpx
import pytest

from tests.dashboard.pages import Page, Visitor, new_key, send_traffic, settle
from tests.support.api import ADMIN_KEY, ok, refused
from tests.support.service import Service
from twodoors.dashboard.access import router
from twodoors.engine.sessions import LIFETIME_SECONDS


def addresses(method, key):
    paths = (route.path for route in router.routes if method in route.methods)
    return [path.replace("{key}", key) for path in paths if path != "/sign-in"]


def signed_in(visitor):
    return visitor.open().response.url.path == "/"


def test_every_page_needs_a_session(sqlite_service):
    key = sqlite_service.create()
    for method in ("GET", "POST"):
        assert addresses(method, key)
        for path in addresses(method, key):
            response = sqlite_service.admin.request(method, path)
            assert response.status_code == 303
            assert response.url.join(response.headers["location"]).path == "/sign-in"


def test_a_session_ends_at_sign_out_and_when_it_expires(service):
    visitor = Visitor(service.url)
    page = visitor.sign_in()
    token = visitor.http.cookies["twodoors_session"]
    assert signed_in(visitor)
    assert token not in str(service.query("SELECT * FROM sessions"))
    visitor.submit(page, "sign-out")
    assert service.public.get("/", headers={"cookie": f"twodoors_session={token}"}).status_code == 303
    visitor.sign_in()
    service.clock.skip(LIFETIME_SECONDS + 1)
    assert not signed_in(visitor)


def test_revoking_a_key_ends_its_sessions(sqlite_service, visitor):
    made = new_key(sqlite_service, "admin")
    visitor.sign_in(made["key"])
    assert signed_in(visitor)
    assert sqlite_service.admin.delete(f"/keys/{made['id']}").is_success
    assert not signed_in(visitor)


@pytest.mark.parametrize("role", ["server", "metrics"])
def test_a_program_s_key_cannot_sign_in(sqlite_service, visitor, role):
    page = visitor.sign_in(new_key(sqlite_service, role)["key"])
    assert (page.status, page.invalid()) == (403, {"key"})
    assert not signed_in(visitor)


def test_an_analyst_reads_and_changes_nothing(sqlite_service, visitor):
    key = sqlite_service.create()
    visitor.sign_in(new_key(sqlite_service, "analyst")["key"])
    page = visitor.open(f"dashboard/{key}")
    assert page.status == 200
    assert not [link for link in page.links() if link.path.endswith(("edit", "pause", "conclude", "arm"))]
    assert visitor.open(f"dashboard/{key}/export").status == 200
    _, fields = page.form("sign-out")
    for path in set(addresses("POST", key)) - {"/sign-out"}:
        assert "can only read" in visitor.http.post(path, data=fields | {"winner": "a", "confirm": key}).text
    assert len(ok(sqlite_service.admin.get(f"/experiments/{key}/history"))["history"]) == 1


def test_a_form_from_elsewhere_changes_nothing(sqlite_service, admin):
    key = sqlite_service.create()
    url, fields = admin.open(f"dashboard/{key}").form("pause")
    _, anothers = Visitor(sqlite_service.url).sign_in().form("sign-out")
    for path in addresses("POST", key):
        for sent in ({}, anothers, {"csrf": "é"}):
            assert admin.http.post(path, data=sent).status_code == 403
    for path, sent in ((url, fields), ("sign-in", {"key": ADMIN_KEY})):
        assert admin.http.post(path, data=sent, headers={"sec-fetch-site": "same-site"}).status_code == 403
    assert sqlite_service.stats(key)["status"] == "running"


def test_the_cookie_opens_no_api_route_and_the_reference_lists_no_page(admin):
    refused(admin.http.get("experiments"), 401)
    assert not {route.path for route in router.routes} & ok(admin.http.get("openapi.json"))["paths"].keys()


@pytest.mark.parametrize(("origin", "secure"), [("http://127.0.0.1", False), ("https://127.0.0.1", True)])
def test_the_cookie_is_hidden_from_scripts_and_secure_on_https(sqlite_service, origin, secure):
    response = httpx.post(
        f"{sqlite_service.url}/sign-in", data={"key": ADMIN_KEY}, headers={"origin": origin}
    )
    flags = response.headers.get_list("set-cookie")[0].split("; ")
    assert {"HttpOnly", "SameSite=lax"} <= set(flags)
    assert ("Secure" in flags) == secure


def test_signing_in_returns_to_the_page_and_never_leaves_the_site(sqlite_service, visitor):
    wanted = f"/dashboard/{sqlite_service.create()}?run=1"
    page = visitor.submit(visitor.open(wanted), "sign-in", {"key": f" {ADMIN_KEY}\n"})
    assert page.response.url.raw_path.decode() == wanted
    for target in ("//example.com", "/example.com", "https://example.com", "\\example.com", "new\r\nx: y"):
        response = sqlite_service.public.post("/sign-in", params={"next": target}, data={"key": ADMIN_KEY})
        assert response.headers["location"] == "./"
    sqlite_service.public.cookies.clear()


def test_wrong_keys_are_slowed_and_right_ones_are_not(tmp_path):
    with Service(f"sqlite:///{tmp_path}/twodoors.db") as service:
        visitor = Visitor(service.url)
        assert {visitor.sign_in().status for _ in range(12)} == {200}
        pages = [visitor.sign_in("mistyped") for _ in range(15)]
    assert (pages[0].status, pages[-1].status) == (401, 429)
    assert "not valid" in pages[0].text
    assert "mistyped" not in pages[0].response.text


class Proxy(httpx.HTTPTransport):
    """Serves only what is under /ab, and may take that off."""

    def __init__(self, strips):
        super().__init__()
        self._strips = strips

    def handle_request(self, request):
        path = request.url.raw_path
        assert path.startswith(b"/ab/")
        url = request.url.copy_with(raw_path=path[3:] if self._strips else path)
        return super().handle_request(
            httpx.Request(request.method, url, headers=request.headers, stream=request.stream)
        )


@pytest.mark.parametrize(("root_path", "strips"), [("/ab", False), ("/ab", True), ("", True)])
def test_every_link_works_under_a_prefix(tmp_path, root_path, strips):
    with Service(f"sqlite:///{tmp_path}/twodoors.db", root_path=root_path) as service:
        key = service.create(segments=["device"])
        service.act(key, "reset")
        send_traffic(service, key, {"a": 0.5}, 10, device="phone")
        settle(service)
        visitor = Visitor(f"{service.url}/ab/", Proxy(strips))
        pages, seen = [visitor.sign_in()], set()
        for page in pages:
            for link in page.links() - page.forms.keys() - seen:
                seen.add(link)
                response = visitor.http.get(link, follow_redirects=False)
                assert response.status_code == 200, link
                if "Skip to the content" in response.text:
                    pages.append(Page(response))
        assert {link.path.rpartition("/")[2] for link in seen} >= {"edit", "conclude", "export", "page.css"}
        assert all(url.path.startswith("/ab/") for page in pages for url in page.forms)
        assert "Paused" in visitor.submit(visitor.open(f"dashboard/{key}"), "pause").text
        assert {cookie.path for cookie in visitor.http.cookies.jar} == {"/ab"}
