"""Makes one description of a call into a method of both clients."""

from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, overload

from twodoors.client.calls import Call

P = ParamSpec("P")
T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


class _Blocking(Protocol):
    def __enter__(self) -> object: ...


class _Awaiting(Protocol):
    async def __aenter__(self) -> object: ...


class _Method(Protocol[P, T_co]):
    """For type checkers alone: it tells them which client returns the result and which a coroutine."""

    @overload
    def __get__(self, client: _Blocking, owner: type) -> Callable[P, T_co]: ...
    @overload
    def __get__(self, client: _Awaiting, owner: type) -> Callable[P, Coroutine[Any, Any, T_co]]: ...


def route(describe: Callable[Concatenate[Any, P], Call[T]]) -> _Method[P, T]:
    @wraps(describe)
    def method(client: Any, /, *args: P.args, **kwargs: P.kwargs) -> Any:
        return client._send(describe(client, *args, **kwargs))

    return method
