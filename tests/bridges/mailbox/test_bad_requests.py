import json
import sqlite3

import pytest

from tests.bridges.mailbox.client import Mailbox
from tests.harness import Desk, until


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    """One daemon for all the tests that store nothing."""
    desk = Desk(tmp_path_factory.mktemp("mailbox"))
    try:
        yield Mailbox(desk.configure(flags={"mailbox": "on"}).start())
    finally:
        desk.stop()


@pytest.fixture
def untouched(empty):
    yield empty
    assert empty.desk.post("/mailbox/query", token="agent") == {"data": [], "count": 0}


def cause(result, status=400, code="VALIDATION_ERROR"):
    assert (result[0], result[1]["error"]["code"]) == (status, code), result
    return result[1]["error"]["message"]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("subject", ""),
        ("body", None),
        ("type", "control"),
        ("priority", "urgent"),
        ("replyTo", None),
        ("ttlMs", 0),
        ("ttlMs", 1.5),
        ("ttlMs", "5"),
        ("ttlMs", 10**30),
        ("audience", "few"),
    ],
)
def test_a_bad_field_of_a_message_is_named(untouched, field, value):
    assert field in cause(untouched.try_send("ann", "bob", **{field: value}))


def test_a_sender_needs_a_name_that_is_not_reserved(untouched):
    for sender in (" ", "*", "Leader@1", "HQ", "mailbox-bridge", "a" * 513):
        assert "from" in cause(untouched.try_send(sender, "bob"))


def test_an_address_must_suit_the_type(untouched):
    for to, kind in [("@session", "note"), ("all", "assign"), ("@session:1", "steer")]:
        assert "to" in cause(untouched.try_send("ann", to, type=kind))


@pytest.mark.parametrize(
    ("route", "body", "word"),
    [
        ("query", {"limit": 0}, "limit"),
        ("query", {"limit": 501}, "limit"),
        ("query", {"limit": True}, "limit"),
        ("query", {"to": None}, "to"),
        ("query", {"since": "yesterday"}, "since"),
        ("query?sinceMs=-1", {}, "sinceMs"),
        ("check", {"agentId": "a", "markRead": "yes"}, "markRead"),
        ("ack", {"messageId": "m", "readerId": "fleet"}, "readerId"),
        ("ack-many", {"acks": [{"messageId": "m", "readerId": "a"}] * 501}, "500"),
        ("agents/register", {"agentId": "a", "name": "a", "pid": 0}, "pid"),
        ("agents/heartbeat", {"agentId": "hq@1"}, "agentId"),
        ("agents/heartbeat", {"agentId": "a", "iterations": -1}, "iterations"),
    ],
)
def test_a_bad_field_of_another_request_is_named(untouched, route, body, word):
    assert word in cause(untouched.http(route, **body))


def test_a_request_that_is_wrong_as_a_whole(untouched):
    desk = untouched.desk
    assert "256 KB" in cause(untouched.try_send("ann", "bob", "x" * 262_144))
    assert "JSON" in cause(desk.http("POST", "/mailbox/send", b"{", token="agent"))
    cause(desk.http("GET", "/mailbox/send", token="agent"), 404, "NOT_FOUND")
    cause(Mailbox(desk, "wrong").http("nowhere"), 401, "UNAUTHORIZED")


def test_a_large_message_as_an_editor_saved_it_is_not_refused(box, desk):
    mail = {"from": "zoë", "to": "bob", "type": "note", "subject": "é", "body": "x" * 260_000}
    saved = json.dumps(mail, indent=1, ensure_ascii=False).replace("\n", "\r\n").encode("utf-8-sig")
    assert desk.post("/mailbox/send", saved, token="agent").items() >= mail.items()


def test_a_locked_database_is_named(untouched):
    blocker = sqlite3.connect(untouched.desk.home / "state.db")
    blocker.execute("BEGIN IMMEDIATE")
    assert "locked" in cause(untouched.try_send("ann", "bob"), 500, "INTERNAL_ERROR")
    blocker.close()


def test_a_mailbox_that_is_switched_off_says_so(box, desk):
    desk.reconfigure(flags={"mailbox": "off"})
    until(lambda: box.http("query")[0] == 409)
    cause(box.http("query"), 409, "DISABLED")
