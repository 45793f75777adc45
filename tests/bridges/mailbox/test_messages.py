import re
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from daemon.base.clock import iso
from tests.bridges.mailbox.client import edit


def test_a_message_from_sending_to_completion(box, desk):
    sent = box.send("ann@1", " bob@2 ", "zebra-body ✓", subject="zebra-subject", unknown=1)
    assert uuid.UUID(sent["id"])
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", sent["timestamp"])
    assert sent == {
        "id": sent["id"],
        "from": "ann@1",
        "to": "bob@2",
        "type": "note",
        "subject": "zebra-subject",
        "body": "zebra-body ✓",
        "priority": "normal",
        "readBy": {},
        "completed": False,
        "timestamp": sent["timestamp"],
    }
    assert box.post("query", to="bob@2") == {"data": [sent], "count": 1}
    assert box.post("check", agentId="bob@2", markRead=False, outcome="dropped")["data"] == [sent]
    assert box.unread("bob@2") == 1

    [read] = box.post("check", agentId="bob@2")["data"]
    assert list(read["readBy"]) == ["bob@2"]
    assert (box.bodies("check", agentId="bob@2"), box.unread("bob@2")) == ([], 0)

    ack = {"messageId": sent["id"], "readerId": "bob@2", "completed": True, "outcome": "zebra-done"}
    done = box.post("ack", **ack)["updated"]
    assert done == read | {
        "completed": True,
        "completedBy": "bob@2",
        "completedAt": done["completedAt"],
        "outcome": "zebra-done",
    }
    unknown = ack | {"messageId": "none"}
    assert box.post("ack", **unknown) == {"updated": None}
    assert box.post("ack-many", acks=[unknown, ack]) == {"updated": [done], "count": 1}
    assert box.bodies("query", incompleteOnly=True) == []

    desk.kill()
    desk.start()
    assert box.post("query")["data"] == [done]
    assert desk.wait_event("mailbox.acked", completed=True)["subject"] == sent["id"]
    for path in (desk.output, *(desk.home / "logs").iterdir()):
        assert "zebra" not in path.read_text()


@pytest.fixture
def first(box):
    """Sends mail to a role, to everyone, to a session and to leaders. Gives the first."""
    first = box.send("ann", "worker", "role", type="assign", priority="low")
    everyone = box.send("ann", "ALL", "everyone", priority="high", ttlMs=60_000.0)
    box.send("cy", "@session:s1", "session", replyTo=first["id"], ttlMs=None)
    assert box.send("cy", "*", "leaders", audience="leaders")["audience"] == "leaders"
    assert (everyone["to"], everyone["expiresAt"] > everyone["timestamp"]) == ("*", True)
    return first


def test_addresses_and_filters(box, first):
    assert box.bodies("query", limit=None) == ["leaders", "session", "everyone", "role"]
    assert box.bodies("query", limit=1, to="worker") == ["leaders"]
    assert box.bodies("query", to="@session:s1", from_="cy") == ["leaders", "session"]
    assert box.bodies("query", from_="ann", minPriority="normal") == ["everyone"]
    assert box.bodies("query", type="assign") == ["role"]
    assert "role" not in box.bodies("query", since=first["timestamp"])
    assert box.bodies("query", to="x", unreadBy="x") == ["everyone"]
    assert box.bodies("check", agentId="leader@1") == ["leaders", "everyone"]
    assert (box.bodies("check", agentId="ann"), box.unread("ann")) == ([], 1)


@pytest.mark.usefixtures("first")
def test_each_reader_of_shared_mail_completes_it_alone(box):
    closed = box.post("check", agentId="worker@1", baseId="worker", completed=True, outcome="ok")
    assert [(m["body"], m["completedBy"], m["outcome"]) for m in closed["data"]] == [
        ("everyone", "worker@1", "ok"),
        ("role", "worker@1", "ok"),
    ]
    assert box.unread("worker@2") == 1
    assert box.bodies("query", to="worker", incompleteOnly=True) == ["leaders", "everyone", "role"]
    others = box.post("check", agentId="worker#2", baseId="worker")["data"]
    assert [(m["completed"], "outcome" in m) for m in others] == [(False, False)] * 2


@pytest.mark.usefixtures("first")
def test_old_mail_is_shown_only_on_request(box, desk):
    box.send("ann", "bob", "old")
    edit(desk, "UPDATE mailbox_messages SET timestamp = ?", iso(time.time() - 7200))
    assert box.bodies("query") == box.bodies("check", agentId="bob") == []
    assert box.unread("bob") == 2
    assert len(box.bodies("query?sinceMs=0")) == len(box.bodies(f"query?sinceMs={10**30}")) == 5
    assert sorted(box.bodies("check?sinceMs=9000000", agentId="bob")) == ["everyone", "old"]


def test_checks_that_race_take_each_message_once(box):
    for number in range(10):
        box.send("ann", "racer", str(number))
    with ThreadPoolExecutor(8) as pool:
        taken = pool.map(lambda _: box.bodies("check", agentId="racer"), range(8))
    assert sorted(body for bodies in taken for body in bodies) == list("0123456789")
