"""How soon the next task starts, and what a long queue costs.

tests/isolate.sh .venv/bin/python -m tests.bench.backlog [--scale N]
"""

import statistics
from datetime import datetime

from tests.bench.loop import scratch
from tests.bench.measure import exchange, options, timed
from tests.harness import until
from tests.sentinels.loop.stage import repository
from tests.sentinels.loop.steps import DONE, EDIT

QUEUED = 1000
FILES = 1000
TASKS = 12
GOAL = "Make the upload of large files resume after a lost connection, and cover that with tests"


def with_a_long_queue(count):
    with scratch("puppet") as (desk, stage):
        stage.confine()
        repository(desk.project, **{f"{n}.py": f"x = {n}\n" for n in range(FILES)})
        stage.script(EDIT | DONE)
        desk.start().cli("pause")
        adding_and_listing(desk, stage, "an empty queue")
        tasks = "\n".join(f"- {GOAL} ({n})" for n in range(count))
        took = timed(desk.post, "/loop/tasks", {"text": tasks, "cwd": str(desk.project)})
        print(f"adding a list of {count:,} tasks: {took:.0f} ms")
        adding_and_listing(desk, stage, f"{count:,} tasks queued")
        from_one_to_the_next(desk, stage)


def adding_and_listing(desk, stage, state):
    """Listing is timed to the reply's last byte, which leaves out the caller's own parsing."""
    index = f"GET /loop/runs HTTP/1.0\r\nAuthorization: Bearer {desk.token('owner')}\r\n\r\n"
    adding = [timed(lambda: stage.add(GOAL, check="true")) for _ in range(9)]
    assert b'"queued"' in exchange(desk.port, index.encode())
    listing = [timed(exchange, desk.port, index.encode()) for _ in range(9)]
    for what, times in (("adding", adding), ("listing", listing)):
        print(
            f"{what}, {state}: median {statistics.median(times):.0f} ms, "
            f"longest {max(times):.0f} ms (target: under 100)"
        )


def from_one_to_the_next(desk, stage):
    desk.cli("resume")
    until(lambda: len(stage.heard()) > TASKS, 600, "the tasks")
    desk.cli("pause")
    ends, starts = (
        [datetime.fromisoformat(event["ts"]).timestamp() for event in desk.events(name)]
        for name in ("loop.ended", "loop.started")
    )
    turn_ends = map(float, (desk.user_home / "puppet.ends").read_text().split())
    turn_starts = [turn["began"] for turn in stage.heard()]
    for what, before, after in (
        ("a free place to the next task's start (target: under 1,000)", ends, starts),
        (f"one task's last turn to the next one's first, {FILES:,} files", turn_ends, turn_starts),
    ):
        gaps = [(start - end) * 1000 for end, start in zip(before, after[1:], strict=False)]
        print(f"{what}: median {statistics.median(gaps):.0f} ms, longest {max(gaps):.0f} ms")


if __name__ == "__main__":
    with_a_long_queue(int(QUEUED * options(__doc__).scale))
