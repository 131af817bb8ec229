"""The dashboard's sessions, of which only hashes are kept."""

from twodoors.store import tables
from twodoors.store.database import Connection


async def add(connection: Connection, digest: str, key_hash: str, expires_at: int) -> None:
    await connection.insert(tables.sessions, [(digest, key_hash, expires_at)])


async def key_hash_of(connection: Connection, digest: str, now: int) -> str | None:
    rows = await connection.fetch(
        "SELECT key_hash FROM sessions WHERE hash = $1 AND expires_at > $2", digest, now
    )
    return rows[0][0] if rows else None


async def delete(connection: Connection, digest: str) -> None:
    await connection.execute("DELETE FROM sessions WHERE hash = $1", digest)


async def delete_expired(connection: Connection, now: int) -> None:
    await connection.execute("DELETE FROM sessions WHERE expires_at <= $1", now)
