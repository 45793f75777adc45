import pytest

from tests.bridges.telegram.phone import card_of, drained, from_bot, in_state, settled, shown

GROUP, SUPERGROUP = -500, -1000000000500


@pytest.fixture
def grouped(desk, phone):
    phone.add_group(GROUP, forum=True)
    return desk.use_telegram(phone).configure(telegram={"chat": GROUP})


def bedtime(desk):
    return next(p for p in desk.get("/bedtime")["checks"] if p["name"] == "Telegram")


@pytest.mark.parametrize("announced", [True, False])
def test_a_group_is_followed_to_its_new_id_for_good(grouped, phone, announced):
    earlier = grouped.start().ask("make earlier")
    card_of(phone, earlier, chat_id=GROUP)
    drained(grouped, phone)
    phone.migrate(GROUP, SUPERGROUP, announce=announced)
    if not announced:
        card_of(phone, grouped.ask("make later"), chat_id=SUPERGROUP)
    again = card_of(phone, earlier, chat_id=SUPERGROUP)
    phone.tap("Allow", chat_id=SUPERGROUP, message_id=again.message_id)
    assert settled(grouped, earlier)["status"] == "allowed"
    drained(grouped, phone)
    grouped.stop()
    before = len(phone.calls())
    phone.send_text("/help", chat_id=SUPERGROUP)
    grouped.start()
    shown(phone, "/pause", chat_id=SUPERGROUP)
    assert str(GROUP) not in [call.params.get("chat_id") for call in phone.calls()[before:]]
    assert len(from_bot(phone, "supergroup", SUPERGROUP)) == 1 and not from_bot(phone)
    assert f"can write to chat {SUPERGROUP}" in grouped.cli("doctor", status=None).stdout


def test_whatever_closes_the_group_a_card_arrives_in_private(grouped, phone):
    grouped.start()
    for refusal in (
        "Forbidden: bot was kicked from the supergroup chat",
        "Bad Request: not enough rights to send text messages to the chat",
        "Bad Request: CHAT_SEND_PLAIN_FORBIDDEN",
    ):
        earlier, stale = grouped.ask("make earlier"), grouped.ask("make stale")
        card_of(phone, stale, chat_id=GROUP)
        drained(grouped, phone)
        in_state(grouped, "ok")
        phone.set_refusal(GROUP, refusal)
        grouped.decide(stale)  # an edit that cannot be made
        later = grouped.ask("make later")
        card_of(phone, later)
        card_of(phone, earlier)
        in_state(grouped, "blocked")
        assert bedtime(grouped)["state"] == "problem"
        drained(grouped, phone)
        phone.set_refusal(GROUP, "")
        assert bedtime(grouped)["state"] == "ok"
        for approval in (earlier, later):
            grouped.decide(approval)
    assert len(from_bot(phone, "could not write")) == 3

    phone.set_refusal(GROUP, "Bad Request: A_CAUSE_THAT_NOBODY_KNOWS")
    card_of(phone, grouped.ask("make odd"))
    phone.send_text("/help")
    shown(phone, "/pause")


def test_a_closed_topic_gives_way_to_general_and_that_to_the_private_chat(grouped, phone):
    grouped.configure(telegram={"topics": True}).start()
    topic = card_of(phone, grouped.ask("make one", conversation="c"), chat_id=GROUP).thread_id
    phone.close_topic(GROUP, topic)
    two = card_of(phone, grouped.ask("make two", conversation="c"), chat_id=GROUP)
    assert two.thread_id != topic
    phone.close_topic(GROUP)
    approval = grouped.ask("make three")
    card_of(phone, approval)
    phone.tap("Allow", message_id=card_of(phone, approval).message_id)
    assert settled(grouped, approval)["status"] == "allowed"
    assert card_of(phone, grouped.ask("make four", conversation="c"), chat_id=GROUP).thread_id
    drained(grouped, phone)
    assert "General topic" in in_state(grouped, "blocked")["fix"]
    assert bedtime(grouped)["state"] == "problem"


def test_a_card_that_is_refused_everywhere_is_not_ok_until_it_arrives(paired, phone):
    phone.refuse_next("sendMessage", "Bad Request: A_CAUSE_THAT_NOBODY_KNOWS", count=2)
    approval = paired.ask("make deploy")
    shown(phone, "refused a message")
    assert in_state(paired, "refused")["queued"]
    card_of(phone, approval)
    in_state(paired, "ok")


def test_bedtime_finds_a_blocked_bot_with_nothing_queued_and_sends_nothing(paired, phone):
    assert in_state(paired, "ok")["queued"] == 0
    assert bedtime(paired)["state"] == "ok" and not phone.messages()
    phone.set_blocked(True)
    assert "Unblock" in paired.cli("bedtime", "--check", status=1).stdout
    in_state(paired, "blocked")
    phone.set_blocked(False)
    assert bedtime(paired)["state"] == "ok"
