from tests.bridges.telegram.phone import WAIT, card_of, drained, from_bot, settled, shown
from tests.harness import until

GROUP = -100500


def test_a_tap_is_answered_and_a_command_for_another_bot_is_not(paired, phone):
    card_of(phone, paired.ask("make deploy"))
    assert "allow" in phone.wait_answer(phone.tap("Allow").id, WAIT).answer
    shown(phone, "Allowed on Telegram")
    assert "settled" in phone.wait_answer(phone.tap("Deny", stale=True).id, WAIT).answer

    typed = paired.ask("make release")
    phone.send_text(f"/deny@another_bot {typed['id']}")
    phone.send_text(f"/Allow@nightdesk_test_bot {typed['id']}")
    assert settled(paired, typed)["status"] == "allowed"
    assert all("true" in c.params["link_preview_options"] for c in phone.calls("sendMessage"))


def test_a_long_command_is_attached_whole_and_once_before_its_card(paired, phone):
    command = "make " + "😀<&> " * 3000 + "; make the-end"
    phone.fail_next("502", method="sendMessage")
    approval = paired.ask(command)
    card = card_of(phone, approval)
    file = phone.messages()[0]
    assert file.file.content.decode() == command and file.silent
    assert card.reply_to == file.message_id and "attached" in card.text
    phone.send_text("too long", reply_to=file.message_id)
    assert settled(paired, approval)["reason"] == "too long"
    shown(phone, "Denied on Telegram")
    assert len(phone.calls("sendDocument")) == 1


def test_only_listed_users_decide_and_answers_go_where_they_were_asked(desk, phone):
    phone.add_group(GROUP)
    phone.add_group(-7)
    desk.use_telegram(phone).configure(telegram={"users": None, "token": None, "chat": str(GROUP)})
    (desk.home / ".env").write_bytes(
        f'\ufeffNIGHTDESK_TELEGRAM__TOKEN=" {phone.token} "\r\n'
        "NIGHTDESK_TELEGRAM__USERS=1001, 1002\r\n".encode()
    )
    approval = desk.start().ask("make deploy")
    card = card_of(phone, approval, chat_id=GROUP)
    phone.tap("Allow", user_id=666, chat_id=GROUP)
    phone.send_text("no", user_id=666, chat_id=GROUP, reply_to=card.message_id)
    phone.send_text(f"/allow {approval['id']}", user_id=666)
    phone.send_text("/pending", chat_id=-7)
    phone.send_text("good morning, all", chat_id=GROUP)
    phone.send_text("/status", user_id=1002)
    shown(phone, "Telegram: connected", chat_id=1002)
    drained(desk, phone)
    assert [a["id"] for a in desk.pending()] == [approval["id"]]
    assert not from_bot(phone, chat_id=666) and not from_bot(phone, chat_id=-7)
    assert len(from_bot(phone, chat_id=GROUP)) == 1
    desk.wait_event("telegram.ignored", subject="666")
    phone.tap("Deny", user_id=1002, chat_id=GROUP)
    assert settled(desk, approval)["by"] == "telegram:1002"
    shown(phone, "Denied on Telegram", chat_id=GROUP)

    (desk.home / ".env").write_text(f"NIGHTDESK_TELEGRAM__TOKEN={phone.token}\n")
    until(lambda: desk.get("/status").get("telegram", {}).get("state") == "unpaired", WAIT)
    unseen = desk.ask("make again")
    phone.send_text(f"/allow {unseen['id']}")
    desk.wait_event("telegram.ignored", subject="1001")
    assert desk.pending() and not from_bot(phone, unseen["id"], GROUP)


def test_every_copy_of_a_card_works_and_is_closed(paired, phone):
    phone.fail_next("drop", count=2, method="sendMessage", after=True)
    approval = paired.ask("make deploy")
    until(lambda: len(from_bot(phone, "make deploy")) == 3, WAIT)
    drained(paired, phone)
    phone.send_text("/pending")
    until(lambda: len(from_bot(phone, "make deploy")) == 4, WAIT)
    first, second, *_ = from_bot(phone, "make deploy")
    phone.tap("Allow", message_id=first.message_id)
    assert settled(paired, approval)["status"] == "allowed"
    until(lambda: len(from_bot(phone, "Allowed on Telegram")) == 3, WAIT)
    phone.tap("Deny", message_id=second.message_id)
    until(lambda: len(from_bot(phone, "Allowed on Telegram")) == 4, WAIT)
    assert not any(message.labels for message in phone.messages())


def test_the_menu_lists_the_commands_for_listed_users_alone(paired, phone):
    names = {entry["command"] for entry in until(phone.commands, WAIT)}
    assert {"status", "pending", "allow", "help"} <= names
    assert all("1001" in call.params["scope"] for call in phone.calls("setMyCommands"))
