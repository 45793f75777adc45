import asyncio
import subprocess
import sys

import psutil

from tests.bridges.mailbox.client import Attached, Mailbox, named_token
from tests.bridges.mcp.client import connected
from tests.bridges.telegram.phone import drained
from tests.harness import until

JOBS = ["cron_schedule", "cron_cancel", "cron_list", "watch_start", "watch_stop", "watch_list"]
PHONE = ["telegram_send", "telegram_read", "telegram_approve"]
MAIL = ["mail_send", "mail_inbox", "fleet_status"]


def test_the_daemons_side_does_not_import_the_sdk():
    code = "import sys, bridges.mcp.routes, bridges.mcp.attach; sys.exit('mcp' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


async def test_only_the_tools_of_what_is_on_are_listed(desk, phone):
    (desk.project / "daemon.py").write_text("raise SystemExit('the project was imported')")
    async with connected(desk, mode="legacy") as tools:
        assert await tools.names() == JOBS
        assert "nightdesk run" in await tools.refused("cron_list")
        desk.start()
        assert "not on" in await tools.refused("fleet_status")
        assert "telegram" in await tools.raised("telegram_send", message="hello")
        assert "no tool" in await tools.raised("approve")
        desk.use_telegram(phone).reconfigure(flags={"mailbox": "on"})
        assert await tools.names() == JOBS + PHONE + MAIL
        desk.reconfigure(flags={"mcp": "off"})
        assert await tools.names() == []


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
            "id": answer["id"], "from": "ci@1", "to": me, "type": "note", "audience": "all",
            "subject": "news", "body": "x" * 1999 + "…", "timestamp": answer["timestamp"],
            "replyTo": sent["messageId"],
        }  # fmt: skip
        assert box.post("query", to=me)["data"][0]["outcome"] == "seen"
        assert (await tools("mail_inbox"))["messages"] == []
    desk.wait_event("conversation.ended", subject=me)


async def test_a_server_that_is_terminated_leaves_no_live_conversation(desk):
    desk.configure(flags={"mailbox": "on"}).start()
    async with connected(desk) as tools:
        me = (await tools("fleet_status"))["you"]
        [server] = [p for p in psutil.Process().children() if "--home" in p.cmdline()]
        server.terminate()
        desk.wait_event("conversation.ended", subject=me)


async def test_a_call_is_tied_to_its_conversation_or_to_none(desk):
    desk.configure(flags={"mailbox": "on"}).start()
    first, second, third = Attached(desk), Attached(desk), Attached(desk)

    def announce(agent, tool="fleet_status", **arguments):
        agent.hook("PreToolUse", tool_name=f"mcp__nightdesk__{tool}", tool_input=arguments)

    async with connected(desk, CLAUDE_CODE_SESSION_ID=first.session) as tools:

        async def me(**more):
            return (await tools("fleet_status", **more))["you"]

        assert await me() == first.id
        assert await me(meta={"x-codex-turn-metadata": {"session_id": third.session}}) == third.id
        first.hook("SessionEnd", reason="clear")
        own = await me()
        assert own not in (first.id, second.id, third.id)

        announce(second, "mail_inbox")
        announce(second, onlineOnly=False)
        assert await me() == own
        assert await me(onlineOnly=False) == second.id
        assert await me(onlineOnly=False) == own

        announce(second)
        announce(third)
        assert await me() == own
        second.hook("Stop")
        assert await me() == third.id


async def test_the_phone_tools_reach_only_the_owner_and_only_this_agent(desk, phone):
    desk.configure(flags={"mailbox": "on"}, mcp={"messages_per_hour": 2})
    desk.use_telegram(phone).start()
    agent, other = Attached(desk), Attached(desk)
    async with connected(desk, CLAUDE_CODE_SESSION_ID=agent.session) as tools:
        assert "owner's chat" in await tools.raised("telegram_send", message="x", chat_id=2002)
        secret = "ghp_" + "a1B2" * 9
        text = f"<i>done</i> {secret} " + "y" * 9000
        sent = await tools("telegram_send", message=text, chat_id="1001")
        assert (sent["ok"], sent["chat"]) == (True, {"id": 1001})
        shown = phone.wait_message("<i>done</i>", timeout=30)
        drained(desk, phone)
        assert secret not in shown.text

        desk.cli("tell", other.id, "for the other one")
        Mailbox(desk).send("ann", agent.id, "from a peer")
        phone.send_text("just chatting")
        for words in ("first", "second"):
            phone.send_text(words, reply_to=shown.message_id)
        until(lambda: len(desk.events("inbox.queued")) == 4)
        read = await tools("telegram_read")
        assert [message["text"] for message in read["messages"]] == ["second", "first"]
        assert read["messages"][0].items() >= {"chat_id": 1001, "from": "telegram:1001"}.items()
        assert "first" not in agent.hears()
        rest = await tools("telegram_read", ack_last=read["messages"][1]["message_id"])
        assert rest == {"buffer_total": 1, "acked": 1, "messages": read["messages"][:1]}

        await tools("telegram_send", message="again")
        assert "limit" in await tools.raised("telegram_send", message="and again")
        assert "limit" in await tools.raised("telegram_approve", prompt="Please?")


async def test_an_approval_outlasts_the_call_and_a_restart(desk, phone):
    desk.configure(mcp={"wait": 0}).use_telegram(phone).start()
    async with connected(desk) as tools:
        assert "200" in await tools.raised("telegram_approve", prompt="?" * 201)
        assert "prompt" in await tools.raised("telegram_approve")
        foreign = desk.post("/approvals", {"tool": "ask", "text": "Another's"}, token="agent")
        desk.decide(foreign)
        assert "no question" in await tools.raised("telegram_approve", approval_id=foreign["id"])

        question = {"prompt": "Deploy?", "details": "v2 to prod", "timeout_ms": 600_000}
        asked = await tools("telegram_approve", **question)
        assert (asked["approved"], asked["status"]) == (False, "pending")
        card = phone.wait_message("v2 to prod", button="Allow", timeout=30)
        desk.kill()
        desk.configure(mcp={"wait": "45s"}).start()
        waiting = asyncio.create_task(tools("telegram_approve", approval_id=asked["approval_id"]))
        await asyncio.to_thread(phone.tap, "Allow", message_id=card.message_id)
        assert (await waiting).items() >= {"approved": True, "user_id": 1001}.items()

        late = await tools("telegram_approve", prompt="Anyone?", timeout_ms=1000)
        assert (late["approved"], late["status"], late["from"]) == (False, "expired", "timeout")

        waiting = asyncio.create_task(tools("telegram_approve", prompt="Cut off?"))
        pending = await asyncio.to_thread(desk.wait_pending)
        await asyncio.to_thread(phone.wait_message, "Cut off?", timeout=30)
        desk.kill()
        assert (await waiting).items() >= {"approved": False, "approval_id": pending["id"]}.items()


async def test_against_a_hub(desk, tmp_path):
    desk.configure(flags={"mailbox": "on"}).start()
    token, home = named_token(desk, "laptop"), tmp_path / "läptop home"
    home.mkdir()
    (home / "hub").write_text(f"{desk.url}\n{token}\nits-hostname\n")
    here, there = Attached(desk), Attached(desk, token)
    async with connected(desk, home, CLAUDE_CODE_SESSION_ID=there.session) as tools:
        assert await tools.names() == JOBS + MAIL
        assert (await tools("mail_send", to=here.id, subject="s", body="hi"))["from"] == there.id
        Mailbox(desk).send(here.id, there.id, "hello")
        assert [m["body"] for m in (await tools("mail_inbox"))["messages"]] == ["hello"]
        assert there.hears() == ""
        claim = {"x-codex-turn-metadata": {"session_id": here.session}}
        assert (await tools("mail_inbox", meta=claim))["you"] != here.id
    assert desk.http("POST", f"/mcp/conversations/{here.id}/mail_inbox", token=token)[0] == 404
