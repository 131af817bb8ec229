"""A relay in front of a real service, through which a test can lose or alter a call."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from tests.support.api import Api

Forward = Callable[[object], httpx.Response]
Meddler = Callable[[dict, Forward], httpx.Response | None]
"""Given a call's body and a way to pass one on, it gives the answer, or None to hang up without one."""


@contextmanager
def relay(service: Api, **meddlers: Meddler) -> Iterator[str]:
    """Its address. `choose=` and `reward=` take over those routes."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def relay(self) -> None:
            raw = self.rfile.read(int(self.headers.get("content-length", 0)))
            meddle = meddlers.get(self.path.strip("/"), lambda body, forward: forward(body))
            response = meddle(
                json.loads(raw) if raw else None,
                lambda body: service.admin.request(self.command, self.path, json=body),
            )
            if response is None:
                self.close_connection = True
                return
            self.send_response(response.status_code)
            self.send_header("content-length", str(len(response.content)))
            self.end_headers()
            self.wfile.write(response.content)

        do_GET = do_POST = relay  # noqa: N815

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
