"""One night on compressed time: three real agents, a loop, jobs, a rate limit and a restart."""

import json
import time
from datetime import UTC, datetime, timedelta

import pytest

from tests.e2e import claude_cli, codex_cli, gemini_cli
from tests.harness import until
from tests.sentinels.loop.stage import git, repository

pytestmark = pytest.mark.needs("claude", "codex", "gemini", "bwrap", "git")

CLAUDE = [  # a loop that nightdesk drives
    claude_cli.shell("touch one"),
    claude_cli.reply("One."),
    {"status": 429, "quota": {"five_hour": {"percent": 100, "resets_in": 15}}},
    claude_cli.shell("touch two"),
    claude_cli.reply("Two."),
]
CODEX = [  # the owner's own, which comes to something risky
    codex_cli.shell("git status"),
    codex_cli.shell("rm README"),
    codex_cli.shell("rm orders.db"),  # ignored, so no checkpoint holds it
    codex_cli.reply("Left it."),
]
GEMINI = [  # the owner's own, in yolo mode, which tries what is refused
    gemini_cli.shell("git push --force"),
    gemini_cli.shell("touch notes"),
    gemini_cli.reply("Noted."),
]


def test_a_whole_night(desk, phone):
    repository(desk.project, **{"README": "shop\n", ".gitignore": "*.db\n"})
    (desk.project / "orders.db").write_text("orders")
    now = datetime.now(UTC)
    cwd = str(desk.project)
    desk.use_telegram(phone).configure(
        timezone="UTC",
        development=True,
        policy={"profile": "edit"},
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
    with (
        claude_cli.scripted(desk, CLAUDE, subscription=True) as claude,
        codex_cli.scripted(desk, CODEX) as codex,
        gemini_cli.scripted(desk, GEMINI) as gemini,
    ):
        desk.start().cli("attach", "gemini-cli")
        codex_cli.attach(desk)
        desk.cli("bedtime")
        goal = {"goal": "Make two files", "agent": "claude-code", "cwd": cwd, "worktree": True}
        with codex_cli.headless(desk, "Drop stale documentation") as cleaner:
            approval = desk.wait_pending(120)
            blocked_since = time.time()
            phone.wait_message("rm orders.db", timeout=60)
            with gemini_cli.headless(desk, prompt="Write the release notes") as writer:
                gemini_cli.finish(writer)
            # The loop starts last, so that the kill falls in its pause: the scripted model would
            # not repeat a reply that was lost with a turn.
            run = desk.post("/loop/runs", goal | {"check": "test -e one -a -e two"})["runId"]
            desk.wait_event("loop.paused", timeout=120)
            until(lambda: not desk.query("SELECT 1 FROM deliveries WHERE due = 0 AND rank = 0"))
            desk.kill()
            desk.start()
            ended = desk.wait_event("loop.ended", timeout=180)["detail"]

            # Morning. Nothing has made a sound, and nothing risky has run.
            assert [m.text for m in phone.messages() if not m.silent] == []
            assert approval["id"] in desk.cli("report").stdout
            desk.reconfigure(notices={"quiet_hours": None})
            card = phone.wait_for(lambda message: not message.silent, timeout=60)
            phone.tap("Deny", message_id=card.message_id)
            blocked = time.time() - blocked_since
            cleaner.communicate(timeout=120)
        served = claude.served_tokens + codex.served_tokens + gemini.served_tokens
        until(
            lambda: desk.get("/cost")["week"]["tokens"] == served, 60, "every token in the ledger"
        )

    assert [m.message_id for m in phone.messages() if not m.silent] == [card.message_id]
    assert "rm orders.db" in card.text and (desk.project / "orders.db").exists()
    assert (desk.project / "notes").exists() and len(desk.events("approval.requested")) == 1
    assert ended["stopReason"] == "done" and desk.get(f"/loop/runs/{run}")["status"] == "ended"
    assert git(desk.project, "diff", "--name-only", f"main..{ended['branch']}").split() == [
        "one",
        "two",
    ]

    report = json.loads(desk.cli("report", "--json").stdout)
    assert report["costUsd"] == pytest.approx(desk.get("/cost")["week"]["usd"], abs=0.01)
    assert 0 < report["costUsd"] < 20
    assert report["waitedSeconds"] == pytest.approx(blocked, abs=5)
    assert report["waiting"] == [] and report["jobsSucceeded"]["tidy"] > 0
    failed = json.dumps(report["failed"])
    text = "\n".join(report["summary"])
    assert "backup" in failed and "died and was started again" in failed
    assert ended["branch"] in text and len(report["summary"]) <= 17

    assert not (desk.project / "README").exists()
    desk.cli("undo", approval["conversation"])
    assert git(desk.project, "status", "--short") == "?? notes"  # Gemini CLI's work stays
