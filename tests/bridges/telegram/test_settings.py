import re

import pytest

from bridges.telegram.settings import Settings


@pytest.mark.parametrize("users", [[1, 2], ["1", " 2 "], "1,2", " 1, 2 "])
def test_ids_may_be_numbers_or_text(users):
    assert Settings(users=users).users == (1, 2)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"users": ["@ada"]}, "numeric id"),
        ({"users": [True]}, "numeric id"),
        ({"token": "1:a/../b"}, "BotFather"),
        ({"api_url": "api.telegram.org"}, "https://"),
    ],
)
def test_a_wrong_setting_is_named(values, cause):
    with pytest.raises(ValueError, match=re.escape(cause)):
        Settings(**values)


def test_no_card_goes_to_a_person_who_is_not_listed():
    assert Settings(users=[1], chat=2).chats == {1}
    assert Settings(users=[], chat=-5).chats == set()
