"""A confined run of each real agent on a real project, whose setup installs from the network.

    .venv/bin/python -m tests.bench.real_project FOLDER --setup CMD --check CMD [--chore CMD]...

FOLDER is copied. Each agent runs the chores and the check, and commits. The daemon needs the
network, so this is not run under tests/isolate.sh; the agents have only their cell's loopback.
"""

import argparse
import importlib
import os
import shutil
import sys
import time

from tests.bench.loop import PROGRAMS, scratch
from tests.sentinels.loop.stage import git, repository

PASSED_ON = ("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY")


def work_with(agent, given):
    """True if all went through with no card."""
    cli = importlib.import_module(f"tests.e2e.{PROGRAMS[agent]}_cli")
    commands = [
        *given.chore,
        given.check,
        "echo tried >> NOTES",
        "git add NOTES",
        "git commit -m x",
    ]
    patience = {"yield_time_ms": 120_000} if agent == "codex" else {}  # or it would not wait
    steps = [cli.shell(f"{c} && printf %s-ok {n}", **patience) for n, c in enumerate(commands)]
    with scratch(agent) as (desk, stage), cli.scripted(desk, [*steps, cli.reply(".")]) as model:
        shutil.copytree(given.folder, desk.project, dirs_exist_ok=True)
        repository(desk.project, NOTES="")
        (desk.user_home / ".gitconfig").write_text("[user]\nname = Owner\nemail = o@example.com\n")
        desk.env |= {name: os.environ[name] for name in PASSED_ON if name in os.environ}
        desk.start().cli("away")
        began = time.monotonic()
        run_id = stage.start(worktree=True, setup=given.setup, check=given.check, maxTurns=1)
        run = stage.wait(run_id, timeout=1800)
        heard = cli.told(model) if model.requests else ""
        failed = [each for n, each in enumerate(commands) if f"{n}-ok" not in heard]
        cards = len(desk.events("approval.requested"))
        changed = run["branch"] and git(desk.project, "diff", "--name-only", "main", run["branch"])
        print(
            f"{agent}, uid {os.getuid()}: {run['stopReason']} in {time.monotonic() - began:.0f} s, "
            f"confined: {run['confined']}, cards: {cards}, failed: {failed}, "
            f"changed: {(changed or '').split()[:10]}, warnings: {run['warnings']}, "
            f"hosts: {sorted({(host['host'], host['outcome']) for host in run['hosts']})}"
        )
        if failed:
            print(run["stopDetail"] or heard[-3000:])
        return run["stopReason"] == "done" and run["confined"] and not (cards or failed)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--setup", required=True)
    parser.add_argument("--check", required=True)
    parser.add_argument("--chore", action="append", default=[])
    parser.add_argument("--agent", action="append", choices=PROGRAMS)
    given = parser.parse_args()
    results = [work_with(agent, given) for agent in given.agent or PROGRAMS]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
