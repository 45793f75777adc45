"""What the driver adds between turns, and what is spent past a ceiling.

tests/isolate.sh .venv/bin/python -m tests.bench.loop [--scale N]
"""

import argparse
import contextlib
import importlib
import statistics
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from tests.harness import AGENT_BIN, Desk
from tests.sentinels.loop.stage import Stage, git, repository

PROGRAMS = {
    "claude-code": "claude",
    "codex": "codex",
    "gemini-cli": "gemini",
    "opencode": "opencode",
}
FILES = 1000
TURNS = 40
REPLY = 10_000  # tokens
RUNAWAY = 20  # replies in a turn that nothing cuts short
CEILING = 45_000  # tokens


@contextlib.contextmanager
def scratch(agent):
    with tempfile.TemporaryDirectory() as folder:
        desk = Desk(Path(folder))
        try:
            yield desk, Stage(desk, agent)
        finally:
            desk.stop()


def between_turns(scale):
    """From the return of one turn to the start of the next, with an agent that edits one file."""
    with scratch("puppet") as (desk, stage):
        repository(desk.project, **{f"{n}.py": f"x = {n}\n" for n in range(FILES * scale)})
        desk.configure(loop={"max_turns": TURNS}).start()
        took = []
        for _ in range(9):
            began = time.perf_counter()
            git(desk.project, "status", "--porcelain")
            took.append((time.perf_counter() - began) * 1000)
        for name, worktree in (("in place", False), ("in a worktree, with its commit", True)):
            run_id = stage.start({"run": "echo y >> 0.py"}, worktree=worktree)
            desk.wait_event("loop.ended", 600, subject=run_id)
            ends = (desk.user_home / "puppet.ends").read_text().split()[-TURNS:]
            turns = zip(stage.heard(), map(float, ends), strict=True)
            gaps = [(after["began"] - ended) * 1000 for (_, ended), (after, _) in pairwise(turns)]
            print(
                f"between turns, {name}, {FILES * scale} files: median "
                f"{statistics.median(gaps):.0f} ms, longest {max(gaps):.0f} ms (target: under 100; "
                f"baseline: one `git status` takes {statistics.median(took):.0f} ms)"
            )


def tokens_served(agent, runs, ceiling, scale):
    """What the model serves to runs whose one turn goes on and on, and what the ledger holds."""
    cli = importlib.import_module(f"tests.e2e.{PROGRAMS[agent]}_cli")
    size = {"output_tokens" if agent in ("claude-code", "opencode") else "output": REPLY}
    steps = [{**cli.shell(f"touch {n}"), "usage": size} for n in range(RUNAWAY * scale)]
    with scratch(agent) as (desk, stage), cli.scripted(desk, [*steps, cli.reply(".")]) as model:
        desk.configure(policy={"allow": ["touch *"]}, loop={"max_concurrent": runs})
        desk.configure(budget={"daily_tokens": ceiling}).start()
        started = [stage.start(maxTurns=1, maxUsd=10**6) for _ in range(runs)]
        counted = sum(stage.wait(run, timeout=600)["tokens"] for run in started)
        return cli.served_tokens(model), counted


def past_a_ceiling(agent, scale):
    ceiling = CEILING * scale
    unchecked, _ = tokens_served(agent, 1, None, scale)
    for runs in (1, 2):
        served, counted = tokens_served(agent, runs, ceiling, scale)
        print(
            f"past the ceiling, {agent}, {runs} at once: {(served - ceiling) / REPLY:.1f} replies, "
            f"{served - counted} tokens not in the ledger (target: at most {runs}; baseline: "
            f"{(unchecked - ceiling) / REPLY:.1f} if it is looked at only after the turn)"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=int, default=1)
    scale = parser.parse_args().scale
    between_turns(scale)
    for agent, program in PROGRAMS.items():
        if (AGENT_BIN / program).exists():
            past_a_ceiling(agent, scale)
        else:
            print(f"past the ceiling, {agent}: left out; `make agents` installs it")


if __name__ == "__main__":
    main()
