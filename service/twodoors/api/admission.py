"""Whether a request may come in: its key, its origin, and how much its address has asked for."""

import re
from collections.abc import Mapping

from starlette.types import Scope

from twodoors.api.guard import require_role
from twodoors.api.problems import TooSoonError
from twodoors.api.public import MAX_KEYLESS_BATCH
from twodoors.api.throttle import Throttle
from twodoors.domain.callers import ApiKey, key_hash
from twodoors.errors import ForbiddenError
from twodoors.settings import Settings

Headers = Mapping[bytes, bytes]

TRUSTED_ROLES = ("server", "admin")
_BURST_SECONDS = 10


def key_digest(headers: Headers) -> str | None:
    """The hash of the key that was sent, if any."""
    secret = headers.get(b"x-api-key")
    if authorization := headers.get(b"authorization"):
        scheme, _, token = authorization.partition(b" ")
        # Other schemes belong to a proxy in front.
        if scheme.lower() == b"bearer":
            secret = token.strip()
    return None if secret is None else key_hash(secret.decode(errors="replace"))


class Admission:
    def __init__(self, settings: Settings) -> None:
        rate, origins = settings.keyless_rate, settings.allowed_origins
        self.restricts = bool(settings.require_key or origins or rate)
        self._require_key = settings.require_key
        patterns = (re.escape(origin).replace(r"\*", r"[\w.-]+") for origin in origins)
        self._origins = re.compile("|".join(patterns).encode()) if origins else None
        self._keyless = Throttle(rate, max(rate * _BURST_SECONDS, MAX_KEYLESS_BATCH)) if rate else None

    def check_origin(self, headers: Headers) -> None:
        """A refusal, and not just a missing CORS header, since a beacon does not wait to be allowed."""
        origin = headers.get(b"origin")
        if self._origins is None or origin is None or self._origins.fullmatch(origin):
            return
        # The service's own /docs.
        if headers.get(b"sec-fetch-site") == b"same-origin" or origin.partition(b"://")[2] == headers.get(
            b"host"
        ):
            return
        raise ForbiddenError(
            "origin_not_allowed", "This site may not call the service. Add it to TWODOORS_ALLOWED_ORIGINS."
        )

    def check_untrusted(self, scope: Scope, key: ApiKey | None) -> None:
        if self._require_key:
            require_role(key, TRUSTED_ROLES)
        self._charge(scope, 1)

    def charge_items(self, scope: Scope, document: object) -> None:
        """Each further item of a batch, and slot of a slate, costs as much as a request."""
        if self._keyless is None or not isinstance(document, dict):
            return
        items = document.get("requests")
        items = items[:MAX_KEYLESS_BATCH] if isinstance(items, list) else []
        size = max(_slots(document), sum(map(_slots, items)))
        try:
            self._charge(scope, min(size, MAX_KEYLESS_BATCH) - 1)
        except TooSoonError as error:
            error.seconds += 1 / self._keyless.per_second
            raise

    def _charge(self, scope: Scope, cost: int) -> None:
        if self._keyless and (wait := self._keyless.take(scope, cost)):
            raise TooSoonError(
                "rate_limited",
                "This address has sent too much without a key. Slow down, or send a key.",
                wait,
            )


def _slots(request: object) -> int:
    count = request.get("count") if isinstance(request, dict) else None
    return max(count, 1) if isinstance(count, int) else 1
