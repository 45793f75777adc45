"""A second chat beside Telegram, in a real daemon."""

import pytest

from tests.bridges.telegram.phone import card_of, from_bot, settled, shown
from tests.daemon.notices.outside import Folder, token_of


@pytest.fixture
def folder(desk, phone):
    folder = Folder(desk)
    desk.use_telegram(phone).start()
    return folder


def test_a_reply_goes_to_the_chat_that_asked_and_a_notice_to_both(desk, phone, folder):
    folder.command("help")
    folder.shown("/pause")
    phone.send_text("/nonsense")
    shown(phone, "There is no /nonsense")

    # A reply outranks a notice, so a stray one would arrive before this.
    desk.post("/notices", {"text": "for everyone"})
    shown(phone, "for everyone")
    folder.shown("for everyone")
    assert not from_bot(phone, "/pause")
    assert not folder.messages("nonsense")


def test_a_card_that_is_decided_in_one_chat_is_closed_in_both(desk, phone, folder):
    approval = desk.ask("make deploy")
    card_of(phone, approval)
    card = folder.shown("make deploy")
    folder.write(user="eve", press=token_of(card, "Deny"))
    folder.write(press=token_of(card, "Allow"))
    answer = settled(desk, approval)
    assert (answer["status"], answer["by"]) == ("allowed", "folder:ann")
    assert not shown(phone, "Allowed on Folder").labels
    assert folder.shown("Allowed on Folder")["id"] == card["id"]


def test_bedtime_asks_each_chat_how_it_is(desk, folder):
    folder.path.rename(folder.path.with_name("gone"))
    checks = {check["name"]: check for check in desk.get("/bedtime")["checks"]}
    assert "is missing" in checks["Folder"]["detail"]
    assert "Telegram" in checks
