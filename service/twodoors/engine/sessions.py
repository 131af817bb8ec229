"""Signing in to the dashboard. A session stands for a key, and ends when that key is revoked."""

import secrets

from twodoors.domain.callers import ApiKey, key_hash
from twodoors.domain.time import SECOND
from twodoors.engine.keys import Keys
from twodoors.errors import ForbiddenError, UnauthorizedError
from twodoors.store import sessions
from twodoors.store.database import Database

LIFETIME_SECONDS = 7 * 86400
_ROLES = ("admin", "analyst")


class Sessions:
    def __init__(self, database: Database, keys: Keys) -> None:
        self._database = database
        self._keys = keys

    async def start(self, secret: str) -> str:
        """The new session's token, which is not stored."""
        key = await self._keys.recognise(secret)
        if key.role not in _ROLES:
            raise ForbiddenError(
                "role_too_weak",
                f"A {key.role} key is for programs and cannot sign in. Use an admin or analyst key.",
            )
        token, now = secrets.token_urlsafe(32), self._database.now()
        async with self._database.write() as connection:
            await sessions.delete_expired(connection, now)
            await sessions.add(connection, key_hash(token), key_hash(secret), now + LIFETIME_SECONDS * SECOND)
        return token

    async def key_of(self, token: str) -> ApiKey | None:
        """The key that started this session, while both are valid."""
        async with self._database.read() as connection:
            digest = await sessions.key_hash_of(connection, key_hash(token), self._database.now())
        try:
            return await self._keys.by_hash(digest) if digest else None
        except UnauthorizedError:
            return None

    async def end(self, token: str) -> None:
        async with self._database.write() as connection:
            await sessions.delete(connection, key_hash(token))
