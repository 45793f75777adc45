"""What the benchmarks of the core share."""

import argparse
import contextlib
import json
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from tests.harness import Desk, free_port, until

BARE_SERVER = """
import sys
from aiohttp import web
async def serve(request):
    await request.json()
    return web.json_response({})
app = web.Application()
app.router.add_post("/{path:.*}", serve)
web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), access_log=None, print=None)
"""


def options(description, **more):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--scale", type=float, default=1, help="times the usual size")
    for name, kind in more.items():
        parser.add_argument(f"--{name}", type=kind)
    return parser.parse_args()


def percentile(values, share):
    return sorted(values)[min(int(len(values) * share), len(values) - 1)]


def timed(work, *arguments):
    """Milliseconds."""
    began = time.perf_counter()
    work(*arguments)
    return (time.perf_counter() - began) * 1000


def rss(pid):
    return psutil.Process(pid).memory_info().rss / 2**20


@contextlib.contextmanager
def scratch_desk():
    with tempfile.TemporaryDirectory() as folder:
        desk = Desk(Path(folder)).configure(server={"port": free_port()})
        try:
            yield desk
        finally:
            desk.stop()


@contextlib.contextmanager
def bare_server():
    port = free_port()
    with subprocess.Popen([sys.executable, "-c", BARE_SERVER, str(port)]) as server:
        try:
            until(lambda: answers(port, b"POST / HTTP/1.0\r\nContent-Length: 2\r\n\r\n{}"))
            yield port
        finally:
            server.kill()


def exchange(port, request):
    """One request on a new connection, as a hook makes it."""
    with socket.socket() as link:
        link.connect(("127.0.0.1", port))
        link.sendall(request)
        return b"".join(iter(lambda: link.recv(65536), b""))


def answers(port, request=b"GET /healthz HTTP/1.0\r\n\r\n"):
    try:
        return b" 200 " in exchange(port, request)[:15]
    except OSError:
        return False


def start_ms(desk):
    """From starting the process to the first 200 from /healthz."""
    began = time.perf_counter()
    quiet = subprocess.DEVNULL
    desk.process = subprocess.Popen(desk.command, env=desk.env, stdout=quiet, stderr=quiet)
    while not answers(desk.settings["server"]["port"]):
        assert desk.process.poll() is None
        time.sleep(0.005)
    return (time.perf_counter() - began) * 1000


def catch_up(desk):
    """A daemon that had stored the events itself would have logged and read them by now."""
    with contextlib.closing(sqlite3.connect(desk.home / "state.db")) as database, database:
        newest = database.execute("SELECT max(seq) FROM events").fetchone()[0]
        cursor = ("activities:cursor", json.dumps([newest, time.time()]))
        database.execute("REPLACE INTO facts VALUES (?, ?)", cursor)
    for log in ("audit", "sentinel-events"):
        (desk.home / "logs" / f"{log}.jsonl").write_text(json.dumps({"seq": newest}) + "\n")


def against_stored_events(description, name, fill, figures):
    """Print `figures(desk, count)` for a million events that `fill` stores, and for none."""

    def measure(count, seconds):
        with scratch_desk() as desk:
            desk.start().stop()
            fill(desk.home / "state.db", count, seconds)
            catch_up(desk)
            return figures(desk.start(), count)

    count = int(1_000_000 * options(description).scale)
    baseline = measure(0, 1)
    for spread, seconds in (("90 days", 89 * 86400), ("12 hours", 12 * 3600)):
        for what, figure in measure(count, seconds).items():
            print(
                f"{name}, {count:,} events in {spread}, {what}: {figure:.0f} ms "
                f"(target 300 ms; with no events {baseline[what]:.0f} ms)"
            )
