"""How long it takes to check finished runs against each other for conflicts.

tests/isolate.sh .venv/bin/python -m tests.bench.review [--runs N]
"""

import argparse
import concurrent.futures
import subprocess
import time
from itertools import combinations

from tests.bench.checkout import fill
from tests.bench.loop import scratch
from tests.bench.measure import timed
from tests.sentinels.loop.stage import git
from tests.sentinels.loop.steps import DONE

FILES = 1000
TOUCHED = 10  # files, by each run


def edit(number, same_files):
    first = 0 if same_files else number * TOUCHED
    paths = " ".join(f"part{n // 100}/{n}.py" for n in range(first, first + TOUCHED))
    return {"run": f"sed -i '1s/.*/x = \"run {number}\"/' {paths}", **DONE}


def move_all(project, runs):
    """Every branch gets a new commit, so nothing that is known of them holds."""
    branches = [run["branch"] for run in runs]
    tips = [git(project, "commit-tree", "-m", "More", "-p", b, f"{b}^{{tree}}") for b in branches]
    for branch, tip in zip(branches, tips, strict=True):
        git(project, "update-ref", f"refs/heads/{branch}", tip)
    return tips


def listed_while_watched(desk):
    """Milliseconds for the list, and for the slowest answer to another request meanwhile."""
    with concurrent.futures.ThreadPoolExecutor() as pool:
        listing = pool.submit(timed, desk.get, "/loop/runs")
        waits = [timed(desk.get, "/healthz")]
        while not listing.done():
            time.sleep(0.01)
            waits.append(timed(desk.get, "/healthz"))
    return listing.result(), max(waits)


def one_by_one(project, tips):
    for pair in combinations(tips, 2):
        command = ["git", "-C", project, "merge-tree", "--write-tree", *pair]
        subprocess.run(command, capture_output=True, check=False)


def measure(count, same_files):
    with scratch("puppet") as (desk, stage):
        fill(desk.project, FILES)
        desk.start()
        runs = [stage.work(edit(number, same_files), worktree=True) for number in range(count)]
        tips = move_all(desk.project, runs)
        cold, stall = listed_while_watched(desk)
        warm = timed(desk.get, "/loop/runs")
        found = sum(len(stage.run(run["runId"])["warnings"]) for run in runs)
        assert found == (count * (count - 1) if same_files else 0)
        baseline = timed(one_by_one, desk.project, tips)
    print(
        f"{count} finished runs, each with {TOUCHED} of {FILES} files changed, "
        f"{'all the same ones' if same_files else 'all different'}: "
        f"compared in {cold / 1000:.2f} s (target 5 s; a `git merge-tree` for each pair "
        f"{baseline / 1000:.2f} s), other requests held {stall:.0f} ms at most; "
        f"listed in {warm:.0f} ms when nothing has moved"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    for same_files in (False, True):
        measure(parser.parse_args().runs, same_files)


if __name__ == "__main__":
    main()
