import pytest

from tests.checkouts import Worker, make_project


@pytest.fixture
def agent(desk):
    """In a project with uncommitted work, under the default settings."""
    make_project(desk.project)
    return Worker(desk.start())
