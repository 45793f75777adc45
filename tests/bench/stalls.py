"""How long another conversation waits while the worst inputs are in flight.

The owner is away, Telegram is on, and the project has 100,000 files. One input after another is
sent again and again, and each card that it makes is denied. Meanwhile a process of its own makes a
harmless call every 10 ms, on a new connection.
"""

import itertools
import json
import multiprocessing
import select
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tests.bench.measure import exchange, options, percentile, scratch_desk, timed
from tests.fakes.telegram_api import FakeTelegram
from tests.harness import answer
from tests.hooks import Agent

SECONDS = 6  # for each input
PAYLOAD = 15 * 2**20
BODY = 240 * 1024
SECRETS = "$v = get(token=a1b2c3)\n"
GLOB_LOOP = "for p in a b c d e f g h i j k; do wc -l */*/*.{py,go,rs,js,ts,c,h,md}; done"


def plant_tree(project, files):
    for number in range(files):
        folder = project / f"p{number % 50}" / f"m{number // 50 % 40}"
        if number < 2000:
            folder.mkdir(parents=True)
        (folder / f"f{number}.{('py', 'go', 'md', 'txt')[number % 4]}").touch()


def filled(piece, size):
    return piece * (size // (len(json.dumps(piece)) - 2))


def claude(event, tool, more=None, **given):
    fields = {"hook_event_name": event, "tool_name": tool, "tool_input": given, **(more or {})}
    return "/hooks/claude-code", fields


def shell(command):
    return claude("PreToolUse", "Bash", command=command)


def inputs():
    """For each name, a route and what is sent there."""
    code, old = filled("total += price(item)\n", PAYLOAD), filled("a\nb\n", PAYLOAD // 2)
    edit = {"file_path": "a.py", "old_string": old, "new_string": old.replace("b", "c")}
    patch = "*** Begin Patch\n*** Add File: ../a\n" + filled("+line\n", PAYLOAD) + "*** End Patch"
    return {
        "a loop over globs": shell(GLOB_LOOP),
        "a search of the whole tree": shell("grep -r x ."),
        "a recursive glob": shell("cat **/*"),
        "a command of 32 KB": shell(filled("cat a | sort;", 32_000) + "rm -r b"),
        "a command of 15 KB of secrets": shell("rm -r b; " + filled("TOKEN=a1b2c3 ", 15_000)),
        "a command of 240 KB": shell(filled("rm -r b;", BODY)),
        "a command of 15 MB": shell(filled("ls;", PAYLOAD)),
        "a Write of 60 KB": claude(
            "PermissionRequest", "Write", file_path="a", content=old[:40_000]
        ),
        "a Write of 15 MB": claude("PermissionRequest", "Write", file_path="a", content=code),
        "a Write of 15 MB of secrets": claude(
            "PermissionRequest", "Write", file_path="a", content=filled(SECRETS, PAYLOAD)
        ),
        "a Write of 15 MB of control characters": claude(
            "PermissionRequest", "Write", file_path="a", content=filled("a\x01", PAYLOAD)
        ),
        "an Edit of 15 MB": claude("PermissionRequest", "Edit", **edit),
        "a plan of 240 KB": claude(
            "PermissionRequest", "ExitPlanMode", plan=filled("- *a **b\n", BODY)
        ),
        "an MCP call with 500,000 keys": claude(
            "PreToolUse", "mcp__a__b", **{f"key{n}": [n] for n in range(500_000)}
        ),
        "a result of 15 MB": claude("PostToolUse", "Bash", {"tool_response": code}, command="ls"),
        "a prompt of 15 MB": (
            "/hooks/claude-code",
            {"hook_event_name": "UserPromptSubmit", "prompt": filled(SECRETS, PAYLOAD)},
        ),
        "Codex's patch of 15 MB": (
            "/hooks/codex",
            claude("PreToolUse", "apply_patch", command=patch)[1],
        ),
        "Gemini CLI's edit of 15 MB": (
            "/hooks/gemini-cli",
            claude("BeforeTool", "replace", **edit)[1],
        ),
        "a script's loop over globs": ("/approvals", {"tool": "shell", "command": GLOB_LOOP}),
        "a script's question of 240 KB": (
            "/approvals",
            {"tool": "ask", "text": filled(SECRETS, BODY)},
        ),
        "a notice of 240 KB": ("/notices", {"text": filled(SECRETS, BODY)}),
    }


def keep_sending(desk, route, fields, sessions):
    """Gives how many were answered."""
    base = {"cwd": str(desk.project), "permission_mode": "bypassPermissions"}
    rest = json.dumps({**base, **fields}).encode()[1:]
    ends, answered = time.monotonic() + SECONDS, 0
    while time.monotonic() < ends:
        body = b'{"session_id": "large%d", ' % next(sessions) + rest
        link = desk.connect("POST", route, body, token="agent")
        while True:
            done = select.select([link.sock], [], [], 0.1)[0]
            for (card,) in desk.query("SELECT id FROM approvals WHERE status = 'pending'"):
                desk.http("POST", f"/approvals/{card}/decision", {"allow": False})
            if done:
                break
        status, reply = answer(link)
        assert status < 300, reply
        answered += 1
    return answered


def keep_printing(desk, script):
    """Runs a job again and again, and fetches its log. Gives how often."""
    desk.reconfigure(jobs={"loud": {"every": "1d", "run": script}})
    ends, runs = time.monotonic() + SECONDS, 0
    while time.monotonic() < ends:
        run = desk.post("/jobs/loud/run")["id"]
        desk.wait_event("run.ended", subject=run)
        log = desk.get(f"/job-runs/{run}/log")
        assert len(log["text"]) > 100_000, log
        runs += 1
    return runs


def all_at_once(works):
    with ThreadPoolExecutor(len(works)) as pool:
        return sum(pool.map(lambda work: work(), works))


def probe(port, request, pipe):
    waits = []
    while not pipe.poll(0.01):
        waits.append(timed(exchange, port, request))
    pipe.send(waits)


def waits_during(desk, work):
    body = json.dumps(Agent(desk, "other").payload("PreToolUse", "git status"))
    request = (
        f"POST /hooks/claude-code HTTP/1.0\r\nAuthorization: Bearer {desk.token('agent')}\r\n"
        f"Content-Length: {len(body)}\r\n\r\n{body}"
    ).encode()
    assert b'"allow"' in exchange(desk.port, request)
    ours, theirs = multiprocessing.Pipe()
    prober = multiprocessing.Process(target=probe, args=(desk.port, request, theirs), daemon=True)
    prober.start()
    result = work()
    ours.send("stop")
    return ours.recv(), result


def main():
    given, sessions = options(__doc__, only=str), itertools.count()
    with scratch_desk() as desk, FakeTelegram() as phone:
        plant_tree(desk.project, int(100_000 * given.scale))
        desk.use_telegram(phone).start().post("/desk/away")
        idle, _ = waits_during(desk, lambda: time.sleep(SECONDS))
        print(f"nothing in flight: p99 {percentile(idle, 0.99):.0f} ms")
        works = {
            name: partial(keep_sending, desk, *sent, sessions) for name, sent in inputs().items()
        }
        heavy = ("a recursive glob", "a Write of 15 MB", "a Write of 15 MB of secrets")
        together = [works[name] for name in heavy]
        works["a glob and two Writes of 15 MB at once"] = partial(all_at_once, together)
        script = "yes 'echo ab|passwd; token=abcd' | head -c 1000000"
        works["a job's log of secrets"] = partial(keep_printing, desk, script)
        for name, work in works.items():
            if (given.only or "") in name:
                waits, count = waits_during(desk, work)
                print(
                    f"{name}, {count} times: p99 {percentile(waits, 0.99):.0f} ms (target 100), "
                    f"slowest {max(waits):.0f} ms",
                    flush=True,
                )


if __name__ == "__main__":
    main()
