import json
import re
import sqlite3
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

from bridges.mailbox.rate import RateLimit
from daemon.base.clock import iso
from daemon.plugin import Principal, Refusal
from tests.bridges.mailbox.client import Attached, Mailbox, named_token
from tests.harness import until


def edit(desk, sql, *values):
    """Let time pass for stored rows."""
    with sqlite3.connect(desk.home / "state.db") as database:
        database.execute(sql, values)
    database.close()


def test_a_message_from_sending_to_completion(box, desk):
    sent = box.send("ann@1", " bob@2 ", "zebra-body ✓", subject="zebra-subject", unknown=1)
    assert uuid.UUID(sent["id"])
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", sent["timestamp"])
    assert sent == {
        "id": sent["id"], "from": "ann@1", "to": "bob@2", "type": "note",
        "subject": "zebra-subject", "body": "zebra-body ✓", "priority": "normal", "readBy": {},
        "completed": False, "timestamp": sent["timestamp"],
    }  # fmt: skip
    assert box.post("query", to="bob@2") == {"data": [sent], "count": 1}
    assert box.post("check", agentId="bob@2", markRead=False, outcome="dropped")["data"] == [sent]
    assert box.unread("bob@2") == 1

    [read] = box.post("check", agentId="bob@2")["data"]
    assert list(read["readBy"]) == ["bob@2"]
    assert (box.bodies("check", agentId="bob@2"), box.unread("bob@2")) == ([], 0)

    ack = {"messageId": sent["id"], "readerId": "bob@2", "completed": True, "outcome": "zebra-done"}
    done = box.post("ack", **ack)["updated"]
    assert done == read | {
        "completed": True, "completedBy": "bob@2", "completedAt": done["completedAt"],
        "outcome": "zebra-done",
    }  # fmt: skip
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


def test_addresses_and_filters(box, desk):
    first = box.send("ann", "worker", "role", type="assign", priority="low")
    everyone = box.send("ann", "ALL", "everyone", priority="high", ttlMs=60_000.0)
    box.send("cy", "@session:s1", "session", replyTo=first["id"], ttlMs=None)
    assert box.send("cy", "*", "leaders", audience="leaders")["audience"] == "leaders"
    assert (everyone["to"], everyone["expiresAt"] > everyone["timestamp"]) == ("*", True)

    assert box.bodies("query", limit=None) == ["leaders", "session", "everyone", "role"]
    assert box.bodies("query", limit=1, to="worker") == ["leaders"]
    assert box.bodies("query", to="@session:s1", from_="cy") == ["leaders", "session"]
    assert box.bodies("query", from_="ann", minPriority="normal") == ["everyone"]
    assert box.bodies("query", type="assign") == ["role"]
    assert "role" not in box.bodies("query", since=first["timestamp"])
    assert box.bodies("query", to="x", unreadBy="x") == ["everyone"]
    assert box.bodies("check", agentId="leader@1") == ["leaders", "everyone"]
    assert (box.bodies("check", agentId="ann"), box.unread("ann")) == ([], 1)

    closed = box.post("check", agentId="worker@1", baseId="worker", completed=True, outcome="ok")
    assert [(m["body"], m["completedBy"], m["outcome"]) for m in closed["data"]] == [
        ("everyone", "worker@1", "ok"),
        ("role", "worker@1", "ok"),
    ]
    assert box.unread("worker@2") == 1
    assert box.bodies("query", to="worker", incompleteOnly=True) == ["leaders", "everyone", "role"]
    others = box.post("check", agentId="worker#2", baseId="worker")["data"]
    assert [(m["completed"], "outcome" in m) for m in others] == [(False, False)] * 2

    box.send("ann", "bob", "old")
    edit(desk, "UPDATE mailbox_messages SET timestamp = ?", iso(time.time() - 7200))
    assert box.bodies("query") == box.bodies("check", agentId="bob") == []
    assert box.unread("bob") == 2
    assert len(box.bodies("query?sinceMs=0")) == len(box.bodies(f"query?sinceMs={10**30}")) == 5
    assert sorted(box.bodies("check?sinceMs=9000000", agentId="bob")) == ["everyone", "old"]

    for number in range(10):
        box.send("ann", "racer", str(number))
    with ThreadPoolExecutor(8) as pool:
        taken = pool.map(lambda _: box.bodies("check", agentId="racer"), range(8))
    assert sorted(body for bodies in taken for body in bodies) == list("0123456789")


def test_bad_requests_are_refused_with_their_cause(box, desk):
    def cause(result, status=400, code="VALIDATION_ERROR"):
        assert (result[0], result[1]["error"]["code"]) == (status, code), result
        return result[1]["error"]["message"]

    for field, value in [
        ("subject", ""), ("body", None), ("type", "control"), ("priority", "urgent"),
        ("replyTo", None), ("ttlMs", 0), ("ttlMs", 1.5), ("ttlMs", "5"), ("ttlMs", 10**30),
        ("audience", "few"),
    ]:  # fmt: skip
        assert field in cause(box.try_send("ann", "bob", **{field: value}))
    for sender in (" ", "*", "Leader@1", "HQ", "mailbox-bridge", "a" * 513):
        assert "from" in cause(box.try_send(sender, "bob"))
    for to, kind in [("@session", "note"), ("all", "assign"), ("@session:1", "steer")]:
        assert "to" in cause(box.try_send("ann", to, type=kind))
    for route, body, word in [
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
    ]:
        assert word in cause(box.http(route, **body))
    assert "256 KB" in cause(box.try_send("ann", "bob", "x" * 262_144))
    assert "JSON" in cause(desk.http("POST", "/mailbox/send", b"{", token="agent"))
    cause(desk.http("GET", "/mailbox/send", token="agent"), 404, "NOT_FOUND")
    cause(Mailbox(desk, "wrong").http("nowhere"), 401, "UNAUTHORIZED")
    assert desk.post("/mailbox/query", token="agent") == {"data": [], "count": 0}

    mail = {"from": "zoë", "to": "bob", "type": "note", "subject": "é", "body": "x" * 260_000}
    saved = json.dumps(mail, indent=1, ensure_ascii=False).replace("\n", "\r\n").encode("utf-8-sig")
    assert desk.post("/mailbox/send", saved, token="agent").items() >= mail.items()

    blocker = sqlite3.connect(desk.home / "state.db")
    blocker.execute("BEGIN IMMEDIATE")
    assert "locked" in cause(box.try_send("ann", "bob"), 500, "INTERNAL_ERROR")
    blocker.close()

    desk.reconfigure(flags={"mailbox": "off"})
    until(lambda: box.http("query")[0] == 409)
    cause(box.http("query"), 409, "DISABLED")


def test_the_rate_limit_is_for_one_token_and_only_for_mail(box, desk):
    assert [box.http("query")[0] for _ in range(119)] == [200] * 119
    assert box.http("nowhere")[0] == 404
    for route in ("query", "nowhere"):
        status, reply = box.http(route)
        assert (status, reply["error"]["code"]) == (429, "RATE_LIMITED")
    assert Mailbox(desk, named_token(desk, "ci")).http("query")[0] == 200
    assert desk.get("/healthz", token=None) == {"ok": True}
    assert Attached(desk).hears() == ""


def test_the_window_slides_and_refusals_do_not_count():
    times = [0, 30, 45, 59.9, 60, 61, 90]
    limit, admitted = RateLimit(2, iter(times).__next__), []
    for moment in times:
        try:
            limit.admit(Principal("agent"))
        except Refusal:
            continue
        admitted.append(moment)
    assert admitted == [0, 30, 60, 90]


def test_presence(box, desk):
    ok = {"ok": True}
    assert box.post("agents/register", agentId="w@1", name="W", pid=7, role="worker") == ok
    [fresh] = box.agents()
    assert fresh == {
        "agentId": "w@1", "name": "W", "role": "worker", "sessionId": "external", "status": "idle",
        "iterations": 0, "toolCalls": 0, "lastActivityAt": fresh["lastSeenAt"],
        "lastSeenAt": fresh["lastSeenAt"], "online": True, "pid": 7, "source": "http",
    }  # fmt: skip
    box.post("agents/heartbeat", agentId="w@1", status="busy", currentTool="grep", toolCalls=3)
    edit(desk, "UPDATE mailbox_agents SET beat = beat + 4")
    assert box.post("agents/heartbeat", agentId="w@1", status="too soon") == ok
    assert box.agents()[0].items() >= {"status": "busy", "currentTool": "grep"}.items()
    edit(desk, "UPDATE mailbox_agents SET beat = beat - 70, seen = seen - 61")
    assert (box.agents("/online"), box.agents()[0]["online"]) == ([], False)
    box.post("agents/heartbeat", agentId="w@1", iterations=2, toolCalls=None)
    assert box.agents("/online")[0].items() >= {"iterations": 2, "toolCalls": 3}.items()

    assert box.post("agents/heartbeat", agentId="nobody") == ok
    box.post("agents/heartbeat", agentId="new", name="N", sessionId="s")
    assert [(a["agentId"], a["sessionId"]) for a in box.agents()] == [
        ("new", "s"),
        ("w@1", "external"),
    ]
    box.post("agents/register", agentId="w@1", name="W", pid=8)
    assert box.agents()[0].items() >= {"status": "idle", "toolCalls": 0, "pid": 8}.items()

    for client in ("tui", "web"):
        assert box.post("register-client", clientId=client, name=client, pid=1) == ok
    edit(desk, "UPDATE mailbox_clients SET seen = seen - 61")
    assert box.post("heartbeat", clientId="web") == ok
    assert [box.post("purge-clients") for _ in "12"] == [ok | {"purged": 1}, ok | {"purged": 0}]


def test_the_sweep_takes_only_what_is_spent(box, desk):
    agent = Attached(desk)
    box.send("ann", agent.id, "expired", ttlMs=1)
    everyone = [box.send("ann", "*", body)["id"] for body in ("read by all", "read by one")]
    for name in ("a", "gone"):
        box.post("agents/register", agentId=name, name=name, pid=1)
    for message, reader in [(0, "a"), (0, agent.id), (1, "a")]:
        box.post("ack", messageId=everyone[message], readerId=reader)
    assert box.bodies("query") == ["read by one", "read by all"]

    edit(desk, "UPDATE mailbox_receipts SET read = ?", iso(time.time() - 601))
    edit(desk, "UPDATE mailbox_agents SET seen = seen - 61 WHERE id = 'gone'")
    desk.reconfigure(mailbox={"requests_per_minute": 500})  # a start begins with a sweep
    desk.wait_event("mailbox.swept", count=2)
    assert box.bodies("query") == ["read by one"]
    assert {found["agentId"] for found in box.agents()} == {"a", agent.id}
    assert agent.hears() == ""
