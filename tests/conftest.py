"""Fixtures for the real parts: both databases, a running service and a browser."""

import os
import shutil
from collections.abc import Iterator

import pytest
from hypothesis import HealthCheck, settings

from tests.support.postgres import PostgresServer, find_binaries
from tests.support.service import Service

DATABASES = ("sqlite", "postgres")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport() -> Iterator[None]:
    report = yield
    if report.skipped and os.environ.get("FORBID_SKIPS"):
        report.outcome, report.longrepr = "failed", f"Skips are forbidden. {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session")
def needs_postgres() -> None:
    if find_binaries() is None:
        pytest.skip("PostgreSQL is not installed (no initdb was found)")


@pytest.fixture(scope="session")
def postgres(needs_postgres: None) -> Iterator[PostgresServer]:
    """One server for every test that does it no harm."""
    with PostgresServer() as server:
        yield server


def _new_database(request: pytest.FixtureRequest) -> str:
    if request.param == "postgres":
        return request.getfixturevalue("postgres").new_database()
    return f"sqlite:///{request.getfixturevalue('tmp_path_factory').mktemp('database')}/twodoors.db"


@pytest.fixture(params=DATABASES)
def database_url(request: pytest.FixtureRequest) -> str:
    """An empty database of each kind."""
    return _new_database(request)


@pytest.fixture(scope="module", params=DATABASES)
def service(request: pytest.FixtureRequest) -> Iterator[Service]:
    """A service on each kind of database, shared by a module's tests."""
    with Service(_new_database(request)) as running:
        yield running


@pytest.fixture(scope="module")
def sqlite_service(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Service]:
    """For tests in which the kind of database plays no part."""
    with Service(f"sqlite:///{tmp_path_factory.mktemp('database')}/twodoors.db") as running:
        yield running


@pytest.fixture(scope="module")
def browser() -> Iterator[object]:
    """Headless Chromium. Playwright runs an event loop in this thread until the module ends."""
    from playwright.sync_api import sync_playwright

    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if found is None:
        pytest.skip("no browser is installed (chromium was not found)")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=found, args=["--disable-quic"])
        yield chromium
        chromium.close()
