"""How fast mail reaches open streams, and how fast an inbox is found in a large mailbox.

python -m tests.bench.mailbox [--scale N]
"""

import argparse
import asyncio
import contextlib
import random
import sqlite3
import statistics
import tempfile
import time
from pathlib import Path

import aiohttp

from daemon.base.clock import iso
from tests.harness import Desk

STREAMS = 100
MESSAGES = 1_000_000
PER_AGENT = 1000
ROUNDS = 300
MAIL = {"from": "ann", "to": "*", "type": "note", "subject": "news", "body": "x" * 200}


def figures(seconds):
    cuts = statistics.quantiles(seconds, n=100, method="inclusive")
    return f"p50 {cuts[49] * 1000:.1f} ms, p99 {cuts[98] * 1000:.1f} ms"


async def timed(work):
    times = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        await work()
        times.append(time.perf_counter() - start)
    return figures(times)


async def post(http, route, body):
    async with http.post(f"/mailbox/{route}", json=body, raise_for_status=True) as response:
        return await response.json()


async def fan_out(http, count):
    """From the start of the request until the last of the streams has the event."""
    alone = await timed(lambda: post(http, "send", MAIL))
    streams = [await http.get("/mailbox/events") for _ in range(count)]

    async def hear(stream):
        while not (await stream.content.readline()).startswith(b"data:"):
            assert not stream.content.at_eof()

    heard = await timed(lambda: asyncio.gather(post(http, "send", MAIL), *map(hear, streams)))
    print(f"a message reaches {count} streams: {heard} (target p99 50 ms; no stream: {alone})")
    for stream in streams:
        stream.close()


def fill(desk, count):
    """Mail of the last half hour. One in 1,000 is for everyone; the older nine tenths are read."""
    now = time.time()
    agents = max(count // PER_AGENT, 1)
    pick = random.Random(1)
    end = iso(now + 86400)
    rows = (
        (
            f"{number:036}",
            f"w@{pick.randrange(agents)}",
            f"w@{pick.randrange(agents)}" if number % 1000 else "*",
            iso(now - 1800 * (1 - number / count)),
            end,
            MAIL["body"],
        )
        for number in range(count)
    )
    with contextlib.closing(sqlite3.connect(desk.home / "state.db")) as database, database:
        database.execute("PRAGMA cache_size = -200000")
        database.execute("DELETE FROM mailbox_messages")
        database.executemany(
            "INSERT INTO mailbox_messages (id, sender, recipient, timestamp, kept_until, body, "
            "direct, type, priority, subject) VALUES (?, ?, ?, ?, ?, ?, 1, 'note', 'normal', 's')",
            rows,
        )
        database.execute(
            "INSERT INTO mailbox_receipts (message, reader, read) "
            "SELECT seq, recipient, timestamp FROM mailbox_messages WHERE seq < ?",
            (count * 0.9,),
        )
    return agents


async def queries(http, count, agents):
    pick = random.Random(2)
    empty = await timed(lambda: post(http, "query", {"to": "nobody", "since": "2999-01-01"}))
    for what, route, fields in [
        ("an inbox query", "query", ("to",)),
        ("an unread query", "query", ("to", "unreadBy")),
        ("an unread count", "unread-count", ("forAgentId",)),
        ("a check that marks 20 as read", "check", ("agentId",)),
    ]:

        async def ask(route=route, fields=fields):
            name = f"w@{pick.randrange(agents)}"
            assert (await post(http, route, dict.fromkeys(fields, name)))["count"]

        target = "target 10 ms; " if route == "query" else ""
        print(f"{what} among {count:,}: {await timed(ask)} ({target}an empty answer: {empty})")


async def through(desk, measure, *sizes):
    async with aiohttp.ClientSession(
        desk.url,
        headers={"Authorization": f"Bearer {desk.token('agent')}"},
        connector=aiohttp.TCPConnector(limit=0),
    ) as http:
        await measure(http, *sizes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1)
    scale = parser.parse_args().scale
    with tempfile.TemporaryDirectory() as folder:
        desk = Desk(Path(folder))
        desk.configure(flags={"mailbox": "on"}, mailbox={"requests_per_minute": 10**6})
        try:
            asyncio.run(through(desk.start(), fan_out, round(STREAMS * scale)))
            desk.stop()
            count = round(MESSAGES * scale)
            agents = fill(desk, count)
            asyncio.run(through(desk.start(), queries, count, agents))
        finally:
            desk.stop()


if __name__ == "__main__":
    main()
