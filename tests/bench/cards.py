"""How long a large card holds the event loop on its way to the phone: python -m tests.bench.cards.

The figure is the most CPU time that the loop's thread spends between two of its turns, from the
posting of a card through its sending, two revisions and their edits.
"""

import asyncio
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from bridges.telegram.bridge import start
from bridges.telegram.settings import Settings
from daemon.plugin import Button, Context, Notice
from tests.bench.measure import options
from tests.fakes.telegram_api import USER_ID, FakeTelegram
from tests.in_process import Bench

SIZE = 256 * 1024
PIECES = {
    "code": "    total += price(item) * count  # with tax\n",
    "accents": "é",
    "emoji": "😀",
    "control characters": "\x01",
    "markup": "<&>",
    "links": "a.bc /d ",
    "secrets": "$v = get(token=a1b2c3)\n",
    "emphasis": "*a **b ",
    "brackets": "[`",
    "list items": "- a\n",
    "quotes": "> - ",
    "headings": "#\n",
}


async def longest_turn(work):
    longest = 0
    async with asyncio.TaskGroup() as tasks:
        task = tasks.create_task(work)
        while not task.done():
            before = time.thread_time()
            await asyncio.sleep(0.0005)
            longest = max(longest, time.thread_time() - before)
    return longest * 1000


async def travel(context, card):
    for footer in ("Waiting", "Saved", "Allowed"):
        context.notify(replace(card, footer=footer))
        await asyncio.sleep(0.01)
        while context.outbox().depth():
            await asyncio.sleep(0.01)


async def measure(folder, phone, size):
    settings = Settings(token=phone.token, users=[USER_ID], api_url=phone.url)
    core = Bench(folder).core
    context = Context(core, "telegram", False, settings, print)
    start(context)
    blank = Notice(title="A card", priority="approval", buttons=((Button("Allow", "allow"),),))
    await travel(context, replace(blank, key="warm-up", block="# Plan", language="markdown"))
    small = await longest_turn(travel(context, replace(blank, key="small", block="ls")))
    for name, piece in PIECES.items():
        content = piece * (size // len(piece.encode()))
        forms = {
            "command": {"block": content, "language": "bash", "block_is_masked": True},
            "plan": {"block": content, "language": "markdown", "block_is_masked": True},
            "notice that has yet to be masked": {"text": content},
        }
        figures = [
            f"{await longest_turn(travel(context, replace(blank, key=name + form, **fields))):.0f}"
            f" ms as a {form}"
            for form, fields in forms.items()
        ]
        print(f"{size >> 10} KB of {name}: {', '.join(figures)} (target 50; `ls` {small:.0f} ms)")
    await context.unload("shutdown")
    await core.store.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, FakeTelegram() as phone:
        asyncio.run(measure(Path(folder), phone, int(SIZE * options(__doc__).scale)))
