"""OpenFeature's protocol, and the real providers running the lines that the manual gives."""

import json
import re
from importlib.resources import files
from pathlib import Path

import pytest
from openfeature import api
from openfeature.contrib.provider.ofrep import OFREPProvider
from openfeature.evaluation_context import EvaluationContext
from openfeature.exception import ErrorCode

from tests.support.api import ok, wait_until
from tests.support.node import node_modules
from tests.support.sites import serving, site

BULK = "/ofrep/v1/evaluate/flags"
MANUAL = (Path(__file__).parents[2] / "docs/frontends.md").read_text().partition("## OpenFeature")[2]
MODULES = {
    "@openfeature/core": "dist/esm/index.js",
    "@openfeature/web-sdk": "dist/esm/index.js",
    "@openfeature/ofrep-core": "index.esm.js",
    "@openfeature/ofrep-web-provider": "index.esm.js",
}


def from_the_manual(language, key):
    return re.search(f"```{language}\n(.*?)```", MANUAL, re.DOTALL)[1].replace("buy-button", key)


def poll(service, key, **context):
    flags = ok(service.public.post(BULK, json={"context": {"targetingKey": "u"} | context}))["flags"]
    return next((flag for flag in flags if flag["key"] == key), None)


def rows(service):
    return service.query("SELECT count(*) FROM decisions")[0][0]


@pytest.fixture
def flags(sqlite_service):
    api.set_provider_and_wait(OFREPProvider(sqlite_service.url, timeout=30))
    yield api.get_client()
    api.shutdown()


@pytest.fixture
def open_page(sqlite_service, browser):
    """Runs a module on another origin, with the web provider to import."""
    pages = {f"/{name}.js": node_modules() / name / entry for name, entry in MODULES.items()}
    pages["/twodoors.js"] = files("twodoors.client") / "twodoors.js"
    imports = json.dumps({"imports": {name: f"/{name}.js" for name in MODULES}})

    def open_with(code, query=""):
        pages["/"] = f"""<button>Buy</button><script src="/twodoors.js"></script>
            <script type="importmap">{imports}</script><script type="module">
            const url = "{sqlite_service.url}", button = document.querySelector("button");
            {code}
            window.ready = true;</script>"""
        page = context.new_page()
        page.goto(origin + query)
        page.wait_for_function("window.ready")
        return page

    with serving(site(pages)) as origin, browser.new_context() as context:
        yield open_with


def test_the_python_provider_counts_and_is_rewarded_as_the_manual_says(sqlite_service, flags):
    key, names = sqlite_service.create(), {"url": sqlite_service.url}
    exec(from_the_manual("python", key), names)
    assert names["arm"] == sqlite_service.choose(key, "u-17")["arm"]
    assert sqlite_service.totals(key) == (1, 1)


@pytest.mark.parametrize(
    ("kind", "payload", "default"),
    [
        ("boolean", False, True),
        ("integer", 0, 1),
        ("float", 2.0, 0.5),
        ("string", "", "default"),
        ("object", {"color": "#0a0"}, {}),
        ("object", [], {}),
    ],
)
def test_a_payload_of_each_type_is_the_flags_value(sqlite_service, flags, kind, payload, default):
    key = sqlite_service.create(arms=[{"key": "only", "payload": payload}])
    details = getattr(flags, f"get_{kind}_details")(key, default, EvaluationContext("u"))
    assert (details.value, details.variant, details.reason) == (payload, "only", "SPLIT")


def test_the_python_provider_understands_each_refusal(sqlite_service, flags):
    key = sqlite_service.create()
    cases = {
        ErrorCode.FLAG_NOT_FOUND: ("misspelt", EvaluationContext("u")),
        ErrorCode.TARGETING_KEY_MISSING: (key, None),
        ErrorCode.INVALID_CONTEXT: (key, EvaluationContext("undefined")),
    }
    for code, (flag, context) in cases.items():
        details = flags.get_string_details(flag, "default", context)
        assert (details.value, details.error_code) == ("default", code)
    assert sqlite_service.totals(key) == (0, 0)


def test_a_server_provider_can_name_a_crawler(sqlite_service, flags):
    key = sqlite_service.create()
    details = flags.get_string_details(
        key, "default", EvaluationContext("u", {"user_agent": "Googlebot/2.1"})
    )
    assert (details.value, details.flag_metadata["reason"]) == ("a", "bot")
    assert sqlite_service.totals(key) == (0, 0)


def test_the_bulk_route_hides_unlisted_experiments_from_callers_without_a_key(sqlite_service):
    key = sqlite_service.create()
    assert poll(sqlite_service, key) is None
    flags = ok(sqlite_service.admin.post(BULK, json={"context": {"targetingKey": "u"}}))["flags"]
    assert key in [flag["key"] for flag in flags]


@pytest.mark.parametrize("sticky", [True, False])
def test_polling_repeats_its_answer_and_adds_no_rows_and_no_count(service, sticky):
    key = service.create(listed=True, sticky=sticky)
    first, stored = poll(service, key, country="DE"), rows(service)
    assert [poll(service, key, country="DE") for _ in range(3)] == 3 * [first]
    assert (rows(service), service.totals(key)) == (stored, (0, 0))


def test_an_experiment_that_is_not_sticky_draws_again_when_its_offer_no_longer_stands(service):
    key = service.create(listed=True, sticky=False)
    offers = [poll(service, key)]
    ok(service.public.post("/expose", json={"decision_id": offers[0]["metadata"]["decision_id"]}))
    offers += [poll(service, key), poll(service, key, country="FR")]
    service.edit(key, arms=[{"key": offers[-1]["variant"], "retired": True}])
    offers.append(poll(service, key, country="FR"))
    assert len({offer["metadata"]["decision_id"] for offer in offers}) == 4
    service.edit(key, traffic=0)
    assert poll(service, key, country="FR")["metadata"] == {"reason": "holdout"}
    service.act(key, "pause")
    assert poll(service, key, country="FR")["metadata"] == {"reason": "paused"}


def test_the_web_provider_counts_only_what_the_page_reads_as_the_manual_says(sqlite_service, open_page):
    # A value of another type than the page asks for, which the hook must still count.
    shown = sqlite_service.create(listed=True, arms=[{"key": "only", "payload": {"an": "object"}}])
    unread = sqlite_service.create(listed=True)
    page = open_page(from_the_manual("js", shown))
    wait_until(lambda: sqlite_service.totals(shown) == (1, 0))
    page.get_by_role("button").click()
    wait_until(lambda: sqlite_service.totals(shown) == (1, 1))
    assert sqlite_service.totals(unread) == (0, 0)


def test_a_preview_shows_its_arm_and_stores_nothing(sqlite_service, flags, open_page):
    key = sqlite_service.create(
        listed=True, sticky=False, policy={"type": "fixed", "weights": {"a": 1, "b": 0}}
    )
    page = open_page(from_the_manual("js", key), f"/?twodoors.{key}=b&utm_source=mail")
    assert page.get_by_role("button").get_attribute("class") == "b"
    assert poll(sqlite_service, key)["variant"] == "a"
    assert poll(sqlite_service, key, **{f"twodoors.{key}": "b"})["metadata"] == {"reason": "forced"}
    assert flags.get_string_value(key, "a", EvaluationContext("u", {f"twodoors.{key}": "b"})) == "b"
    assert sqlite_service.totals(key) == (0, 0)


def test_the_web_provider_polls_to_304_until_something_changes(sqlite_service, open_page):
    key = sqlite_service.create(
        listed=True, sticky=False, arms=[{"key": "off", "payload": False}, {"key": "on", "payload": True}]
    )
    page = open_page(
        """import { OpenFeature } from "@openfeature/web-sdk";
        import { OFREPWebProvider } from "@openfeature/ofrep-web-provider";
        window.statuses = [];
        const fetchImplementation = async (...request) => {
          const response = await fetch(...request);
          statuses.push(response.status);
          return response;
        };
        const provider = new OFREPWebProvider({baseUrl: url, pollInterval: 30, fetchImplementation});
        await OpenFeature.setProviderAndWait(provider, {targetingKey: "poller", plan: {nested: true}});
        window.flags = OpenFeature.getClient();"""
    )
    page.wait_for_function("statuses.length >= 3")
    assert page.evaluate("statuses.slice(0, 3)") == [200, 304, 304]
    assert sqlite_service.totals(key) == (0, 0)
    sqlite_service.act(key, "conclude", winner="off")
    page.wait_for_function(
        "key => flags.getBooleanDetails(key, true).reason == 'STATIC' && !flags.getBooleanValue(key, true)",
        arg=key,
    )
