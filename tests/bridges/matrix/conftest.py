import pytest

from tests.bridges.chats.drivers import Matrix


@pytest.fixture
def chat(matrix):
    return Matrix(matrix)


@pytest.fixture
def paired(desk, chat):
    chat.in_state(chat.set_up(desk).start(), "ok")
    return desk
