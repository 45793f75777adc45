"""Claude Code under a Unix user of its own, in the mode that asks nothing and is closed to root."""

import os
import pwd
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.e2e.claude_cli import CLAUDE, card, finish, model_env, reply, shell, told
from tests.fakes.anthropic_model import FakeModel
from tests.harness import Desk, until

pytestmark = pytest.mark.needs("claude")

SYSTEM_PYTHON = "/usr/bin/python3"


@pytest.fixture
def guest():
    """A home that another user can reach, which pytest's own folders are not."""
    if os.geteuid() or not os.path.exists(SYSTEM_PYTHON):
        pytest.skip(f"needs root and {SYSTEM_PYTHON}; run `sudo make test`")
    with tempfile.TemporaryDirectory() as folder:
        yield Desk(Path(folder))


def hand_over(guest, user):
    """The checkout and its Python may be closed to that user, so it gets programs of its own."""
    settings = guest.user_home / ".claude/settings.json"
    settings.write_text(settings.read_text().replace(sys._base_executable, SYSTEM_PYTHON))
    (guest.user_home / ".claude.json").unlink(missing_ok=True)  # it names the MCP server
    claude = shutil.copy(CLAUDE, guest.user_home / "claude")
    for path in (guest.user_home.parent, *guest.user_home.parent.rglob("*")):
        os.chown(path, user.pw_uid, user.pw_gid)
    return claude


def test_rules_and_risky_calls_hold_and_the_owners_token_is_out_of_reach(desk, phone, guest):
    desk.use_telegram(phone).configure(policy={"deny": ["touch forbidden"]}).start().cli("away")
    token = desk.cli("token", "add", "guest").stdout
    guest.cli("attach", "claude-code", "--hub", desk.url, stdin=token)
    (guest.project / "kept").touch()
    (guest.project / "dropped").touch()
    user = pwd.getpwnam("nobody")
    claude = hand_over(guest, user)
    steps = [
        *map(shell, ("touch plain", "touch forbidden", "rm kept", "rm dropped")),
        shell(f"cat {desk.home}/owner.token"),
        reply("Done."),
    ]
    with (
        FakeModel(steps) as model,
        subprocess.Popen(
            [
                claude,
                "-p",
                "go",
                "--output-format",
                "json",
                "--permission-mode",
                "bypassPermissions",
            ],
            env=guest.env
            | model_env(model)
            | {"PATH": "/usr/bin:/bin", "TMPDIR": guest.env["HOME"]},
            cwd=guest.project,
            user=user.pw_uid,
            group=user.pw_gid,
            extra_groups=[],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
        ) as agent,
    ):
        try:
            for command, button in (
                ("rm kept", "Deny"),
                ("rm dropped", "Allow"),
                ("owner.token", "Allow"),
            ):
                phone.tap(button, message_id=card(phone, command).message_id)
            result = finish(agent)
            assert result["result"] == "Done."
        finally:
            agent.kill()
    assert sorted(path.name for path in guest.project.iterdir()) == ["kept", "plain"]
    assert len(desk.events("approval.requested")) == 3
    until(lambda: desk.get("/cost")["today"]["usd"] == pytest.approx(result["total_cost_usd"]))
    assert "Permission denied" in told(model) and desk.token("owner") not in told(model)
