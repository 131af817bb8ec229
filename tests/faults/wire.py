"""A relay between the service and PostgreSQL, which can cut a connection as it commits."""

import socket
import threading
from contextlib import suppress
from dataclasses import dataclass, field

_COMMIT = b"Q\0\0\0\x0bCOMMIT\0"


@dataclass
class _Cut:
    marker: bytes
    delivered: bool
    done: threading.Event = field(default_factory=threading.Event)


class Wire:
    def __init__(self, database_port: int) -> None:
        self._database = ("127.0.0.1", database_port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._cuts: list[_Cut] = []

    def __enter__(self) -> "Wire":
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        _hang_up(self._listener)
        self._listener.close()

    def cut_commit(self, marker: str, *, delivered: bool) -> threading.Event:
        """Cut the next transaction that sends `marker`, just before or just after its COMMIT gets through."""
        self._cuts.append(cut := _Cut(marker.encode(), delivered))
        return cut.done

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self._relay, args=self._listener.accept()[:1], daemon=True).start()

    def _relay(self, service: socket.socket) -> None:
        with service, suppress(OSError), socket.create_connection(self._database) as database:
            for end in (service, database):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            replies = threading.Thread(target=_forward, args=(database, service), daemon=True)
            replies.start()
            try:
                self._forward_requests(service, database, replies)
            finally:
                _hang_up(service, database)
                replies.join()

    def _forward_requests(
        self, service: socket.socket, database: socket.socket, replies: threading.Thread
    ) -> None:
        marked = None
        while data := service.recv(1 << 20):
            if b"BEGIN ISOLATION" in data:
                marked = None
            marked = marked or next((cut for cut in self._cuts if cut.marker in data), None)
            if data == _COMMIT and marked and self._claim(marked):
                _hang_up(service)
                if marked.delivered:
                    database.sendall(data)
                    # It ends when the answer has come and cannot be passed on.
                    replies.join(10)
                marked.done.set()
                return
            database.sendall(data)

    def _claim(self, cut: _Cut) -> bool:
        try:
            self._cuts.remove(cut)
        except ValueError:
            return False
        return True


def _forward(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 20):
            target.sendall(data)
    _hang_up(target)


def _hang_up(*ends: socket.socket) -> None:
    for end in ends:
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
