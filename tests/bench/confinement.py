"""What confinement adds to a turn: the sandbox, its doors, and bringing the work to the branch.

tests/isolate.sh .venv/bin/python -m tests.bench.confinement [--scale N]
"""

import argparse
import importlib
import statistics
from datetime import datetime
from itertools import pairwise

from tests.bench.loop import FILES, PROGRAMS, scratch
from tests.harness import AGENT_BIN
from tests.sentinels.loop.stage import repository

TURNS = 6
ROUNDS = 3  # of a confined run and a bare one, by turns, so that noise hits both
EDIT = "echo y >> 0.py"


def turn_times(desk, stage, files, *script):
    """Milliseconds from the start of one turn to the start of the next, by `confine`."""
    repository(desk.project, **{f"{n}.py": f"x = {n}\n" for n in range(files)})
    desk.configure(loop={"max_turns": TURNS, "confine": False}).start()
    times = {True: [], False: []}
    for confine in (True, False) * ROUNDS:
        desk.reconfigure(loop={"confine": confine})
        run = stage.wait(stage.start(*script, worktree=True), timeout=900)
        assert (run["confined"], run["turns"], run["denied"]) == (confine, TURNS, []), run
        starts = [datetime.fromisoformat(turn["started"]) for turn in run["history"]]
        times[confine] += [(b - a).total_seconds() * 1000 for a, b in pairwise(starts)]
    return times


def report(agent, files, times):
    confined, bare = (statistics.median(times[confine]) for confine in (True, False))
    print(
        f"a turn of {agent} with one edit, {files} files: confined {confined - bare:+.0f} ms "
        f"(target: under 300; baseline: {bare:.0f} ms with `confine = false`)"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=int, default=1)
    files = FILES * parser.parse_args().scale
    with scratch("puppet") as (desk, stage):
        stage.confine()
        report("a shell script", files, turn_times(desk, stage, files, {"run": EDIT}))
    for agent, program in PROGRAMS.items():
        if not (AGENT_BIN / program).exists():
            print(f"a turn of {agent}: left out; `make agents` installs it")
            continue
        cli = importlib.import_module(f"tests.e2e.{program}_cli")
        steps = [cli.shell(EDIT), cli.reply("Edited.")] * (TURNS * ROUNDS * 2)
        with scratch(agent) as (desk, stage), cli.scripted(desk, steps):
            report(agent, files, turn_times(desk, stage, files))


if __name__ == "__main__":
    main()
