"""What checkpoints cost an agent, the other conversations and the disk."""

import contextlib
import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count

from tests.bench.hooks import medians
from tests.bench.measure import options, percentile, scratch_desk, timed
from tests.checkouts import GIT_ENV, Worker, make_project, shell
from tests.harness import until
from tests.sentinels.sessions import Session

FILES = 5000
TURNS = 1000
WORDS = [f"word{number}" for number in range(2000)]
# A daemon to which every hook comes so long after the last that an activity's heartbeat is due.
SLOWEST_PACE = """
import sentinels.activities.records
sentinels.activities.records.HEARTBEAT = 1e-6
from daemon.cli import main
main()
"""
_numbers = count()


def text(seed):
    """About 2 KB."""
    chosen = random.Random(str(seed)).choices(WORDS, k=240)
    return "".join(" ".join(chosen[at : at + 8]) + "\n" for at in range(0, 240, 8))


def name(number):
    """Twenty files in a folder, and twenty folders in a package."""
    return f"package{number // 400}/folder{number // 20 % 20}/file{number}.py"


def fill(project, files):
    """A hundredth of the files are untracked."""
    for number in range(files):
        if number == files * 99 // 100:
            shell(project, "git init -qb main; git add .; git -c gc.auto=0 commit -qm start")
        path = project / name(number)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text(number))
    time.sleep(1)  # so that git trusts the times in its index
    shell(project, "git status")
    os.sync()


def next_change(files):
    number = next(_numbers)
    return name(number * 37 % files), text(-1 - number)


def change_a_file(project, files):
    path, content = next_change(files)
    (project / path).write_text(content)


def allowed(agent, command):
    answer, finish = agent.begin(command)
    assert answer == "allow", command
    return finish


def first_checkpoint(desk, agent):
    other = Worker(desk, "other", cwd=make_project(desk.project.with_name("small")))
    other.prompt()
    commands = {"reads": "cat NOTES.md", "deletes": "rm NOTES.md"}

    def calls_while(condition):
        times = {kind: [] for kind in commands}
        while condition(len(times["reads"])):
            for kind, command in commands.items():
                began = time.perf_counter()
                finish = allowed(other, command)
                times[kind].append((time.perf_counter() - began) * 1000)
                finish()
                time.sleep(0.01)
        return times

    calls_while(lambda made: made < 5)
    idle = calls_while(lambda made: made < 100)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(timed, lambda: allowed(agent, f"rm {name(0)}")())
        busy = calls_while(lambda _: not first.done())
    size = megabytes(desk)["archives"]
    print(f"the first checkpoint: {first.result() / 1000:.1f} s, {size:.1f} MB")
    for kind in commands:
        figures = [
            f"{percentile(times[kind], 0.5):.1f} ms, p99 {percentile(times[kind], 0.99):.1f}"
            for times in (busy, idle)
        ]
        print(f"  meanwhile, another conversation {kind}: {figures[0]} (idle {figures[1]})")


def repeated(desk, agent, files, *, staged):
    status, hook = [], []
    git_status = ["git", "status", "--porcelain"]
    for _ in range(41):
        change_a_file(desk.project, files)
        if staged:
            shell(desk.project, "git add -u")
        run = {"cwd": desk.project, "env": GIT_ENV, "capture_output": True, "check": True}
        status.append(timed(lambda run=run: subprocess.run(git_status, **run)))
        began = time.perf_counter()
        finish = allowed(agent, f"rm {name(0)}")
        hook.append((time.perf_counter() - began) * 1000)
        finish()
    hook, status = percentile(hook, 0.5), percentile(status, 0.5)
    print(
        f"an `rm` with its checkpoint, one file {'staged' if staged else 'changed'}: "
        f"{hook:.0f} ms, {hook / status:.2f} times `git status` "
        f"(target 2.5; that takes {status:.0f} ms)"
    )


def reading(desk, agent):
    with scratch_desk() as plain:
        plain.configure(checkpoints={"enabled": False}, policy={"profile": "edit"}).start()
        without = Worker(plain, cwd=desk.project)
        without.prompt()
        on, off = medians(
            1000, *(lambda one=one: allowed(one, "git log -3")() for one in (agent, without))
        )
    print(f"a call that only reads, with its result: {on:.2f} ms (checkpoints off: {off:.2f} ms)")


def megabytes(desk):
    sizes = {}
    for path in desk.home.rglob("*"):
        with contextlib.suppress(FileNotFoundError):
            sizes[path] = path.stat().st_size / 10**6
    parts = {"archives": "archive.db", "database": "state.db", "logs": ".jsonl", "home": ""}
    return {
        part: sum(size for path, size in sizes.items() if word in path.name)
        for part, word in parts.items()
    }


def slow_turns(desk, how, files, number):
    """The activity index takes in each hook before the next comes, so it merges no events."""
    session = Session(desk, how)

    def settle():
        desk.get("/parallel-work/activities")

    def settle_after_checkpoint(why, turn):
        sql = (
            "SELECT 1 FROM events WHERE seq > (SELECT max(seq) - 20 FROM events) "
            "AND event = 'checkpoint.taken' AND detail ->> 'why' = ? AND detail ->> 'turn' = ?"
        )
        settle()
        until(lambda: desk.query(sql, why, turn), 60)
        settle()

    for turn in range(1, number + 1):
        session.prompt("Tidy up.")
        settle()
        path, content = next_change(files)
        if how == "shell":
            write = partial((desk.project / path).write_text, content)
            session.shell("python3 generate.py", effect=write)
        else:
            session.write(path, content)
        settle_after_checkpoint("after-call", turn)
        session.hook("Stop", last_assistant_message="Done.")
        settle_after_checkpoint("turn-end", turn)


def growth(desk, how, files, number):
    """A daemon that has stopped leaves no write-ahead log, whose size does not grow with turns."""
    desk.stop()
    before = megabytes(desk)
    slow_turns(desk.start(), how, files, number)
    desk.stop()
    grown = {part: size - before[part] for part, size in megabytes(desk).items()}
    parts = ", ".join(f"{part} {size:.1f}" for part, size in grown.items())
    print(f"{number:,} turns that rewrite a file each by {how}, in MB (target under 20): {parts}")


def turns(desk, files, number):
    desk.command = [sys.executable, "-c", SLOWEST_PACE, "run"]
    growth(desk, "shell", files, number)
    agent = Worker(desk.start(), "shell")
    shown = timed(agent.changes)
    undone = timed(agent.undo, "--turn", number // 2)
    print(f"then `changes` for all of them: {shown:.0f} ms; `undo` of one: {undone:.0f} ms")
    growth(desk, "tool", files, number)


def main():
    given = options(__doc__, turns=int)
    files = int(FILES * given.scale)
    print(f"{files:,} files")
    with scratch_desk() as desk:
        fill(desk.project, files)
        agent = Worker(desk.configure(policy={"profile": "edit"}).start())
        first_checkpoint(desk, agent)
        repeated(desk, agent, files, staged=False)
        repeated(desk, agent, files, staged=True)
        reading(desk, agent)
        agent.stop()
        if given.turns != 0:
            turns(desk, files, given.turns or TURNS)


if __name__ == "__main__":
    main()
