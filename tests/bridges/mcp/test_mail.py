from tests.bridges.mailbox.client import Mailbox
from tests.bridges.mcp.client import connected


async def test_mail_tools(desk):
    box = Mailbox(desk.configure(flags={"mailbox": "on"}).start())
    box.post("agents/register", agentId="ci@1", name="CI", pid=1)
    async with connected(desk) as tools:
        fleet = await tools("fleet_status")
        me = fleet["you"]
        assert fleet["onlineCount"] == 2
        assert {agent["id"]: agent["you"] for agent in fleet["agents"]} == {me: True, "ci@1": False}

        sent = await tools("mail_send", to="ci@1", subject="s", body="b", type="ask", replyTo=None)
        assert sent == {"ok": True, "messageId": sent["messageId"], "from": me, "to": "ci@1"}
        for to in ("all", "@session", "ci"):
            await tools("mail_send", to=to, subject="s", body=to)
        kinds = [message["type"] for message in box.post("query", from_=me)["data"]]
        assert kinds == ["note", "broadcast", "broadcast", "ask"]
        assert "subject" in await tools.refused("mail_send", to="ci@1", body="b")
        assert "steer" in await tools.refused(
            "mail_send", to="*", subject="s", body="b", type="steer"
        )

        box.send("ci@1", "*", "to all")
        answer = box.send("ci@1", me, "x" * 3000, replyTo=sent["messageId"])
        assert (await tools("mail_inbox", markRead=False, limit=1))["count"] == 1
        inbox = await tools("mail_inbox", completed=True, outcome="seen")
        assert (inbox["you"], inbox["count"], inbox["messages"][1]["body"]) == (me, 2, "to all")
        assert inbox["messages"][0] == {
            "id": answer["id"],
            "from": "ci@1",
            "to": me,
            "type": "note",
            "audience": "all",
            "subject": "news",
            "body": "x" * 1999 + "…",
            "timestamp": answer["timestamp"],
            "replyTo": sent["messageId"],
        }
        assert box.post("query", to=me)["data"][0]["outcome"] == "seen"
        assert (await tools("mail_inbox"))["messages"] == []
    desk.wait_event("conversation.ended", subject=me)
