"""Telegram and Matrix side by side."""

import pytest

from tests.bridges.chats.drivers import Matrix, Telegram, settled


@pytest.fixture
def chats(desk, phone, matrix):
    both = Telegram(phone), Matrix(matrix)
    for chat in both:
        chat.set_up(desk)
    desk.start()
    for chat in both:
        chat.in_state(desk, "ok")
    return both


def test_each_gets_every_card_the_first_answer_wins_and_the_other_is_closed(desk, chats):
    for first, second in (chats, reversed(chats)):
        approval = desk.ask(f"make {first.name}")
        own, other = first.card(approval), second.card(approval)
        first.tap(own, "Deny")
        second.closed(other, f"Denied on {first.name.title()}")
        second.tap(other, "Allow")
        second.say("/status")
        second.shown("connected as")
        assert [settled(desk, approval)[key] for key in ("status", "by")] == ["denied", first.by]
    telegram, matrix = chats
    assert "Denied on Telegram" in matrix.shown("already settled").text
    assert len(matrix.messages("connected as")) == len(telegram.messages("connected as")) == 1


def test_a_chat_that_is_down_holds_up_no_card_of_the_other(desk, chats):
    for down, up in (chats, reversed(chats)):
        down.outage(True)
        decided, waiting = desk.ask(f"make {up.name}-one"), desk.ask(f"make {up.name}-two")
        up.tap(up.card(decided), "Allow")
        assert settled(desk, decided)["by"] == up.by
        down.outage(False)
        down.card(waiting)
        down.drained(desk)
        assert not down.messages(decided["id"])
