"""Which channels a reply is queued for."""

import asyncio

import pytest

from daemon.plugin import ChatCommand, Context, Notice


def open_channel(bench, name):
    return Context(bench.core, name, False, None, print).outbox()


@pytest.fixture
def left(bench):
    return open_channel(bench, "left")


@pytest.fixture
def right(bench):
    return open_channel(bench, "right")


def ask(bench, address):
    bench.core.chat.command("panel", ChatCommand(arguments="", by="ann", sent=bench.now), address)


@pytest.fixture(autouse=True)
def panel_command(bench):
    """Its answer always has the same key."""
    bench.core.chat.add_command("test", "panel", "", lambda _: Notice(key="panel", title="first"))


async def sent(outbox):
    """Empty the outbox. Returns the title of each delivery, and whether it was a new message."""
    deliveries = []
    while outbox.depth():
        delivery = await asyncio.wait_for(outbox.next(), 5)
        outbox.done(delivery)
        deliveries.append((delivery.notice.title, delivery.fresh))
    return deliveries


@pytest.mark.parametrize("address", ["left:-500:7", "left:!room:example.org", "left:"])
async def test_only_the_channel_that_is_named_gets_it(bench, left, right, address):
    ask(bench, address)
    assert (left.depth(), right.depth()) == (1, 0)
    assert (await left.next()).notice.address == address


@pytest.mark.parametrize("address", ["", "!room:example.org", "left", "leftover:1", "gone:1"])
async def test_every_channel_gets_it_where_no_open_one_is_named(bench, left, right, address):
    open_channel(bench, "gone").close()
    ask(bench, address)
    assert (left.depth(), right.depth()) == (1, 1)


async def test_a_new_channel_catches_up_on_notices_but_not_on_anothers_replies(bench, left):
    ask(bench, "left:1")
    bench.core.notices.post("test", Notice(title="news"))
    assert await sent(open_channel(bench, "late")) == [("news", True)]


async def test_a_reply_stays_in_its_channel_when_redrawn_or_sent_again(bench, left, right):
    ask(bench, "left:1")
    await sent(left)
    bench.core.notices.post("test", Notice(key="panel", title="second", priority="reply"))
    assert await sent(left) == [("second", False)]
    bench.core.notices.send_again("panel")
    assert await sent(left) == [("second", True)]
    assert (right.depth(), open_channel(bench, "late").depth()) == (0, 0)


@pytest.mark.parametrize("address", ["right:1", ""])
async def test_the_same_answer_reaches_a_second_asker_too(bench, left, right, address):
    ask(bench, "left:1")
    ask(bench, address)
    assert await sent(right) == [("first", True)]
