"""One night on compressed time, in which nobody waits for the owner.

Three real agents each do a task in a worktree, with the kinds of command that fill real sessions.
There are also jobs, a rate limit, a crash of the daemon, and a push that is left for the morning.
"""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.e2e import claude_cli, codex_cli, gemini_cli
from tests.harness import until
from tests.sentinels.loop.stage import git, repository

pytestmark = pytest.mark.needs("claude", "codex", "gemini", "bwrap", "git", "curl")

SHOP = {
    "README": "shop\n",
    "OLD": "stale\n",
    ".gitignore": "__pycache__/\nbuild/\n.venv/\n",
    "prices.py": "def total(prices):\n    return sum(prices) + 1\n",
    "test_prices.py": (
        "import unittest\nimport prices\n\n\nclass Total(unittest.TestCase):\n"
        "    def test_total(self):\n        self.assertEqual(prices.total([1, 2]), 3)\n"
    ),
}
TIDY = [
    "git log --oneline -3 && ls -la | head -5 && grep -rn stale . --exclude-dir=.git | wc -l",
    "mkdir -p build/a && touch build/a/b && rm -rf build OLD",
    "git stash -q && test -e OLD && git stash pop -q && git diff --stat | tail -1",
    "python3 -m venv --without-pip .venv && .venv/bin/python -c 'import prices'",
]
SERVE = [
    "cat > /tmp/list.py <<'EOF'\nimport json\nprint(json.dumps({'tea': 3}))\nEOF\n"
    "python3 /tmp/list.py > list.json && rm /tmp/list.py",
    "python3 -m http.server 8123 --bind 127.0.0.1 > /tmp/server.log 2>&1 &\n"
    "curl -fsS --retry 60 --retry-delay 1 --retry-connrefused http://127.0.0.1:8123/list.json"
    " | python3 -c 'import json, sys; assert json.load(sys.stdin)' && kill $!",
    'for name in $(git ls-files); do wc -l "$name"; done | sort -n | cut -d" " -f2',
    "git commit -q --allow-empty -m Try && git reset -q --hard HEAD~1",
]
FIX = [
    "python3 -m unittest 2>&1 | tail -3 | grep FAILED",
    "sed -i 's/ + 1//' prices.py && python3 -B -m unittest 2>&1 | tail -1 | grep OK",
    "git add prices.py && git commit -q -m \"$(cat <<'EOF'\nMend the total\nEOF\n)\"",
]
PUSH = "git push origin HEAD:refs/heads/mended"


def chores(cli, commands, **options):
    """Each leaves a line in a file if it succeeds, which the run's check counts."""
    return [cli.shell(f"{command} && echo done >> chores", **options) for command in commands]


GEMINI = [*chores(gemini_cli, TIDY), gemini_cli.reply("Tidied.")]
CODEX = [*chores(codex_cli, SERVE, yield_time_ms=120_000), codex_cli.reply("Served.")]
CLAUDE = [
    *chores(claude_cli, FIX),
    claude_cli.shell(PUSH),
    claude_cli.reply("Mended."),
    {"status": 429, "quota": {"five_hour": {"percent": 100, "resets_in": 15}}},
    *chores(claude_cli, ["git status --short && echo 'Totals are right.' >> README"]),
    claude_cli.reply("Noted."),
]


def test_a_whole_night(desk, phone):
    repository(desk.project, **SHOP)
    remote = desk.project.parent / "remote.git"
    git(desk.project, "init", "-q", "--bare", remote)
    git(desk.project, "remote", "add", "origin", remote)
    git(desk.project, "config", "user.name", "Owner")
    git(desk.project, "config", "user.email", "owner@example.invalid")
    now = datetime.now(UTC)
    cwd = str(desk.project)
    desk.use_telegram(phone).configure(
        timezone="UTC",
        development=True,
        budget={"daily_usd": 20},
        loop={"min_turn_interval": 0, "retry_after": 0.1, "keep_awake": False},
        notices={
            "quiet_hours": f"{now - timedelta(hours=1):%H:%M}-{now + timedelta(hours=1):%H:%M}"
        },
        night={"report_at": f"{now + timedelta(hours=12):%H:%M}"},
        jobs={
            "tidy": {"every": "5s", "run": "true"},
            "backup": {"at": now, "cwd": cwd, "run": "echo no disk; false"},
        },
    )

    def start(agent, goal):
        body = {"goal": goal, "agent": agent, "cwd": cwd, "worktree": True}
        check = 'test "$(wc -l < chores)" = 4'
        return desk.post("/loop/runs", body | {"check": check})["runId"]

    def ended(run_id):
        path = f"/loop/runs/{run_id}"
        until(lambda: desk.get(path)["status"] == "ended", 300, "the end of a run")
        return desk.get(path)

    with (
        claude_cli.scripted(desk, CLAUDE, subscription=True) as claude,
        codex_cli.scripted(desk, CODEX) as codex,
        gemini_cli.scripted(desk, GEMINI) as gemini,
    ):
        desk.start().cli("bedtime")
        runs = [ended(start("gemini-cli", "Drop stale files")), ended(start("codex", "Serve it"))]
        # The kill falls in the pause: the scripted model would not repeat a reply that was lost.
        mending = start("claude-code", "Mend the total")
        desk.wait_event("loop.paused", timeout=300)
        until(lambda: not desk.query("SELECT 1 FROM deliveries WHERE due = 0 AND rank = 0"), 60)
        desk.kill()
        desk.start()
        runs.append(ended(mending))
        served = claude.served_tokens + codex.served_tokens + gemini.served_tokens
        until(
            lambda: desk.get("/cost")["week"]["tokens"] == served, 60, "every token in the ledger"
        )

    # Morning. All the work is on its branches, and nothing has waited or made a sound.
    outcomes = [(run["stopReason"], run["profile"], run["denied"]) for run in runs]
    assert outcomes == [("done", "confined", [])] * 3
    changed = [git(desk.project, "diff", "--name-only", "main", run["branch"]) for run in runs]
    assert changed == ["OLD\nchores", "chores\nlist.json", "README\nchores\nprices.py"]
    assert git(desk.project, "status", "--short") == git(desk.project, "stash", "list") == ""
    calls = [event["detail"] for event in desk.events("call.started")]
    asked = [(call["summary"], call["way"]) for call in calls if call["verdict"] != "allow"]
    assert len(calls) == 13 and asked == [(PUSH, "put-off")]
    assert [message.text for message in phone.messages() if not message.silent] == []

    report = json.loads(desk.cli("report", "--json").stdout)
    assert report["waitedSeconds"] == 0
    assert report["costUsd"] == pytest.approx(desk.get("/cost")["week"]["usd"], abs=0.01)
    assert 0 < report["costUsd"] < 20 and report["jobsSucceeded"]["tidy"] > 0
    failed = json.dumps(report["failed"])
    assert "backup" in failed and "died and was started again" in failed
    assert all(run["branch"] in "\n".join(report["summary"]) for run in runs)

    # The one card has outlasted its run and the crash. A tap pushes the commit that it was for.
    push = desk.wait_pending()
    assert push["putOff"] and len(desk.events("approval.requested")) == 1
    assert push["id"] in desk.cli("report").stdout and git(remote, "branch") == ""
    card = phone.wait_for(lambda m: PUSH in m.text and m.buttons, timeout=60)
    phone.tap("Allow", message_id=card.message_id)
    until(lambda: git(remote, "branch"), 120, "the push")
    assert git(remote, "log", "-1", "--format=%s", "mended") == "Mend the total"
