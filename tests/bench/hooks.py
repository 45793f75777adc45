"""What a call that needs no person costs an agent, over an HTTP hook and the command hook."""

import argparse
import http.client
import json
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

from daemon.agents.attach.merging import our_hooks
from tests.harness import Desk

CALLS = 100


def medians(rounds, *works):
    """In milliseconds. The works take turns, so that a busy moment weighs on all alike."""
    times = [[] for _ in works]
    for _ in range(rounds):
        for work, taken in zip(works, times, strict=True):
            began = time.perf_counter()
            work()
            taken.append(time.perf_counter() - began)
    return [statistics.median(taken) * 1000 for taken in times]


def measure(desk, rounds):
    desk.start().cli("attach", "claude-code")
    settings = json.loads((desk.user_home / ".claude" / "settings.json").read_text())
    command = our_hooks(settings)["PreToolUse"][0]["command"]
    link = http.client.HTTPConnection(desk.url.removeprefix("http://"))
    numbers = count()
    headers = {"Authorization": f"Bearer {desk.token('agent')}"}

    def payload():
        number = next(numbers)
        call = {
            "hook_event_name": "PreToolUse",
            "session_id": "bench",
            "transcript_path": str(desk.user_home / "bench.jsonl"),
            "cwd": str(desk.project),
            "permission_mode": "default",
            "tool_name": "Bash",
            "tool_input": {"command": f"git log --oneline | head -n {number}"},
            "tool_use_id": f"call-{number}",
        }
        return json.dumps(call).encode()

    def allowed(reply):
        assert json.loads(reply)["hookSpecificOutput"]["permissionDecision"] == "allow", reply

    def request(method, path, body=None):
        link.request(method, path, body, headers)
        return link.getresponse().read()

    def run(*argv):
        return subprocess.run(argv, input=payload(), capture_output=True, env=desk.env).stdout

    hook, floor = medians(
        10 * rounds,
        lambda: allowed(request("POST", "/hooks/claude-code", payload())),
        lambda: request("GET", "/healthz"),
    )
    print(f"HTTP hook: {hook:.2f} ms (target under 10 ms; GET /healthz takes {floor:.2f} ms)")
    hook, floor = medians(
        rounds,
        lambda: allowed(run("/bin/sh", "-c", command)),
        lambda: run(sys.executable, "-S", "-c", "pass"),  # no package of the environment slows it
    )
    print(
        f"command hook, with its shell: {hook:.1f} ms, {hook / floor:.2f} times "
        f"`python -S -c pass` (target at most 2; that takes {floor:.1f} ms)"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="times the usual number of calls")
    rounds = max(1, round(CALLS * parser.parse_args().scale))
    with tempfile.TemporaryDirectory() as folder:
        desk = Desk(Path(folder))
        try:
            measure(desk, rounds)
        finally:
            desk.stop()


if __name__ == "__main__":
    main()
