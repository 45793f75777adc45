import pytest


@pytest.fixture
def paired(desk, phone):
    """A running daemon that polls the fake."""
    desk.use_telegram(phone).start()
    phone.wait_polling(30)
    return desk
