import json
import subprocess

import pytest

from bridges.agents.claude_code.attach import ATTACHER
from bridges.agents.claude_code.entries import GUARDING, attached
from bridges.agents.claude_code.settings import Settings
from daemon.agents.attach.entries import HookTerms
from daemon.agents.attach.merging import our_hooks
from daemon.plugin import Attachment, ConfigError, Home, Local

EVENTS = (
    *("PreToolUse", "PermissionRequest", "PermissionDenied", "PostToolUse", "PostToolUseFailure"),
    *("SessionStart", "UserPromptSubmit", "Stop", "StopFailure", "SessionEnd"),
    *("SubagentStart", "SubagentStop", "Notification"),
)
GUARD = {"matcher": "Bash", "hooks": [{"type": "command", "command": "guard --café"}]}
THEIRS = {"model": "opus", "hooks": {"PreToolUse": [GUARD]}}


@pytest.fixture
def settings_file(desk, monkeypatch):
    folder = desk.user_home / "Claude's café"
    folder.mkdir()
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(folder))
    monkeypatch.chdir(desk.project)
    return folder / "settings.json"


def attach(desk, servers=None):
    attachment = Attachment(
        home=Home(desk.home), settings=Settings(), longest_hold=8 * 3600, servers=servers or {}
    )
    return ATTACHER.attach(attachment)


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_attaching_twice_and_detaching_keeps_what_is_the_users(
    desk, settings_file, encoding, newline
):
    settings_file.write_text(json.dumps(THEIRS, indent=1), encoding, newline=newline)
    original = settings_file.read_bytes()
    state = settings_file.with_name(".claude.json")
    state.write_text('{"mcpServers": {"tracker": {}}, "theme": "dark"}')
    for _ in range(2):
        said = attach(desk, {"nightdesk": ["nightdesk", "mcp"]})
        merged = json.loads(settings_file.read_text())
        counts = {event: len(hooks) for event, hooks in our_hooks(merged).items()}
        assert counts == dict.fromkeys(EVENTS, 1)
        assert (merged["model"], merged["hooks"]["PreToolUse"][0]) == ("opus", GUARD)
    assert "permission mode" not in str(said)
    assert "permission mode auto" in str(
        ATTACHER.own_caveats(Settings(), ATTACHER.hooks_file(Settings()))
    )
    assert json.loads(state.read_text())["mcpServers"]["nightdesk"]["args"] == ["mcp"]
    ATTACHER.detach(Home(desk.home), Settings())
    assert json.loads(settings_file.read_text()) == THEIRS
    assert json.loads(state.read_text()) == {"mcpServers": {"tracker": {}}, "theme": "dark"}
    assert settings_file.with_suffix(".json.before-nightdesk").read_bytes() == original


def test_broken_settings_are_named_and_left_alone(desk, settings_file):
    settings_file.write_text("{ nope")
    with pytest.raises(ConfigError, match="not valid JSON"):
        attach(desk)
    assert settings_file.read_text() == "{ nope"


def test_detaching_removes_the_hooks_even_if_the_state_file_is_broken(desk, settings_file):
    attach(desk)
    settings_file.with_name(".claude.json").write_text("{ nope")
    with pytest.raises(ConfigError, match="not valid JSON"):
        ATTACHER.detach(Home(desk.home), Settings())
    assert json.loads(settings_file.read_text()) == {}


def test_doctor_finds_short_time_outs_and_an_agent_that_the_daemon_cannot(
    desk, settings_file, monkeypatch
):
    def failures():
        return " ".join(
            check.detail for check in ATTACHER.checks(Local(Home(desk.home))) if check.fix
        )

    program = desk.user_home / "bin" / "claude-in-my-shell"
    program.parent.mkdir()
    program.touch(0o755)
    monkeypatch.setenv("PATH", str(program.parent))
    attach(desk)
    hooks = our_hooks(json.loads(settings_file.read_text()))
    assert all(8 * 3600 < hooks[event][0]["timeout"] < 9 * 3600 for event in GUARDING)
    assert "do not reach the daemon" in failures()
    desk.start()
    assert failures() == ""
    desk.reconfigure(
        approvals={"timeout": "12h"}, agents={"claude-code": {"command": program.name}}
    )
    assert "an approval may wait 12" in failures()
    assert "not on the daemon's PATH" in failures()


@pytest.mark.parametrize(
    "script", [None, "import nothing_here", "raise SystemExit(2)", "print({})"]
)
def test_no_fault_of_the_hook_client_blocks_or_wakes(desk, script):
    if script:
        (desk.home / "hook.py").write_text(script)
    entries = attached(HookTerms(home=Home(desk.home), longest_hold=60))
    for command in {entry["command"] for entry in entries.values()}:
        done = subprocess.run(command, shell=True, input=b"{}", capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")
        assert done.stdout.strip() in (b"", b"{}")
