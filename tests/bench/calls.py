"""Calls that need no person: alone, beside many that wait, and a great many in a row."""

import asyncio
import contextlib
import itertools
import json
import random
import socket
import sqlite3
import statistics
import time

from tests.bench.measure import (
    bare_server,
    catch_up,
    exchange,
    options,
    percentile,
    rss,
    scratch_desk,
    start_ms,
    timed,
)
from tests.hooks import Agent

COMMANDS = ("git status", "ls -la src", "grep -rn needle{} src | head", "cat src/file{}.py")


class Requests:
    """Makes hooks' requests as raw bytes, so that no HTTP client is measured with them."""

    def __init__(self, desk):
        self.desk = desk
        self.port = desk.port
        self.token = desk.token("agent")

    def hook(self, session, event, command, **fields):
        body = json.dumps(Agent(self.desk, session).payload(event, command, **fields))
        head = f"POST /hooks/claude-code HTTP/1.0\r\nAuthorization: Bearer {self.token}\r\n"
        return f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode()

    def call(self, session, number):
        return self.hook(session, "PreToolUse", COMMANDS[number % len(COMMANDS)].format(number))


def one_at_a_time(bare, requests, how, send):
    ours, base = [], []
    for number in range(2200):
        request = requests.call(f"{how}{number // 100}", number)
        ours.append(timed(send, requests.port, request))
        base.append(timed(send, bare, request))
    assert b'"allow"' in send(requests.port, requests.call(how, 2))
    ours, base = statistics.median(ours[200:]), statistics.median(base[200:])
    print(
        f"an allowed call, {how} connection: {ours:.2f} ms, {ours / base:.2f} times a bare round "
        f"trip of {base:.2f} (target 2.5)"
    )


@contextlib.contextmanager
def kept_connections(*ports):
    with contextlib.ExitStack() as stack:
        links = {p: stack.enter_context(socket.create_connection(("127.0.0.1", p))) for p in ports}

        def send(port, request):
            links[port].sendall(request.replace(b"HTTP/1.0", b"HTTP/1.1\r\nHost: localhost", 1))
            return links[port].recv(65536)  # aiohttp writes a short reply in one piece

        yield send


async def crowd(port, requests, conversations, pause):
    """Latencies of conversations that each make twenty calls, `pause` seconds apart on average."""
    times = []

    async def converse(index):
        chance = random.Random(index)
        for number in range(20):
            await asyncio.sleep(chance.uniform(0, 2 * pause))
            request, began = requests.call(f"crowd{index}", number), time.perf_counter()
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            writer.write(request)
            assert b" 200 " in (await reader.read())[:15]
            times.append((time.perf_counter() - began) * 1000)
            writer.close()

    await asyncio.gather(*map(converse, range(conversations)))
    return percentile(times, 0.99)


def under_load(desk, bare, requests, scale):
    conversations, pending = int(100 * scale), int(1000 * scale)
    for number in range(pending):
        desk.ask(f"rm {number}", conversation=f"crowd{number % conversations}")
    for pause, how in ((0.5 * scale, "200 calls a second in all"), (0, "with no pause")):
        ours, base = (
            asyncio.run(crowd(port, requests, conversations, pause))
            for port in (requests.port, bare)
        )
        print(
            f"{conversations} conversations, {how}, {pending} pending: p99 {ours:.1f} ms (target "
            f"50; bare {base:.1f})"
        )


def long_run(desk, requests, calls):
    sizes = []
    for number in range(calls):
        session = f"long{number % 100}"
        exchange(requests.port, requests.call(session, number))
        if number // 100 % 20 == 19:
            exchange(requests.port, requests.hook(session, "Stop", None))
        if (number + 1) % (calls // 10) == 0:
            sizes.append(rss(desk.process.pid))
    print(
        f"memory after each tenth of {calls:,} calls: {' '.join(f'{s:.1f}' for s in sizes)} MiB "
        "(target flat)"
    )


def top_up(desk):
    """After a short run, copy its events until there are as many as a million calls leave."""
    if (missing := 1_000_000 - desk.query("SELECT count(*) FROM events")[0][0]) > 0:
        desk.stop()
        with contextlib.closing(sqlite3.connect(desk.home / "state.db")) as database, database:
            calls = database.execute("SELECT * FROM events WHERE event = 'call.started'").fetchall()
            copies = ((None, *row[1:]) for row in itertools.islice(itertools.cycle(calls), missing))
            database.executemany(f"INSERT INTO events VALUES ({', '.join('?' * 11)})", copies)
        catch_up(desk)
        desk.start()


def restarts(*desks):
    """Medians. The desks take turns, so that a busy moment weighs on all alike."""
    times = [[] for _ in desks]
    for _ in range(9):
        for desk, taken in zip(desks, times, strict=True):
            desk.kill()
            taken.append(start_ms(desk))
            time.sleep(1)  # what it does once it serves must not slow the other's start
    return map(statistics.median, times)


def main():
    given = options(__doc__, calls=int)
    with scratch_desk() as desk, bare_server() as bare:
        requests = Requests(desk.start())
        one_at_a_time(bare, requests, "new", exchange)
        with kept_connections(requests.port, bare) as send:
            one_at_a_time(bare, requests, "kept", send)
        under_load(desk, bare, requests, given.scale)
    if given.calls == 0:
        return
    with scratch_desk() as desk, scratch_desk() as unused:
        long_run(desk, Requests(desk.start()), given.calls or 1_000_000)
        top_up(desk)
        full, empty = restarts(desk, unused.start())
        print(
            f"a restart on that database: {full:.0f} ms (target: as on an empty one, {empty:.0f})"
        )


if __name__ == "__main__":
    main()
