"""What `attach` says, and that hooks from an earlier version are noticed."""

import json
import re

import pytest

from daemon.agents.attach.merging import our_hooks
from tests.e2e import claude_cli, codex_cli, gemini_cli, opencode_cli

AGENTS = [
    pytest.param(
        "claude-code", claude_cli, ".claude/settings.json", marks=pytest.mark.needs("claude")
    ),
    pytest.param("codex", codex_cli, ".codex/hooks.json", marks=pytest.mark.needs("codex")),
    pytest.param(
        "gemini-cli", gemini_cli, ".gemini/settings.json", marks=pytest.mark.needs("gemini")
    ),
    pytest.param(
        "opencode",
        opencode_cli,
        ".config/opencode/plugins/nightdesk.js",
        marks=pytest.mark.needs("opencode"),
    ),
]


def as_in_0_1_0(path):
    """Its hooks let a call run whenever the client failed."""
    if path.suffix == ".js":  # it had no plug-in, so any other code will do
        path.write_text(path.read_text() + "// earlier\n")
        return
    settings = json.loads(path.read_text())
    for hooks in our_hooks(settings).values():
        if found := re.match(r"trap : TERM HUP; (.*? 2>/dev/null) ", hooks[0]["command"]):
            hooks[0]["command"] = f"{found[1]} || true # nightdesk"
    path.write_text(json.dumps(settings))


def outdated(desk):
    """The fixes that `doctor` gives for that."""
    checks = json.loads(desk.cli("doctor", "--json", status=None).stdout)["checks"]
    return [c["fix"] for c in checks if "out of date" in c["detail"] and not c["optional"]]


@pytest.mark.parametrize(("agent", "cli", "file"), AGENTS)
def test_hooks_of_an_earlier_version_are_named_until_attached_again(desk, agent, cli, file):
    desk.user_home.joinpath("it's (mine)").symlink_to(desk.home)
    desk.env["NIGHTDESK_HOME"] = str(desk.user_home / "it's (mine)")
    others = {"claude-code", "codex", "gemini-cli", "opencode"} - {agent}
    with cli.scripted(desk, []):
        desk.configure(flags=dict.fromkeys(others, "off")).start()
        said = desk.cli("attach", agent).stdout
        assert "nightdesk doctor" in said and len(said.splitlines()) <= 5
        noted = desk.cli("doctor", status=None).stdout
        for fact in ("up to a minute, and is then refused", "(15 s)", "unknown programs"):
            assert fact in noted and fact not in said
        assert "works as without nightdesk" in noted

        # Neither another path to the same home nor a shorter wait makes them out of date.
        del desk.env["NIGHTDESK_HOME"]
        desk.reconfigure(approvals={"timeout": "1h"})
        assert not outdated(desk)

        as_in_0_1_0(desk.user_home / file)
        (fix,) = outdated(desk)
        assert f"nightdesk attach {agent}" in fix and "--strict" not in fix
        bedtime = desk.cli("bedtime", "--check", status=1).stdout
        assert re.search(f"✗ {agent}: .*out of date.*nightdesk attach {agent}", bedtime)

        desk.cli("attach", agent, "--strict")
        noted = desk.cli("doctor", status=None).stdout
        assert "refused there too" in noted and "out of date" not in noted
        (desk.home / "hook.py").write_text("# an earlier client\n")
        (fix,) = outdated(desk)
        assert f"nightdesk attach {agent} --strict" in fix
