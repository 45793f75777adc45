"""The phone tools go through `Channel`, so they need no Telegram."""

import asyncio

import pytest

from tests.bridges.mailbox.client import Attached
from tests.bridges.mcp.client import JOBS, PHONE, connected
from tests.daemon.notices.outside import WAIT, Folder, install_pager, token_of
from tests.harness import until


async def test_another_chat_alone_carries_all_three(desk):
    folder = Folder(desk)
    agent = Attached(desk.start())
    async with connected(desk, CLAUDE_CODE_SESSION_ID=agent.session) as tools:
        assert await tools.names() == JOBS + PHONE
        assert "owner's chat" in await tools.raised("telegram_send", message="x", chat_id=1001)
        sent = await tools("telegram_send", message="the build is green", chat_id="notes")
        assert sent["chat"] == {"id": "notes"}

        folder.write(reply_to=folder.shown("the build is green")["id"], text="ship it")
        desk.wait_event("inbox.queued")
        [read] = (await tools("telegram_read"))["messages"]
        assert read.items() >= {"chat_id": "notes", "from": "folder:ann", "text": "ship it"}.items()

        async with asyncio.TaskGroup() as tasks:
            asking = tasks.create_task(tools("telegram_approve", prompt="Deploy?"))
            card = await asyncio.to_thread(folder.shown, "Deploy?")
            folder.write(press=token_of(card, "Allow"))
        assert asking.result().items() >= {"approved": True, "from": "folder:ann"}.items()


async def test_a_channel_that_only_sends_is_enough(desk):
    pages = install_pager(desk)
    async with connected(desk.start()) as tools:
        assert await tools.names() == JOBS + PHONE
        sent = await tools("telegram_send", message="the build is green")
    assert sent["chat"] == {"id": "pager"}
    until(lambda: "the build is green" in pages.read_text(), WAIT)


async def test_they_are_listed_for_a_chat_that_is_on_while_the_daemon_is_down(desk, phone):
    async with connected(desk.use_telegram(phone)) as tools:
        assert await tools.names() == JOBS + PHONE


def send(desk, agent):
    path = f"/mcp/conversations/{agent.id}/telegram_send"
    return desk.http("POST", path, {"message": "hello"}, token="agent")[1]


@pytest.mark.parametrize(("chat", "named"), [(-500, -500), (666, 1001)])
def test_the_chat_that_is_named_is_the_one_that_telegram_writes_to(desk, phone, chat, named):
    phone.add_group(-500)
    install_pager(desk)
    desk.use_telegram(phone).configure(telegram={"chat": chat}).start()
    assert send(desk, Attached(desk))["chat"] == {"id": named}
    phone.wait_message("hello", chat_id=named, timeout=WAIT)


def test_a_chat_without_users_is_not_paired(desk, phone):
    desk.use_telegram(phone).configure(telegram={"users": None, "chat": -500}).start()
    assert "no phone is paired" in send(desk, Attached(desk))["error"]["message"]
