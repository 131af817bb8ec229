import json
import socket
from contextlib import ExitStack
from functools import partial
from http.client import parse_headers

import pytest

from tests.support.api import wait_until
from tests.support.service import Service
from twodoors.server.connections import Connection, Limits

STALLED = b"POST /choose HTTP/1.1\r\nHost: x\r\nContent-Length: 1000000\r\n\r\n"


@pytest.fixture
def limited(tmp_path):
    with ExitStack() as stack:

        def start(**limits):
            service = Service(f"sqlite:///{tmp_path}/t.db")
            service._server.config.http = partial(Connection, limits=Limits(**limits))
            stack.enter_context(service)

            def send(request):
                port = service.public.base_url.port
                connection = stack.enter_context(socket.create_connection(("127.0.0.1", port), 30))
                connection.sendall(request)
                return connection

            return service, send

        yield start


def test_what_is_not_a_whole_request_in_time_gets_a_problem(limited):
    _, send = limited(patience=10, round_seconds=0.05)
    for request, status in (
        (STALLED + b"{", b"408"),
        (b"GET / HT", b"408"),
        (b"GET / HTTP/1.1\r\nX: " + b"x" * 100_000, b"431"),
        (b"\x16\x03\x01", b"400"),
    ):
        answer = send(request).recv(4096)
        assert answer.split()[1] == status
        assert b"application/problem+json" in answer


def test_large_bodies_beyond_the_budget_are_shed_while_small_ones_are_served(limited):
    service, send = limited(memory=100_000, round_seconds=600)
    key, large = service.create(), b"{}".ljust(50_000)
    holder = send(STALLED + b" " * 200_000)
    wait_until(lambda: service.public.post("/choose", content=large).status_code == 503)
    assert service.choose(key)["counted"]
    holder.close()
    wait_until(lambda: service.public.post("/choose", content=large).status_code == 422)


def test_connections_beyond_the_limit_are_refused(limited):
    _, send = limited(connections=2, round_seconds=600)
    for _ in range(2):
        assert b" 200 " in send(b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n").recv(4096)
    assert b" 503 " in send(b"").recv(4096)


def choose(key, unit, *headers):
    body = json.dumps({"experiment": key, "unit_id": unit})
    lines = ("POST /choose HTTP/1.1", "Host: x", *headers, f"Content-Length: {len(body)}", "", body)
    return "\r\n".join(lines).encode()


def answers_until_closed(connection):
    with connection.makefile("rb") as stream:
        while stream.readline():
            headers = parse_headers(stream)
            yield headers, json.loads(stream.read(int(headers["content-length"])))


def test_pipelined_requests_are_answered_in_order_and_the_last_may_close(limited):
    service, send = limited(round_seconds=600)
    first, second = service.create(), service.create()
    requests = choose(first, "a") + choose("missing", "a") + choose(second, "a")
    answers = list(answers_until_closed(send(requests + choose(first, "a", "Connection: close"))))
    assert [body.get("experiment") for _, body in answers] == [first, None, second, first]
    kept_open, closing = dict(answers[0][0]), dict(answers[-1][0])
    assert closing.keys() - kept_open.keys() == {"connection"}
    assert closing["access-control-allow-origin"] == kept_open["access-control-allow-origin"] == "*"


def test_an_idle_connection_is_closed_after_its_answer(limited):
    service, send = limited(patience=10, idle=12, round_seconds=0.05)
    [(_, choice)] = answers_until_closed(send(choose(service.create(), "a")))
    assert choice["counted"]
