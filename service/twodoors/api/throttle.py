"""Limiting how often each address may do something, in bounded memory."""

import time
from collections import OrderedDict
from collections.abc import Callable
from functools import lru_cache
from ipaddress import IPv6Address

from starlette.types import Scope


class Throttle:
    """A token bucket for each address, which holds `burst` tokens and regains `per_second`.

    The buckets belong to one process. Beyond `capacity` addresses, the one that has been quiet longest
    is forgotten.
    """

    def __init__(
        self,
        per_second: float,
        burst: float,
        clock: Callable[[], float] = time.monotonic,
        capacity: int = 50_000,
    ) -> None:
        self.per_second = per_second
        self._burst = burst
        self._clock = clock
        self._capacity = capacity
        self._buckets: OrderedDict[str, tuple[float, float]] = OrderedDict()

    def take(self, scope: Scope, cost: int = 1) -> float:
        """Charge the request's address and return 0, or else return the seconds until it can pay."""
        address, now = _address(scope), self._clock()
        tokens, then = self._buckets.pop(address, (self._burst, now))
        tokens = min(self._burst, tokens + (now - then) * self.per_second)
        wait = max(0.0, (cost - tokens) / self.per_second)
        self._buckets[address] = (tokens if wait else tokens - cost, now)
        if len(self._buckets) > self._capacity:
            self._buckets.popitem(last=False)
        return wait

    def refund(self, scope: Scope) -> None:
        """Give back one token, for an attempt that turned out to be sound."""
        address = _address(scope)
        if bucket := self._buckets.get(address):
            self._buckets[address] = (bucket[0] + 1, bucket[1])


def _address(scope: Scope) -> str:
    host: str = (scope.get("client") or ("",))[0]
    return _network(host) if ":" in host else host[:64]


@lru_cache(maxsize=1024)
def _network(host: str) -> str:
    """One IPv6 subscriber has a whole /64 to choose addresses from."""
    try:
        address = IPv6Address(host)
    except ValueError:
        return ""
    return str(address.ipv4_mapped or address.packed[:8].hex())
