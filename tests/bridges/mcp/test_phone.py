import asyncio

from tests.bridges.mailbox.client import Attached, Mailbox
from tests.bridges.mcp.client import connected
from tests.bridges.telegram.phone import drained
from tests.harness import until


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


async def test_a_bad_question_and_anothers_are_refused(desk, phone):
    async with connected(desk.use_telegram(phone).start()) as tools:
        assert "200" in await tools.raised("telegram_approve", prompt="?" * 201)
        assert "prompt" in await tools.raised("telegram_approve")
        foreign = desk.post("/approvals", {"tool": "ask", "text": "Another's"}, token="agent")
        desk.decide(foreign)
        assert "no question" in await tools.raised("telegram_approve", approval_id=foreign["id"])


async def test_an_approval_outlasts_the_call_and_a_restart(desk, phone):
    desk.configure(mcp={"wait": 0}).use_telegram(phone).start()
    async with connected(desk) as tools:
        question = {"prompt": "Deploy?", "details": "v2 to prod", "timeout_ms": 600_000}
        asked = await tools("telegram_approve", **question)
        assert (asked["approved"], asked["status"]) == (False, "pending")
        card = phone.wait_message("v2 to prod", button="Allow", timeout=30)
        desk.kill()
        desk.configure(mcp={"wait": "45s"}).start()
        answer, _ = await asyncio.gather(
            tools("telegram_approve", approval_id=asked["approval_id"]),
            asyncio.to_thread(phone.tap, "Allow", message_id=card.message_id),
        )
        assert answer.items() >= {"approved": True, "user_id": 1001}.items()

        late = await tools("telegram_approve", prompt="Anyone?", timeout_ms=1000)
        assert (late["approved"], late["status"], late["from"]) == (False, "expired", "timeout")

        async with asyncio.TaskGroup() as tasks:
            waiting = tasks.create_task(tools("telegram_approve", prompt="Cut off?"))
            pending = await asyncio.to_thread(desk.wait_pending)
            await asyncio.to_thread(phone.wait_message, "Cut off?", timeout=30)
            desk.kill()
        assert waiting.result().items() >= {"approved": False, "approval_id": pending["id"]}.items()
