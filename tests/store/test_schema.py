import asyncio

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from twodoors.errors import ConflictError, UnavailableError
from twodoors.store import schema, tables
from twodoors.store.urls import database_at


def test_the_migrations_make_exactly_the_tables_that_the_code_expects(database_url):
    differences = []

    async def compare():
        database = database_at(database_url)
        await schema.upgrade(database)
        await schema.upgrade(database)
        await database.change_schema(
            lambda connection: differences.extend(
                compare_metadata(MigrationContext.configure(connection), tables.metadata)
            )
        )

    asyncio.run(compare())
    assert differences == []


def test_a_newer_schema_is_refused(database_url):
    async def upgrade_twice():
        database = database_at(database_url)
        await schema.upgrade(database)
        await database.change_schema(
            lambda c: c.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
        )
        await schema.upgrade(database)

    with pytest.raises(ConflictError, match="newer than this program"):
        asyncio.run(upgrade_twice())


def test_checking_the_schema_creates_no_database(tmp_path):
    with pytest.raises(UnavailableError, match="TWODOORS_DATABASE_URL"):
        asyncio.run(schema.require_current(database_at(f"sqlite:///{tmp_path}/typo.db")))
    assert list(tmp_path.iterdir()) == []
