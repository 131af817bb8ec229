"""Other servers on loopback: a web site, and services that are down in various ways."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import uvicorn
from starlette.applications import Starlette
from starlette.responses import FileResponse, HTMLResponse
from starlette.routing import Route
from starlette.types import ASGIApp

from tests.support.api import wait_until


@contextmanager
def serving(app: ASGIApp) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, ws="none", log_config=None))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        wait_until(lambda: server.started)
        try:
            yield _address(listener)
        finally:
            server.should_exit = True
            thread.join()


def site(pages: dict[str, object]) -> ASGIApp:
    """Serves whatever `pages` holds at the time: text as HTML, and a path as its file."""

    async def show(request):
        page = pages.get(request.url.path, "")
        return HTMLResponse(page) if isinstance(page, str) else FileResponse(page)

    return Starlette(routes=[Route("/{path:path}", show)])


@contextmanager
def stopped() -> Iterator[str]:
    """Refuses connections. The port stays bound, so that no other server takes it."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield _address(reserved)


@contextmanager
def hanging() -> Iterator[str]:
    """Takes connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield _address(listener)


@contextmanager
def dripping() -> Iterator[str]:
    """Answers one request a byte at a time, each too soon for a read to time out, and never finishes."""
    done = threading.Event()

    def drip(listener: socket.socket) -> None:
        with suppress(OSError), listener.accept()[0] as connection:
            connection.sendall(b"HTTP/1.1 200 OK\r\ncontent-length: 1000000\r\n\r\n")
            while not done.wait(0.01):
                connection.sendall(b" ")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=drip, args=(listener,), daemon=True).start()
        try:
            yield _address(listener)
        finally:
            done.set()


def _address(bound: socket.socket) -> str:
    return f"http://127.0.0.1:{bound.getsockname()[1]}"
