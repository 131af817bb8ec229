import pytest

from tests.support.api import ok, refused
from tests.support.service import Service
from twodoors.api.throttle import Throttle


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/t.db"


def test_public_routes_can_require_a_key_that_may_write(url):
    with Service(url, require_key=True) as service:
        body = {"experiment": service.create()}
        analyst = {"X-API-Key": ok(service.admin.post("/keys", json={"role": "analyst"}))["key"]}
        refused(service.public.post("/choose", json=body), 401, "missing_key")
        refused(service.public.post("/choose", json=body, headers=analyst), 403, "role_too_weak")
        ok(service.admin.post("/choose", json=body))
        ok(service.public.get("/readyz"))


def test_a_beacon_from_another_origin_counts_for_nothing(url):
    with Service(url, allowed_origins="https://Shop.example:443/, https://*.brand.example") as service:
        key = service.create()
        for origin in (
            "https://shop.example.other.example",
            "http://shop.example",
            "https://xbrand.example",
            "null",
        ):
            refused(service.public.post("/choose", json={"experiment": key}, headers={"Origin": origin}), 403)
            refused(service.public.options("/choose", headers={"Origin": origin}), 403, "origin_not_allowed")
        for origin in ("https://shop.example", "https://de.brand.example", service.url):
            ok(service.public.post("/choose", json={"experiment": key}, headers={"Origin": origin}))
        assert service.totals(key)[0] == 3


@pytest.mark.parametrize(("proxies", "second_visitor"), [("127.0.0.0/8", 200), ("", 429)])
def test_batch_items_count_against_the_address_that_a_trusted_proxy_reports(url, proxies, second_visitor):
    with Service(url, keyless_rate=0.01, trusted_proxies=proxies) as service:
        batch = {"requests": [{"experiment": service.create()}] * 60}

        def send(forwarded):
            return service.public.post("/choose/batch", json=batch, headers={"X-Forwarded-For": forwarded})

        ok(send("192.0.2.1"))
        again = send("192.0.2.99, 192.0.2.1")
        refused(again, 429, "rate_limited")
        assert int(again.headers["retry-after"]) > 1000
        assert send("192.0.2.2").status_code == second_visitor
        ok(service.admin.post("/choose/batch", json=batch))


def test_a_throttle_refills_groups_ipv6_by_network_and_forgets_the_quietest():
    now = [0.0]
    throttle = Throttle(0.5, 1, lambda: now[0], capacity=2)

    def take(host):
        return throttle.take({"client": (host, 1)})

    assert [take("2001:db8::1"), take("2001:db8::2"), take("2001:db8:0:1::1")] == [0, 2, 0]
    now[0] = 2
    assert [take("2001:db8::3"), take("192.0.2.1"), take("::ffff:192.0.2.1")] == [0, 0, 2]
    assert [take("192.0.2.2"), take("2001:db8::3")] == [0, 0]
