import pytest

from tests.sentinels.loop.stage import Stage


@pytest.fixture
def stage(desk):
    return Stage(desk)
