"""The browser client, in Chromium, on a page from another origin."""

import gzip
import re
from importlib.resources import files
from pathlib import Path

import pytest

from tests.support.api import wait_until
from tests.support.service import Service
from tests.support.sites import hanging, serving, site, stopped

SCRIPT = files("twodoors.client") / "twodoors.js"
PREFIX = "/ab"
BLOCK_STORAGE = """
  const blocked = { get() { throw new Error("blocked"); }, set() { throw new Error("blocked"); } };
  Object.defineProperty(document, "cookie", blocked);
"""
BLOCK_ALL_STORAGE = BLOCK_STORAGE + 'Object.defineProperty(window, "localStorage", blocked);'


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(f"sqlite:///{tmp_path_factory.mktemp('database')}/twodoors.db", root_path=PREFIX) as running:
        yield running


@pytest.fixture(scope="module")
def pages(service):
    script = f'<script src="{service.url}{PREFIX}/twodoors.js?v=1"></script>'
    return {"/": f"{script}<script>const doors = twodoors()</script>", "/twodoors.js": SCRIPT}


@pytest.fixture(scope="module")
def origin(pages):
    with serving(site(pages)) as url:
        yield url


@pytest.fixture
def page(browser, origin):
    with browser.new_context(base_url=origin) as context:
        yield context.new_page()


def choose(page, key, **options):
    return page.evaluate(
        "([key, options]) => doors.choose(key, 'default', {timeout: 20000, ...options})", [key, options]
    )


def test_a_visitor_keeps_the_arm_and_a_click_that_leaves_the_page_counts_once(service, pages, page):
    key = service.create(arms=list("abcdefgh"), policy={"type": "fixed"})
    pages["/offer"] = f"""{pages["/"]}<a href="/next" hidden></a><script>
          doors.choose("{key}", "a", {{timeout: 20000}}).then((choice) => {{
            const link = document.querySelector("a");
            link.addEventListener("click", () => doors.reward(choice));
            Object.assign(link, {{textContent: choice.arm, hidden: false}});
          }});
        </script>"""
    arms = set()
    for _ in range(3):
        page.goto("/offer")
        arms.add(page.get_by_role("link").inner_text())
        page.get_by_role("link").click()
        page.wait_for_url("**/next")
        wait_until(lambda: service.totals(key)[1])
    page.goto("/")
    assert page.evaluate("key => doors.reward({experiment: key})", key)["status"] == "duplicate"
    assert service.totals(key) == (1, 1)
    assert arms == {arm["key"] for arm in service.stats(key)["arms"] if arm["n"]}


def test_several_experiments_take_one_request_that_needs_no_preflight(service, page):
    keys = [service.create(), service.create(), "misspelt"]
    page.goto("/")
    requests = []
    page.on("request", lambda request: requests.append(request))
    with page.expect_console_message(lambda message: message.type == "error") as logged:
        choices = page.evaluate(
            "keys => Promise.all(keys.map(key => doors.choose(key, 'default', {timeout: 20000})))", keys
        )
    assert [choice["reason"] for choice in choices] == ["assigned", "assigned", "fallback"]
    assert choices[2]["error"]["code"] == "unknown_experiment"
    assert '"misspelt" does not exist' in logged.value.text
    [request] = requests
    assert request.url == f"{service.url}{PREFIX}/choose/batch"
    assert request.headers["content-type"].startswith("text/plain")
    assert "authorization" not in request.headers


@pytest.mark.parametrize("outage", [stopped, hanging])
def test_the_page_shows_its_default_within_the_timeout_when_the_service_is_down(pages, page, outage):
    pages["/own"] = '<script src="/twodoors.js"></script>'
    page.goto("/own")
    with outage() as url:
        # Against another timer, not the clock, so that a busy machine delays both alike.
        choice = page.evaluate(
            """url => Promise.race([
              twodoors({url, timeout: 400}).choose("banner", {key: "plain", payload: 7}),
              new Promise((late) => setTimeout(late, 401, "late")),
            ])""",
            url,
        )
    assert (choice["arm"], choice["payload"], choice["reason"]) == ("plain", 7, "fallback")
    assert choice["decision_id"] is None


def test_the_manuals_page_works_with_the_service_and_without(service, pages, page):
    manual = (Path(__file__).parents[2] / "docs/frontends.md").read_text()
    key = service.create(arms=["green"])
    html = re.search("```html\n(.*?)```", manual, re.DOTALL)[1].replace("buy-button", key)
    with hanging() as silent:
        for url, arm in ((service.url, "green"), (silent, "control")):
            pages["/manual"] = html.replace("https://ab.example.com", url)
            page.goto("/manual")
            page.locator(f"button.{arm}").click()
    wait_until(lambda: service.totals(key) == (1, 1))


def test_a_deferred_decision_counts_when_its_element_comes_into_view(service, pages, page):
    key = service.create()
    pages["/long"] = f'{pages["/"]}<div style="height: 300vh"></div><p>Below the fold</p>'
    page.goto("/long")
    choice = choose(page, key, defer=True)
    page.evaluate("choice => void (window.seen = doors.expose(choice, document.querySelector('p')))", choice)
    page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done, 100)))")
    assert service.totals(key) == (0, 0)
    page.locator("p").scroll_into_view_if_needed()
    assert page.evaluate("seen")["status"] == "applied"
    assert service.totals(key) == (1, 0)


def test_a_reward_that_overtakes_its_exposure_still_counts(service, page):
    key = service.create()
    page.goto("/")
    held = []
    page.route("**/expose", lambda route: held.append(route))
    with page.expect_response("**/reward"):
        page.evaluate(
            "choice => { doors.expose(choice); window.receipt = doors.reward(choice); }",
            choose(page, key, defer=True),
        )
    wait_until(lambda: page.evaluate("true") and held)
    held[0].continue_()
    assert page.evaluate("receipt")["status"] == "applied"
    assert service.totals(key) == (1, 1)


def test_the_id_outlives_a_reload_when_cookies_are_blocked(service, page):
    key = service.create()
    page.add_init_script(BLOCK_STORAGE)
    page.goto("/")
    first = choose(page, key)
    page.reload()
    assert choose(page, key)["decision_id"] == first["decision_id"]


def test_the_id_lasts_for_the_page_when_all_storage_is_blocked(service, page):
    key = service.create()
    page.add_init_script(BLOCK_ALL_STORAGE)
    page.goto("/")
    assert [choose(page, key)["reason"] for _ in range(2)] == ["assigned", "sticky"]
    assert page.evaluate("key => twodoors().reward({experiment: key})", key)["status"] == "applied"


def test_a_callers_own_id_is_used_and_nothing_is_stored(service, page):
    key = service.create()
    page.goto("/")
    choice = page.evaluate("key => twodoors({unit_id: 42, timeout: 20000}).choose(key, 'a')", key)
    assert choice["decision_id"] == service.choose(key, "42")["decision_id"]
    assert page.evaluate("[document.cookie, localStorage.length]") == ["", 0]


def test_a_preview_in_the_address_is_shown_and_not_counted(service, page):
    key = service.create()
    page.goto(f"/?twodoors.{key}=b")
    choice = choose(page, key)
    assert (choice["arm"], choice["reason"]) == ("b", "forced")
    assert page.evaluate("choice => doors.reward(choice)", choice) == {"status": "ignored"}
    assert service.totals(key) == (0, 0)


def test_a_prerendered_page_counts_only_once_it_is_opened(service, page):
    key = service.create()
    page.add_init_script("Object.defineProperty(document, 'prerendering', {value: true, writable: true})")
    page.goto("/")
    assert choose(page, key)["decision_id"]
    assert service.totals(key) == (0, 0)
    page.evaluate("document.prerendering = false; document.dispatchEvent(new Event('prerenderingchange'))")
    wait_until(lambda: service.totals(key) == (1, 0))


@pytest.mark.parametrize("name", ["twodoors.js", "twodoors.d.ts"])
def test_the_script_and_its_types_are_public_and_cacheable(service, name):
    response = service.public.get(f"/{name}")
    assert response.content == (files("twodoors.client") / name).read_bytes()
    assert response.headers["access-control-allow-origin"] == "*"
    assert "public, max-age" in response.headers["cache-control"]
    again = service.public.get(f"/{name}", headers={"if-none-match": f"W/{response.headers['etag']}"})
    assert (again.status_code, again.content) == (304, b"")


def test_the_script_is_under_3_kb_gzipped():
    assert len(gzip.compress(SCRIPT.read_bytes(), 6)) < 3000
