import pytest

from tests.faults import front


@pytest.fixture(scope="session")
def needs_proxies(needs_postgres: None) -> None:
    if missing := front.missing("haproxy", "pgbouncer"):
        pytest.skip(f"{' and '.join(missing)} not installed")
