from collections import Counter
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.support.api import refused
from tests.support.results import HOURLY, exported_rows, read, settle, visit


def skip_to(service, month, day):
    """Midnight UTC on the next such day."""
    now = service.clock() / 1e6
    year = datetime.fromtimestamp(now, UTC).year + 1
    service.clock.skip(datetime(year, month, day, tzinfo=UTC).timestamp() - now)


@pytest.fixture(scope="module")
def across_clock_changes(service):
    """Traffic round the first Sundays of April, October and November, when these zones move their clocks."""
    key = service.create(arms=["a"], reward=HOURLY)
    skip_to(service, 1, 1)
    year = datetime.fromtimestamp(service.clock() / 1e6 + 1, UTC).year
    for month, hour in ((4, -11), (10, -11), (11, 3)):
        first = datetime(year, month, 1, tzinfo=UTC)
        sunday = first + timedelta(days=6 - first.weekday(), hours=hour)
        service.clock.skip(sunday.timestamp() - service.clock() / 1e6)
        for _ in range(16):
            service.choose(key)
            service.clock.skip(17 * 60)
    settle(service)
    return key, [datetime.fromisoformat(row["counted_at"]) for row in exported_rows(service, key)]


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kathmandu", "America/Havana", "Australia/Lord_Howe"])
def test_days_and_hours_follow_the_zone_through_its_clock_changes(service, across_clock_changes, zone):
    key, times = across_clock_changes
    local = [time.astimezone(ZoneInfo(zone)) for time in times]
    names = {"day": lambda time: time.date(), "hour": lambda time: (time.date(), time.hour, time.utcoffset())}
    for interval, name in names.items():
        found, query = [], {"interval": interval, "timezone": zone}
        while True:
            series = read(service, key, "timeseries", **query)
            found += zip(
                map(datetime.fromisoformat, series["starts"]), series["arms"][0]["decisions"], strict=True
            )
            if not series["truncated"]:
                break
            query["before"] = series["starts"][0]
        assert len({name(start) for start, _ in found}) == len(found)
        assert {name(start): count for start, count in found if count} == Counter(map(name, local))


def test_a_pending_reward_shows_at_once_at_the_time_of_its_decision(service):
    skip_to(service, 1, 1)
    key = service.create(arms=["a"], reward=HOURLY | {"missing": "ignore", "max": 5})
    first, _ = visit(service, key, 2)
    settle(service, 130)
    service.choose(key)
    service.reward(first, reward=4, event_id="z")
    service.reward(first, reward=4, event_id="y")
    settle(service, 0)
    [arm] = read(service, key, "timeseries", interval="minute")["arms"]
    assert arm == {"key": "a", "decisions": [2, 0, 1], "n": [1, 0, 0], "reward": [5, 0, 0]}
    assert sum(read(service, key, "timeseries", interval="second")["arms"][0]["decisions"]) == 3


def test_fine_buckets_expire_and_coarse_ones_stay(service):
    key = service.create(arms=["a"])
    for _ in range(3):
        service.choose(key)
        settle(service, 0)
        service.clock.skip(2 * 86400)
    service.act(key, "pause")
    kept = service.query(
        "SELECT width, count(*) FROM buckets JOIN experiments e ON e.id = run_id WHERE e.key = $1 "
        "GROUP BY width ORDER BY width",
        key,
    )
    assert [count for _, count in kept] == [1, 1, 3, 3]
    assert read(service, key, "timeseries", interval="day")["arms"][0]["decisions"] == [1, 0, 1, 0, 1]


@pytest.mark.parametrize(
    "query",
    ["timezone=Mars/Base", "timezone=America", "timezone=", "interval=week", "before=2026-01-01T00:00"],
)
def test_a_bad_zone_or_interval_is_refused(sqlite_service, query):
    refused(sqlite_service.admin.get(f"/experiments/{sqlite_service.create()}/timeseries?{query}"), 422)


@pytest.mark.parametrize("before", ["0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-12:00"])
def test_the_ends_of_the_calendar_are_no_error(sqlite_service, before):
    key = sqlite_service.create()
    sqlite_service.choose(key)
    settle(sqlite_service, 0)
    assert bool(read(sqlite_service, key, "timeseries", before=before)["starts"]) == before.startswith("9")
