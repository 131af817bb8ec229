"""The service that commands reach over HTTP."""

from collections.abc import Iterator
from contextlib import contextmanager

from twodoors.client import Client
from twodoors.errors import UnauthorizedError


@contextmanager
def service() -> Iterator[Client]:
    try:
        with Client() as client:
            yield client
    except UnauthorizedError as error:
        fault = "is not set" if error.code == "missing_key" else "holds no key that the service knows"
        raise UnauthorizedError(
            error.code, f"TWODOORS_API_KEY {fault}. Make one with `twodoors keys create --role admin`."
        ) from None
