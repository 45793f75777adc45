"""How long a confined run's checkout takes, from the request to the start of the first turn.

tests/isolate.sh .venv/bin/python -m tests.bench.checkout [--files N]
"""

import argparse
import os
import statistics
import time

from tests.bench.loop import scratch
from tests.sentinels.loop.stage import git, repository
from tests.sentinels.loop.steps import DONE

ROUNDS = 3
PER_FOLDER = 100


def fill(project, files):
    for number in range(files):
        folder = project / f"part{number // PER_FOLDER}"
        folder.mkdir(exist_ok=True)
        (folder / f"{number}.py").write_text(f"x = {number}\n" * 200)
    git(project, "init", "-q", "-b", "main")
    git(project, "config", "gc.auto", "0")
    repository(project)
    git(project, "gc", "-q")


def plain(desk, number):
    os.sync()
    began = time.monotonic()
    git(desk.project, "worktree", "add", "-q", desk.user_home / f"plain{number}")
    return time.monotonic() - began


def confined(stage):
    os.sync()
    began = time.monotonic()
    run_id = stage.start(DONE, worktree=True)
    stage.desk.wait_event("loop.ended", 600, subject=run_id)
    assert stage.run(run_id)["confined"]
    return stage.heard()[0]["began"] - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=50_000)
    files = parser.parse_args().files
    with scratch("puppet") as (desk, stage):
        fill(desk.project, files)
        stage.confine()
        desk.start()
        rounds = [(plain(desk, number), confined(stage)) for number in range(ROUNDS)]
    baseline, ready = map(statistics.median, zip(*rounds, strict=True))
    print(
        f"a confined checkout of {files} files: ready in {ready:.2f} s, {ready / baseline:.2f} "
        f"times the {baseline:.2f} s of `git worktree add` (target: 1.5 times, at 50,000 files)"
    )


if __name__ == "__main__":
    main()
