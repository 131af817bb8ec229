"""What the pages say."""

import json
import re
import shlex
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.dashboard.pages import Visitor, send_traffic, settle
from tests.support.api import ADMIN_KEY, ok
from twodoors.axes import round_values
from twodoors.dashboard import figures
from twodoors.dashboard.scales import Scale, time_ticks

SPLIT = {"policy": {"type": "fixed"}, "reward": {"type": "binary", "window_seconds": 3600}}


def test_the_verdict_comes_first_and_the_numbers_are_those_of_the_api(service):
    key = service.create(**SPLIT)
    send_traffic(service, key, {"a": 0.1, "b": 0.3}, 2000)
    settle(service, 3601)
    visitor, stats = Visitor(service.url), service.stats(key)
    summary, [comparison] = stats["verdict"]["summary"], stats["comparisons"]
    assert summary.startswith('Ship "b"')
    assert summary in visitor.sign_in().text
    text = visitor.open(f"dashboard/{key}").text
    assert text.index(summary) < text.index("Arms") < text.index("Share of traffic")
    for arm in stats["arms"]:
        assert f"{arm['n']:,} {arm['q']:.1%}" in text
    assert (
        "{:+.1f} pts {:+.1f} to {:+.1f}".format(
            *(100 * comparison[end] for end in ("difference", "lower", "upper"))
        )
        in text
    )


def test_it_explains_why_identical_arms_have_different_raw_rates(sqlite_service, admin):
    key = sqlite_service.create(**SPLIT)
    send_traffic(sqlite_service, key, {"a": 0.02, "b": 0.02}, 5000)
    settle(sqlite_service, 3601)
    sqlite_service.edit(key, policy={"type": "fixed", "weights": {"a": 10, "b": 90}})
    send_traffic(sqlite_service, key, {"a": 0.1, "b": 0.1}, 5000)
    settle(sqlite_service, 3601)
    low, high = (arm["q"] for arm in sqlite_service.stats(key)["arms"])
    page = admin.open(f"dashboard/{key}")
    assert high > 2 * low
    assert "Undecided" in page.text
    assert re.search("Why the raw numbers mislead.*the split changed while reward rates drifted", page.text)
    assert "weights: none → a 10, b 90" in page.text
    assert [tag.get("class") for _, tag in page.tags].count("mark") == 2


def test_it_names_each_segment_s_winner_and_the_gain(sqlite_service, admin):
    key = sqlite_service.create(**SPLIT, segments=["country", "device"])
    send_traffic(sqlite_service, key, {"a": 0.1, "b": 0.4}, 2000, device="phone")
    send_traffic(sqlite_service, key, {"a": 0.3, "b": 0.1}, 2000, device="desktop")
    settle(sqlite_service, 3601)
    text = admin.open(f"dashboard/{key}?by=device").text
    assert text.index("Choosing the arm by device beats") < text.index("Arms")
    assert "phone 2,000 b Proven" in text
    assert "desktop 2,000 a Proven" in text
    [gain] = re.findall(r"It pays to tailor by device.*?about \+([\d.]+) pts.*?everyone “b”", text)
    assert float(gain) == pytest.approx(10, abs=0.5)
    assert "Not given 4,000" in admin.open(f"dashboard/{key}").text


def test_a_winner_that_harms_a_secondary_goal_is_not_shown_as_a_plain_win(sqlite_service, admin):
    reward = SPLIT["reward"] | {"secondary_goals": ["return"]}
    key = sqlite_service.create(policy=SPLIT["policy"], reward=reward)
    choices = sqlite_service.batch("choose", [{"experiment": key}] * 1000)
    goals = {"a": {"goal": "return"}, "b": {}}
    sqlite_service.batch(
        "reward", [{"decision_id": c["decision_id"]} | goals[c["arm"]] for c in choices[::2]]
    )
    settle(sqlite_service, 3601)
    text = admin.open(f"dashboard/{key}").text
    assert "Trade-off Weigh" in text
    assert "Secondary goal: return Harmed by the winner" in text


def test_the_snippet_runs_as_it_stands(sqlite_service, admin):
    policy = {"type": "linucb", "features": {"cart": "numeric", "it's $(country)": "categorical"}}
    key = sqlite_service.create(policy=policy, segments=["cart"])
    command = re.search(r"curl .*?}'", admin.open(f"dashboard/{key}").text)[0]
    body = json.loads(shlex.split(command)[-1])
    assert body["context"].keys() == policy["features"].keys()
    assert ok(sqlite_service.public.post("/choose", json=body))["counted"]


def test_an_old_run_is_readable_and_cannot_be_changed(sqlite_service, admin):
    key = sqlite_service.create(**SPLIT)
    send_traffic(sqlite_service, key, {}, 37)
    sqlite_service.act(key, "reset")
    page = admin.open(f"dashboard/{key}?run=1")
    assert "This is run 1 of 2" in page.text
    assert "Decisions 37" in page.text
    assert [url.path for url in page.forms] == ["/sign-out"]
    [csv] = [link for link in page.links() if link.params.get("format") == "csv"]
    assert len(admin.http.get(csv).text.splitlines()) == 38


def test_a_thousand_arms_come_a_page_at_a_time_and_can_be_searched(sqlite_service, admin):
    key = sqlite_service.create(arms=[f"item-{number}" for number in range(1000)])
    send_traffic(sqlite_service, key, {}, 300)
    settle(sqlite_service, 1)
    page = admin.open(f"dashboard/{key}")
    assert "1–25 of 1,000 arms" in page.text
    assert "994 other arms" in page.text
    assert len(page.response.content) < 100_000
    assert "976–1,000 of" in admin.open(f"dashboard/{key}?page=99").text
    found = admin.open(f"dashboard/{key}?q=ITEM-999").links()
    assert [link.params["arm"] for link in found if "arm" in link.params] == ["item-999"]


def test_the_list_is_paged_searched_and_filtered(sqlite_service, admin):
    keys = [sqlite_service.create(key=f"listed-{number}") for number in range(27)]
    sqlite_service.act(keys[3], "pause")

    def listed(query):
        found = (
            tag["href"] for _, tag in admin.open(f"?{query}").tags if "dashboard/" in tag.get("href", "")
        )
        return [address.rpartition("/")[2] for address in found]

    assert listed("q=Listed") + listed("q=Listed&page=2") == keys[::-1]
    assert listed("q=listed&status=paused") == [keys[3]]
    assert "Nothing matches" in admin.open("?q=absent").text


@pytest.mark.parametrize(("sent", "stated"), [("Asia/Kolkata", "Asia/Kolkata"), ("../nowhere", "UTC")])
def test_times_are_in_the_zone_of_the_browser_that_signed_in(sqlite_service, visitor, sent, stated):
    key = sqlite_service.create()
    sqlite_service.choose(key)
    settle(sqlite_service, 1)
    visitor.submit(visitor.open("sign-in"), "sign-in", {"key": ADMIN_KEY, "zone": sent})
    started = datetime.fromisoformat(sqlite_service.admin.get(f"/experiments/{key}").json()["started_at"])
    text = visitor.open(f"dashboard/{key}").text
    assert f"Times are in {stated}." in text
    assert f"{started.astimezone(ZoneInfo(stated)):%b %Y, %H:%M}" in text


@pytest.mark.parametrize(
    ("address", "status"),
    [
        ("?run=9", 404),
        ("?run=0", 404),
        ("?page=x&by=%00&q=%ff", 200),
        ("/export?format=xls", 422),
        ("/arm", 422),
    ],
)
def test_a_mistyped_address_gets_a_page_and_no_crash(sqlite_service, admin, address, status):
    page = admin.open(f"dashboard/{sqlite_service.create(segments=['device'])}{address}")
    assert (page.status, page.response.headers["content-type"]) == (status, "text/html; charset=utf-8")


@pytest.mark.parametrize("rewards", [(0, 0), (-5, -0.25), (1e12, -1e12), (1e-300, 0)])
def test_any_rewards_can_be_drawn(sqlite_service, admin, rewards):
    key = sqlite_service.create(policy=SPLIT["policy"], reward={"missing": "ignore", "window_seconds": 60})
    choices = sqlite_service.batch("choose", [{"experiment": key}] * 600)
    sent = [{"decision_id": c["decision_id"], "reward": rewards[n % 2]} for n, c in enumerate(choices)]
    sqlite_service.batch("reward", sent)
    settle(sqlite_service, 61)
    page = admin.open(f"dashboard/{key}")
    assert "Each point pools" in page.text
    assert not re.search(r"\b(nan|inf)\b", page.response.text)


@given(st.floats(-1e12, 1e12), st.floats(0, 1e12))
def test_an_axis_takes_in_its_values_and_zero_in_a_few_steps(low, width):
    values, slack = round_values(low, low + width), 1e-8 * (abs(low) + width) + 1e-12
    assert 0 in values
    assert 2 <= len(values) <= 7
    assert values[0] - slack <= low <= low + width <= values[-1] + slack


def test_days_are_ticked_at_local_midnight_across_a_change_of_the_clocks():
    zone = ZoneInfo("Europe/Berlin")
    scale = Scale(*(datetime(2026, 3, day, 12, tzinfo=zone).timestamp() * 1e6 for day in (27, 31)))
    ticks = time_ticks(scale, zone)
    assert [tick.label for tick in ticks] == ["28 Mar", "29 Mar", "30 Mar", "31 Mar"]
    assert [round(tick.place * 0.95) for tick in ticks] == [12, 36, 59, 83]


def test_a_share_is_never_rounded_to_none_or_all():
    assert [*map(figures.share, (0, 1e-5, 0.125, 0.99999, 1))] == ["0%", "<0.1%", "12.5%", ">99.9%", "100%"]
