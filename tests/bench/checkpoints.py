"""What checkpoints cost an agent, the other conversations and the disk."""

import contextlib
import os
import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

from tests.bench.hooks import medians
from tests.bench.measure import options, percentile, scratch_desk, timed
from tests.checkouts import GIT_ENV, Worker, make_project, shell

FILES = 5000
TURNS = 1000
WORDS = [f"word{number}" for number in range(2000)]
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


def change_a_file(project, files):
    number = next(_numbers)
    (project / name(number * 37 % files)).write_text(text(-1 - number))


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
    print(f"the first checkpoint: {first.result() / 1000:.1f} s, {megabytes(desk)[0]:.1f} MB")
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
    """Of the archives, and of the whole home."""
    sizes = {}
    for path in desk.home.rglob("*"):
        with contextlib.suppress(FileNotFoundError):
            sizes[path] = path.stat().st_size / 10**6
    archives = (size for path, size in sizes.items() if path.name.startswith("archive.db"))
    return sum(archives), sum(sizes.values())


def turns(desk, agent, files, number):
    desk.stop()
    before = megabytes(desk)
    desk.start()
    for _ in range(number):
        agent.prompt()
        _, finish = agent.begin("python3 generate.py")
        change_a_file(desk.project, files)
        finish()
        agent.stop()
    shown = timed(agent.changes)
    undone = timed(agent.undo, "--turn", number // 2)
    desk.stop()
    archives, home = (now - then for now, then in zip(megabytes(desk), before, strict=True))
    print(
        f"{number:,} turns that rewrite a file each: {archives:.1f} MB in the archive, "
        f"{home:.1f} MB with the database and the logs (target under 20)"
    )
    print(f"then `changes` for all of them: {shown:.0f} ms; `undo` of one: {undone:.0f} ms")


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
            turns(desk, Worker(desk, "many"), files, given.turns or TURNS)


if __name__ == "__main__":
    main()
