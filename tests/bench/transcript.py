"""A large transcript is read once, in flat memory, while approvals go on."""

import json
import time
from datetime import UTC, datetime

import psutil

from tests.bench.measure import options, percentile, rss, scratch_desk, timed
from tests.harness import until
from tests.hooks import Agent


def append(path, numbers):
    output = json.dumps({"type": "user", "message": {"content": "output " * 1400}})
    with path.open("a") as file:
        for number in numbers:
            message = {
                "id": f"m{number}",
                "model": "claude-sonnet-4-5",
                "usage": {"output_tokens": 1},
            }
            row = {
                "type": "assistant",
                "message": message,
                "timestamp": datetime.now(UTC).isoformat(),
            }
            print(output, json.dumps(row), sep="\n", file=file)


def main():
    replies = int(20_000 * options(__doc__).scale)
    with scratch_desk() as desk:
        path = desk.user_home / "s1.jsonl"
        agent = Agent(desk.start())
        daemon = psutil.Process(desk.process.pid)

        def counted():
            return desk.get("/status")["budget"]["todayTokens"]

        def grow(numbers):
            append(path, numbers)
            agent.send("Stop", transcript_path=str(path))

        grow([0])
        until(counted)  # the prices are loaded now
        base = [timed(desk.ask, "ls") for _ in range(300)]
        sizes = [rss(daemon.pid)]
        times = []
        grow(range(1, replies))
        began = time.perf_counter()
        while counted() < replies:
            times.append(timed(desk.ask, "ls"))
            sizes.append(rss(daemon.pid))
            time.sleep(0.01)
        took = time.perf_counter() - began
        read = daemon.io_counters().read_chars
        grow([replies])
        until(lambda: counted() > replies)
        print(
            f"a transcript of {path.stat().st_size / 1e6:.0f} MB: read in {took:.1f} s; "
            f"memory at most {max(sizes):.0f} MiB (before {sizes[0]:.0f}); "
            f"approvals meanwhile p99 {percentile(times, 0.99):.1f} ms "
            f"(idle {percentile(base, 0.99):.1f}); one more reply reads "
            f"{(daemon.io_counters().read_chars - read) / 1e3:.0f} KB"
        )
        long_lines(desk, path, agent, counted)


def long_lines(desk, path, agent, counted):
    """Replies of 15 MB in many small parts, which are the slowest to parse."""
    before = counted()
    times = []
    with path.open("a") as file:
        for number in range(5):
            message = {"id": f"long{number}", "model": "m", "usage": {"output_tokens": 1}}
            message["content"] = [{"type": "text"}] * 800_000
            print(json.dumps({"type": "assistant", "message": message}), file=file)
    agent.send("Stop", transcript_path=str(path))
    while counted() < before + 5:
        times.append(timed(desk.ask, "ls"))
        time.sleep(0.01)
    print(f"five lines of 15 MB: approvals meanwhile p99 {percentile(times, 0.99):.1f} ms")


if __name__ == "__main__":
    main()
