"""Start-up, memory and idle CPU with Telegram on, against a process that only imports libraries."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

import psutil

from tests.bench.measure import options, rss, scratch_desk, start_ms, timed
from tests.fakes.telegram_api import FakeTelegram

FLOOR = """
import aiohttp.web, aiosqlite, pydantic, dotenv, structlog, watchdog.observers, telegram.ext
import apscheduler.schedulers.asyncio, apscheduler.triggers.cron
class Settings(pydantic.BaseModel):
    port: int = 1
print(flush=True)
input()
"""
# httpx loads its own command line if it finds these, which the main libraries alone do not bring.
ALONE = "import sys; sys.modules.update(click=None, cryptography=None)\n"


def floor():
    pipe = subprocess.PIPE
    began = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-c", ALONE + FLOOR], stdin=pipe, stdout=pipe
    ) as process:
        process.stdout.readline()
        figures = (time.perf_counter() - began) * 1000, rss(process.pid)
        process.communicate(b"\n")
    return figures


def cpu_seconds(pid):
    threads = psutil.Process(pid).threads()
    paths = (f"/proc/{pid}/task/{thread.id}/schedstat" for thread in threads)
    return sum(int(Path(path).read_text().split()[0]) for path in paths) / 1e9


def main():
    options(__doc__)
    floors, daemons = [], []
    with scratch_desk() as desk, FakeTelegram() as phone:
        desk.use_telegram(phone).start()
        for _ in range(9):
            desk.stop()
            floors.append(floor())
            ready = start_ms(desk)
            phone.wait_polling(20)
            daemons.append((ready, rss(desk.process.pid)))
        for column, (name, unit, target) in enumerate(
            (("ready", "ms", 2), ("memory", "MiB", 1.25))
        ):
            ours, base = (
                statistics.median(row[column] for row in rows) for rows in (daemons, floors)
            )
            print(
                f"{name}: {ours:.0f} {unit}, {ours / base:.2f} times the floor of {base:.0f} "
                f"(target {target})"
            )
        status = statistics.median(timed(desk.cli, "status") for _ in range(11))
        bare = statistics.median(
            timed(subprocess.run, [sys.executable, "-c", ""]) for _ in range(11)
        )
        print(f"nightdesk status: {status:.0f} ms (target 300; bare Python {bare:.0f})")
        before = cpu_seconds(desk.process.pid)
        time.sleep(50)
        share = (cpu_seconds(desk.process.pid) - before) / 50
        print(f"idle CPU over 50 s: {share:.3%} (target 0.1)")


if __name__ == "__main__":
    main()
