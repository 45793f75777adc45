import json
import sqlite3
from contextlib import closing

from tests.bridges.telegram.phone import (
    CONFLICT,
    WAIT,
    card_of,
    drained,
    from_bot,
    in_state,
    settled,
    shown,
)
from tests.harness import until


def doctor(desk):
    checks = json.loads(desk.cli("doctor", "--json", status=None).stdout)["checks"]
    return " ".join(f"{c['detail']} {c['fix']}" for c in checks if c["name"] == "telegram")


def problems(desk):
    return [event["subject"] for event in desk.events("telegram.problem")]


def test_a_blocked_bot_is_reported_once_and_loses_nothing(paired, phone):
    phone.set_blocked(True)
    paired.post("/notices", {"text": "kept for later"})
    assert "Unblock" in in_state(paired, "blocked")["fix"]
    paired.decide(paired.ask("make never-shown"))
    assert "Unblock" in doctor(paired)
    phone.set_blocked(False)
    shown(phone, "kept for later")
    drained(paired, phone)
    assert len(from_bot(phone, "could not write")) == 1


def test_a_card_that_the_owner_deleted_does_not_block_the_queue(paired, phone):
    deleted = paired.ask("make deleted")
    card = card_of(phone, deleted)
    drained(paired, phone)
    phone.delete(card.message_id)
    paired.decide(deleted)
    card_of(phone, paired.ask("make next"))
    drained(paired, phone)


def test_bad_updates_and_a_locked_database_lose_no_tap(paired, phone):
    approval = paired.ask("make deploy")
    card_of(phone, approval)
    drained(paired, phone)
    with closing(sqlite3.connect(paired.home / "state.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        phone.push_update("message", {"date": "never", "chat": 5})
        phone.push_update("callback_query", {"id": "x"})
        tap = phone.tap("Allow")
        until(lambda: paired.get("/status")["storeError"], WAIT)
        assert phone.pending_updates() == 3 and paired.pending()
    assert settled(paired, approval)["status"] == "allowed"
    phone.wait_answer(tap.id, WAIT)
    paired.wait_event("telegram.skipped")
    assert not paired.events("plugin.failed")


def test_an_update_that_comes_again_takes_effect_once(paired, phone):
    approval = paired.ask("make deploy")
    card_of(phone, approval)
    phone.fail_next("drop", count=1000, method="getUpdates")  # all after the parked one
    phone.send_text("/pause")
    until(lambda: from_bot(phone)[1:] and not paired.get("/status")["telegram"]["queued"], WAIT)
    paired.cli("resume")
    paired.kill()
    assert phone.pending_updates() == 1
    phone.send_text("/away")
    phone.tap("Allow")
    phone.advance(60)  # too late to answer the tap, but it counts
    phone.clear_faults()
    paired.start()
    assert settled(paired, approval)["status"] == "allowed"
    paired.wait_event("desk.away", by="telegram:1001")
    assert len(paired.events("desk.paused")) == 1
    assert not shown(phone, "Allowed on Telegram").labels


def test_a_silent_poll_is_noticed_and_no_error_shows_the_token(desk, phone):
    desk.use_telegram(phone).configure(telegram={"poll": "1s"}, logs={"level": "debug"}).start()
    in_state(desk, "ok")
    phone.fail_next("stall", count=1000, method="getUpdates", seconds=600)
    stalled = in_state(desk, "unreachable")
    approval = desk.ask("make deploy")
    card_of(phone, approval)
    after_a_send = desk.get("/status")["telegram"]
    assert (after_a_send["state"], after_a_send["lastPoll"]) == ("unreachable", stalled["lastPoll"])

    phone.clear_faults()
    echo = f"{phone.base_url}{phone.token}/x {phone.token.replace(':', '%3A')}"
    phone.refuse_next("getUpdates", f"no route to {echo}", status=500)
    phone.refuse_next("sendMessage", f"Bad Request: {echo}", count=2)
    desk.post("/notices", {"text": "refused"})
    shown(phone, "refused a message")
    status = until(lambda: "no route" in (s := json.dumps(desk.get("/status"))) and s, WAIT)
    phone.tap("Allow")
    assert settled(desk, approval)["status"] == "allowed"
    seen = [status, desk.output.read_text(), str(desk.events()), str(phone.messages())]
    assert not any(phone.token.partition(":")[2] in text for text in seen)


def test_a_second_poller_is_named_once_and_outlasted(desk, phone):
    desk.use_telegram(phone).configure(telegram={"poll": "1s"}).start()
    in_state(desk, "ok")
    phone.refuse_next("getUpdates", CONFLICT, status=409, count=1000)
    in_state(desk, "conflict")
    assert "another program polls" in desk.cli("status").stdout
    assert "another machine" in doctor(desk)
    until(lambda: len([c for c in phone.calls("getUpdates") if c.status == 409]) >= 3, WAIT)
    first, second, third, *_ = (c.at for c in phone.calls("getUpdates") if c.status == 409)
    assert second - first >= 0.5 and third - second >= 1
    phone.clear_faults()
    assert in_state(desk, "ok")["contested"]

    phone.refuse_next("getUpdates", CONFLICT, status=409)
    in_state(desk, "conflict")
    in_state(desk, "ok")
    phone.set_webhook("https://example.org/hook")
    in_state(desk, "webhook")
    assert "deleteWebhook" in doctor(desk)
    phone.set_webhook("")
    phone.send_text("/help")
    shown(phone, "/pause")
    assert problems(desk) == ["conflict", "webhook"]
    assert not phone.calls("deleteWebhook")


def test_a_revoked_token_is_reported_once_and_a_new_one_carries_on(paired, phone):
    earlier = paired.ask("make earlier")
    card_of(phone, earlier)
    phone.replace_token("123456:a-new-token")
    assert "BotFather" in in_state(paired, "unauthorized")["fix"]
    waiting = paired.ask("make deploy")
    assert "revoked" in doctor(paired)
    (paired.home / ".env").write_text(f"NIGHTDESK_TELEGRAM__TOKEN={phone.token}\n")
    card_of(phone, waiting)
    phone.tap("Allow", message_id=card_of(phone, earlier).message_id)
    assert settled(paired, earlier)["status"] == "allowed"
    paired.wait_event("telegram.recovered")
    assert problems(paired) == ["unauthorized"]
