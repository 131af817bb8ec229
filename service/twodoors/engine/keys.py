"""Making API keys and recognising them."""

import secrets

from twodoors.domain.callers import ApiKey, Role, key_hash
from twodoors.engine.catalog import CatalogCache
from twodoors.errors import UnauthorizedError
from twodoors.store import counters, keys
from twodoors.store.database import Connection, Database


class Keys:
    def __init__(self, database: Database, catalogs: CatalogCache, admin_key: str | None) -> None:
        self._database = database
        self._catalogs = catalogs
        self._configured = {key_hash(admin_key): ApiKey("environment", "admin")} if admin_key else {}

    async def recognise(self, secret: str) -> ApiKey:
        return await self.by_hash(key_hash(secret))

    async def by_hash(self, digest: str) -> ApiKey:
        key = self._configured.get(digest) or self._catalogs.catalog.keys.get(digest)
        # It may have been made a moment ago, elsewhere.
        key = key or (await self._catalogs.fresh()).keys.get(digest)
        if key is None:
            raise UnauthorizedError(
                "invalid_key", "This key is not valid. Make one with `twodoors keys create --role ROLE`."
            )
        return key

    async def create(self, name: str, role: Role) -> str:
        """The new key's secret, which is not stored."""
        async with self._database.write() as connection:
            return await self._add(connection, name, role)

    async def create_first(self) -> str | None:
        """An admin key, unless one is configured or any was ever made."""
        if self._configured:
            return None
        async with self._database.write() as connection:
            await counters.lock(connection, "catalog")
            return None if await keys.any_made(connection) else await self._add(connection, "first", "admin")

    async def _add(self, connection: Connection, name: str, role: Role) -> str:
        secret = f"td_{secrets.token_hex(24)}"
        key_id = await counters.advance(connection, "catalog")
        await keys.add(connection, key_id, name, role, key_hash(secret), self._database.now())
        return secret
