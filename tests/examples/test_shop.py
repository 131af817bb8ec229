"""examples/shop, set up as its README says."""

import re
from pathlib import Path

import httpx
import pytest

from examples.shop import payments
from examples.shop.app import create_app
from tests.support.api import ADMIN_KEY, ok, wait_until
from tests.support.service import twodoors
from tests.support.sites import serving, stopped

FILE = Path(__file__).parents[2] / "examples/shop/experiments.toml"


@pytest.fixture(scope="module")
def shop(sqlite_service):
    applied = twodoors("experiments", "apply", FILE, url=sqlite_service.url, api_key=ADMIN_KEY)
    assert applied.returncode == 0, applied.stderr
    key = ok(sqlite_service.admin.post("/keys", json={"role": "server", "name": "shop"}))["key"]
    with serving(create_app(sqlite_service.url, key)) as url:
        yield url


@pytest.fixture
def service(sqlite_service, shop):
    for key in ("buy-button", "shelf"):
        sqlite_service.act(key, "reset")
    return sqlite_service


@pytest.fixture
def page(browser, shop):
    with browser.new_context(base_url=shop) as context:
        yield context.new_page()


@pytest.fixture
def visitor(shop):
    with httpx.Client(base_url=shop, follow_redirects=True, timeout=30) as client:
        yield client


def arm_in(html):
    return re.search(r'data-arm="(\w+)"', html)[1]


def test_the_first_html_has_the_arm_that_the_browser_then_gets(service, page):
    rendered = arm_in(page.goto("/products/kettle").text())
    choice = page.evaluate("doors.choose('buy-button', 'default', {timeout: 20000})")
    assert (choice["arm"], choice["reason"]) == (rendered, "sticky")
    with page.expect_response("**/reward") as reward:
        page.get_by_text("Details").click()
    assert reward.value.json()["results"][0] == {
        "experiment": "buy-button",
        "arm": rendered,
        "status": "applied",
    }
    assert service.totals("buy-button") == (1, 0)


def test_a_guest_signs_in_and_buys_and_the_repeated_webhook_counts_once(service, page):
    before = arm_in(page.goto("/products/kettle").text())
    page.get_by_label("Name").fill("<b>Zoë</b>")
    page.get_by_role("button", name="Sign in").click()
    assert page.locator("#shopper").inner_text() == "<b>Zoë</b>"
    assert arm_in(page.goto("/products/kettle").text()) == before
    page.locator("#buy").click()
    page.wait_for_url("**/thanks")
    assert service.totals("buy-button") == (1, 59.9)


def test_an_account_is_one_visitor_on_every_device_and_signing_out_makes_a_new_one(service, visitor):
    visitor.get("/products/mug")
    visitor.post("/sign-in", data={"name": "first"})
    visitor.cookies.clear()
    visitor.post("/sign-in", data={"name": "first"})
    visitor.post("/products/mug/buy")
    visitor.get("/products/mug")
    assert service.totals("buy-button") == (1, 12.5)
    visitor.post("/sign-out")
    visitor.post("/sign-in", data={"name": "second"})
    visitor.get("/products/mug")
    assert service.totals("buy-button") == (2, 12.5)


def test_the_shelf_counts_once_seen_and_a_click_credits_that_product(service, page):
    page.goto("/products/kettle")
    links = [card.get_attribute("href") for card in page.locator("#shelf a").all()]
    assert len(set(links) - {"/products/kettle"}) == 3
    assert service.totals("shelf") == (0, 0)
    page.locator("#shelf").scroll_into_view_if_needed()
    wait_until(lambda: page.evaluate("true") and service.totals("shelf") == (3, 0))
    page.locator("#shelf a").nth(1).click()
    wait_until(lambda: service.totals("shelf")[1])
    assert [f"/products/{arm['key']}" for arm in service.stats("shelf")["arms"] if arm["q"]] == [links[1]]


def test_a_mistyped_preview_still_shows_the_product(visitor):
    assert arm_in(visitor.get("/products/mug?twodoors.buy-button=gren").text) in ("control", "green")


def test_crawlers_previews_and_prefetches_are_not_counted(service, visitor):
    assert arm_in(visitor.get("/products/mug", headers={"user-agent": "Googlebot/2.1"}).text) == "control"
    assert arm_in(visitor.get("/products/mug?twodoors.buy-button=green").text) == "green"
    prefetched = visitor.get("/products/mug", headers={"sec-purpose": "prefetch"}).text
    assert service.totals("buy-button") == (0, 0)
    ok(service.public.post("/expose", json={"decision_id": re.search(r'decision="(\w+)"', prefetched)[1]}))
    assert service.totals("buy-button") == (1, 0)


def test_no_cache_may_share_a_page_and_nothing_cacheable_sets_a_cookie(service, visitor):
    for path in ("/twodoors.js", "/static/shop.css"):
        assert "set-cookie" not in visitor.get(path).raise_for_status().headers
    for path in ("/", "/products/mug", "/thanks"):
        assert visitor.get(path).headers["cache-control"] == "private, no-store"


def test_an_unsigned_webhook_is_refused(visitor):
    assert visitor.post("/webhooks/payment", json={}).status_code == 401


def test_the_shop_keeps_selling_when_the_service_is_down_and_asks_for_the_webhook_again():
    body = b'{"order_id": "1", "amount": 5, "metadata": {"visitor": "v"}}'
    with (
        stopped() as url,
        serving(create_app(url, "key")) as shop,
        httpx.Client(base_url=shop, timeout=30) as visitor,
    ):
        html = visitor.get("/products/mug").text
        assert (arm_in(html), html.count('class="card"')) == ("control", 3)
        assert visitor.post("/sign-in", data={"name": "someone"}).status_code == 303
        delivered = visitor.post(
            "/webhooks/payment", content=body, headers={"signature": payments.signature(body)}
        )
        assert delivered.status_code == 503
