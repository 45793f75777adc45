from tests.bridges.mailbox.client import Attached, Mailbox
from tests.bridges.telegram.phone import drained


def test_mail_reaches_a_conversation_once(box, desk):
    one, two = Attached(desk), Attached(desk)
    by_id = box.send("ann", one.id, "by id", type="ask")
    box.send("ann", one.session, "by session")
    box.send("ann", "claude-code", "by role")
    box.send(two.id, "claude-code", "from two")
    box.send("ann", one.id, "hidden", audience="leaders")
    desk.kill()
    desk.start()

    heard = one.hears()
    assert [heard.count(body) for body in ("by id", "by session", "by role", "from two")] == [1] * 4
    assert by_id["id"] in heard
    assert "hidden" not in heard
    assert one.hears() == ""
    assert list(box.post("query", type="ask")["data"][0]["readBy"]) == [one.id]
    for name in (one.id, one.session):
        assert box.bodies("check", agentId=name, baseId="claude-code") == []

    assert box.bodies("check", agentId=two.session, baseId="claude-code") == ["by role"]
    assert two.hears() == ""
    listed = {agent["agentId"]: agent for agent in box.agents("/online")}
    assert listed[one.id].items() >= {"role": "claude-code", "status": "running"}.items()


def test_mail_for_the_owner_reaches_the_phone_and_a_reply_goes_back(desk, phone):
    desk.configure(flags={"mailbox": "on"}, mailbox={"to_owner_per_hour": 3})
    desk.use_telegram(phone).start()
    box, agent = Mailbox(desk), Attached(desk)

    asked = box.send("backup", "Owner", "<b>zebra</b> disk is full", subject="zebra", type="ask")
    shown = phone.wait_message("<b>zebra</b> disk is full", timeout=30)
    drained(desk, phone)
    assert "Mail from backup" in shown.text
    phone.send_text("delete the old ones", reply_to=shown.message_id)
    phone.wait_message("Sent to backup", timeout=30)
    [answer] = box.post("check", agentId="backup")["data"]
    expected = {"from": "owner", "body": "delete the old ones", "replyTo": asked["id"]}
    assert answer.items() >= expected.items()
    assert box.post("query", type="ask")["data"][0]["completedBy"] == "owner"

    box.send(agent.id, "owner", "which branch?", subject="force-push to main", type="ask", ttlMs=1)
    shown = phone.wait_message("which branch?", timeout=30)
    drained(desk, phone)
    phone.send_text("the release branch", reply_to=shown.message_id)
    phone.wait_message("Queued for", timeout=30)
    heard = agent.hears()
    assert heard.startswith("[Your owner sent this")
    assert heard.count("the release branch") == 1
    assert "force-push" not in heard

    assert [box.try_send("backup", "owner")[0] for _ in "12"] == [201, 429]
    desk.wait_event("inbox.delivered")  # the log has caught up
    posted = [e["detail"] for e in desk.events("notice.posted") if "Mail" in e["detail"]["title"]]
    assert [notice["priority"] for notice in posted[:2]] == ["important", "routine"]
    assert "zebra" not in str(desk.events())
