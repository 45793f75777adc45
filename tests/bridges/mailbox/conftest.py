import pytest

from tests.bridges.mailbox.client import Mailbox


@pytest.fixture
def box(desk):
    desk.configure(flags={"mailbox": "on"}, logs={"level": "debug"}).start()
    return Mailbox(desk)
