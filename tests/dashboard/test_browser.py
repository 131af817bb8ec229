"""The dashboard in Chromium."""

import csv

import pytest
from playwright.sync_api import expect

from tests.dashboard.pages import send_traffic, settle
from tests.support.api import ADMIN_KEY, wait_until
from tests.support.sites import serving, site

SCRIPT, FORMULA = "</script><script>document.title='ran'</script>", "=1+1"
expect.set_options(timeout=20_000)


@pytest.fixture
def page(browser, sqlite_service):
    """A page on which no script may fail, and nothing may breach the content policy."""
    context = browser.new_context(
        base_url=sqlite_service.url, permissions=["clipboard-read", "clipboard-write"]
    )
    page, faults = context.new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
    page.clock.install()
    yield page
    context.close()
    assert not faults


def open_signed_in(page, path):
    page.goto(f"/sign-in?next={path}#key={ADMIN_KEY}")
    page.wait_for_url(f"/{path}")


def refresh(page):
    """Let the page's own timer fetch it again."""
    with page.expect_response(page.url):
        page.clock.fast_forward(4000)


def test_an_admin_signs_in_creates_reads_and_concludes(sqlite_service, page):
    page.goto("/")
    page.keyboard.type(ADMIN_KEY)
    page.keyboard.press("Enter")
    page.get_by_role("link", name="New experiment").click()
    page.get_by_label("Key", exact=True).fill("two words")
    page.get_by_label("Arms", exact=True).fill(f"{FORMULA}\n{SCRIPT}")
    page.get_by_label("Type").select_option("binary")
    page.get_by_role("radio", name="Fixed split").check()
    expect(page.get_by_label("Weights", exact=True)).to_be_visible()
    expect(page.get_by_label("Epsilon", exact=True)).to_be_hidden()
    page.get_by_role("button", name="Create and start").click()
    expect(page.get_by_label("Key", exact=True)).to_be_focused()
    page.get_by_label("Key", exact=True).fill("checkout")
    page.keyboard.press("Enter")
    expect(page.locator(".verdict")).to_contain_text("Nothing to judge yet")
    page.get_by_role("button", name="Copy").first.click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert f'import("{sqlite_service.url}/twodoors.js")' in page.evaluate("navigator.clipboard.readText()")

    send_traffic(sqlite_service, "checkout", {FORMULA: 0.1, SCRIPT: 0.4}, 1000)
    settle(sqlite_service)
    refresh(page)
    expect(page.locator(".verdict")).to_contain_text(f'Ship "{SCRIPT}"')
    expect(page.locator("#arms .arm")).to_have_text([FORMULA, SCRIPT])
    expect(page.locator("#charts path")).to_have_count(2)
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    rows = list(csv.DictReader(download.value.path().read_text().splitlines()))
    assert (len(rows), {row["arm"] for row in rows}) == (1000, {f"'{FORMULA}", SCRIPT})

    page.get_by_role("link", name="Conclude").click()
    page.get_by_role("button", name="Conclude and serve it").click()
    expect(page.locator("#summary")).to_contain_text(f"Everyone is served “{SCRIPT}”")
    assert sqlite_service.choose("checkout")["arm"] == SCRIPT
    assert (page.title(), page.locator("body script").count()) == ("checkout · twodoors", 0)
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_the_snippet_chooses_and_rewards_on_another_site(sqlite_service, page):
    key = sqlite_service.create()
    open_signed_in(page, f"dashboard/{key}")
    snippet = page.locator("#snippet-browser").text_content()
    with serving(site({"/": f'{snippet}<button id="buy">Buy</button>'})) as origin:
        page.goto(origin)
        page.wait_for_function("document.querySelector('#buy').onclick !== null", polling=50)
        page.get_by_role("button").click()
        wait_until(lambda: sqlite_service.totals(key) == (1, 1))


def test_a_link_signs_in_and_leaves_the_key_in_no_address(page):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    open_signed_in(page, "")
    visited = page.context.new_cdp_session(page).send("Page.getNavigationHistory")["entries"]
    assert ADMIN_KEY not in str([*requested, *(entry["url"] for entry in visited)])
    assert page.evaluate("document.cookie") == ""


def test_a_refresh_leaves_focus_and_typing_alone(sqlite_service, page):
    key = sqlite_service.create(arms=[f"arm-{number}" for number in range(30)])
    open_signed_in(page, f"dashboard/{key}")
    page.get_by_label("Find arms").press_sequentially("arm-")
    send_traffic(sqlite_service, key, {}, 41)
    refresh(page)
    expect(page.locator(".facts dd").first).to_have_text("41")
    page.keyboard.type("7")
    expect(page.get_by_label("Find arms")).to_have_value("arm-7")

    page.get_by_role("button", name="Pause").focus()
    sqlite_service.act(key, "pause")
    refresh(page)
    expect(page.locator("#summary .notice")).to_contain_text("Paused")
    expect(page.get_by_role("button", name="Pause")).to_be_focused()


def test_a_refresh_never_swaps_the_link_under_the_keyboard(sqlite_service, page):
    key = sqlite_service.create()
    open_signed_in(page, "")
    page.get_by_role("link", name=key).focus()
    newer, total = (
        sqlite_service.create(),
        len(sqlite_service.admin.get("/experiments").json()["experiments"]),
    )
    refresh(page)
    expect(page.locator(".tabs")).to_contain_text(f"All {total}")
    expect(page.locator(":focus")).to_have_text(key)
    page.locator(":focus").blur()
    refresh(page)
    expect(page.locator("tbody a").first).to_have_text(newer)


def test_a_page_says_when_it_can_no_longer_refresh(page):
    open_signed_in(page, "")
    page.context.set_offline(True)
    page.clock.fast_forward(4000)
    expect(page.get_by_role("status")).to_contain_text("may be old")
    page.context.set_offline(False)
    page.context.clear_cookies()
    page.clock.fast_forward(4000)
    expect(page.get_by_role("status")).to_contain_text("signed out")


def test_long_names_never_make_a_phone_scroll_sideways(sqlite_service, page):
    long = "W" * 256
    key = sqlite_service.create(
        key="k" * 256, arms=["a", long], segments=[long], policy={"type": "fixed"}, description=long
    )
    send_traffic(sqlite_service, key, {"a": 0.1, long: 0.5}, 1000, **{long: long})
    sqlite_service.act(key, "conclude", winner=long)
    settle(sqlite_service)
    open_signed_in(page, "")
    for path in (
        "",
        "new",
        *(f"dashboard/{key}{part}" for part in ("", "/edit", "/conclude", f"/arm?arm={long}")),
    ):
        page.goto(f"/{path}")
        for width in (320, 1010):
            page.set_viewport_size({"width": width, "height": 700})
            assert page.evaluate("document.documentElement.scrollWidth") <= width, path
