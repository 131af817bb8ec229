"""Making, recognising and revoking API keys."""

import asyncio
import secrets
import time

from pydantic import Field

from twodoors.domain.callers import ApiKey, Role, key_hash
from twodoors.domain.fields import Model, Text, parse
from twodoors.engine.catalog import CatalogCache
from twodoors.errors import NotFoundError, UnauthorizedError, UnavailableError
from twodoors.store import counters, keys
from twodoors.store.database import Connection, Database
from twodoors.store.keys import KeyRecord

_SECONDS_BETWEEN_CHECKS = 0.05
_STALE_WAIT_SECONDS = 0.5
_MAX_ID = 2**31 - 1


class KeyRequest(Model):
    role: Role
    name: Text | None = Field(None, description="Who or what will use it. The history shows this.")


class Keys:
    def __init__(self, database: Database, catalogs: CatalogCache, admin_key: str | None) -> None:
        self._database = database
        self._catalogs = catalogs
        self._configured = {key_hash(admin_key): ApiKey("environment", "admin")} if admin_key else {}
        self._check: asyncio.Task[UnavailableError | None] | None = None
        self._checked_at = float("-inf")

    def _cached(self, digest: str) -> ApiKey | None:
        """What this process knows without waiting for the database."""
        return self._configured.get(digest) or self._catalogs.catalog.keys.get(digest)

    async def recognise(self, secret: str) -> ApiKey:
        return await self.by_hash(key_hash(secret))

    async def by_hash(self, digest: str) -> ApiKey:
        if self._cached(digest) is None:
            # It may have been made a moment ago, elsewhere.
            if outage := await asyncio.shield(self._next_check()):
                raise UnavailableError(outage.code, outage.detail)
        elif not self._catalogs.is_recent and digest not in self._configured:
            # It may have been revoked. In an outage it stands, so that /metrics can tell of the outage.
            await asyncio.wait([self._next_check()], timeout=_STALE_WAIT_SECONDS)
        if key := self._cached(digest):
            return key
        raise UnauthorizedError(
            "invalid_key", "This key is not valid. Make one with `twodoors keys create --role ROLE`."
        )

    async def create(self, name: str | None, role: Role) -> str:
        """Check the name, and give the new key's secret."""
        _, secret = await self.issue(parse(KeyRequest, {"name": name, "role": role}))
        return secret

    async def issue(self, request: KeyRequest) -> tuple[KeyRecord, str]:
        """The new key and its secret, which is not stored."""
        async with self._database.write() as connection:
            return await self._add(connection, request.name or request.role, request.role)

    async def create_first(self) -> str | None:
        """An admin key's secret, unless one is configured or any was ever made."""
        if self._configured:
            return None
        async with self._database.write() as connection:
            await counters.lock(connection, "catalog")
            if any(key.role == "admin" for key in await keys.ever_made(connection)):
                return None
            _, secret = await self._add(connection, "first", "admin")
            return secret

    async def ever_made(self) -> list[KeyRecord]:
        async with self._database.read() as connection:
            return await keys.ever_made(connection)

    async def revoke(self, key_id: int) -> None:
        async with self._database.write() as connection:
            await counters.advance(connection, "catalog")
            if not 0 < key_id <= _MAX_ID or not await keys.revoke(connection, key_id, self._database.now()):
                raise NotFoundError(
                    "unknown_key", "No key has this id. List them with `twodoors keys list` or GET /keys."
                )
        await self._catalogs.fresh()

    async def _add(self, connection: Connection, name: str, role: Role) -> tuple[KeyRecord, str]:
        secret = f"td_{secrets.token_hex(24)}"
        key = KeyRecord(await counters.advance(connection, "catalog"), name, role, self._database.now())
        await keys.add(connection, key, key_hash(secret))
        return key, secret

    def _next_check(self) -> asyncio.Task[UnavailableError | None]:
        """A reload that has not begun yet. Callers share it, so wrong keys cannot keep the database busy."""
        self._check = self._check or asyncio.create_task(self._reload())
        return self._check

    async def _reload(self) -> UnavailableError | None:
        await asyncio.sleep(max(0, self._checked_at + _SECONDS_BETWEEN_CHECKS - time.monotonic()))
        self._check, self._checked_at = None, time.monotonic()
        try:
            await self._catalogs.fresh()
        except UnavailableError as error:
            return error
        return None
