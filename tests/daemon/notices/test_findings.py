import asyncio
import time

from daemon.plugin import Button, Context, Finding, Notice
from daemon.runtime.watching import nudge
from tests.bridges.telegram.phone import drained, from_bot, shown
from tests.hooks import Agent


def sentinel(bench, name):
    return Context(bench.core, name, False, None, print)


def finding(name, **fields):
    return Finding(key=name, subject=name, title=f"{name} is stuck", **fields)


async def sent(outbox):
    """Empty the outbox. Returns the title of each new message, and whether it made a sound."""
    messages = []
    while outbox.depth():
        delivery = await asyncio.wait_for(outbox.next(), 5)
        outbox.done(delivery)
        if delivery.fresh:
            messages.append((delivery.notice.title, not delivery.silent))
    return messages


async def test_many_at_once_are_one_message_whose_buttons_work(bench):
    outbox = sentinel(bench, "phone").outbox()
    limit = sentinel(bench, "limit")
    limit.action("go", lambda press: f"went on with {press.id}")
    nudge(sentinel(bench, "stall"), finding("first", text="make\ntest"))
    nudge(limit, *(finding(f"c{n}", buttons=(Button("Go", "go", f"c{n}"),)) for n in range(99)))
    assert await sent(outbox) == [("100 findings from stall, limit", True)]
    [(_, _, summary)] = bench.core.notices.recent(0)
    assert summary.text.startswith("1. first is stuck\nmake test\n2. c0 is stuck\n")
    assert "50 more" in summary.footer
    tokens = {button.label: button.token for row in summary.buttons for button in row}
    assert bench.core.chat.press(tokens["3. Go"], "owner") == "went on with c1"
    assert "Useful: stall" in tokens


async def test_a_burst_has_one_sound_which_silences_nothing_else(bench):
    outbox = sentinel(bench, "phone").outbox()
    stall = sentinel(bench, "stall")
    messages = []
    for name in "abcde":
        nudge(stall, finding(name))
        bench.now += 1
        messages += await sent(outbox)
    assert messages == [
        ("a is stuck", True),
        ("b is stuck", False),
        ("3 findings from stall", False),
    ]
    assert bench.titles() == ["5 findings from stall"]
    for priority in ("approval", "important"):
        stall.notify(Notice(title=priority, priority=priority))
    assert await sent(outbox) == [("approval", True), ("important", True)]
    bench.now += 20
    nudge(stall, *(finding(name, priority="routine") for name in "xyz"), finding("later"))
    assert await sent(outbox) == [("later is stuck", True), ("3 findings from stall", False)]


def test_five_stalled_agents_buzz_the_phone_once(desk, phone):
    desk.use_telegram(phone).start()
    for number in range(5):
        Agent(desk, f"s{number}").send("UserPromptSubmit", prompt="Go")
    time.sleep(1)  # so that all five have stalled by the sentinel's first look
    desk.reconfigure(flags={"stall": "on"}, stall={"after": "1s"})
    summary = shown(phone, "5 findings from stall")
    drained(desk, phone)
    assert not summary.silent and len(from_bot(phone, "may have stalled")) == 1
    assert len(desk.events("stall.nudged")) == 5
