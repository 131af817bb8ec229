import pytest

from tests.dashboard.pages import Visitor


@pytest.fixture
def visitor(sqlite_service):
    visitor = Visitor(sqlite_service.url)
    yield visitor
    visitor.http.close()


@pytest.fixture
def admin(visitor):
    visitor.sign_in()
    return visitor
