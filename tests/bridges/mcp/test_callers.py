import psutil

from tests.bridges.mailbox.client import Attached, Mailbox, named_token
from tests.bridges.mcp.client import JOBS, MAIL, connected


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
