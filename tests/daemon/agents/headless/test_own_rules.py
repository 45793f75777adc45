"""What is read from each agent's settings, and what the policy makes of it."""

import json
from types import SimpleNamespace

import pytest

from bridges.agents.claude_code.own_rules import allowed_by_user
from bridges.agents.codex.own_rules import allowed_prefixes
from bridges.agents.gemini_cli.own_rules import allowed_in_policy
from daemon.base.calls import Call
from daemon.base.home import Home
from daemon.config.local import Local
from daemon.policy.model import Asker
from daemon.policy.service import Policy


def shell(command):
    return {"kind": "shell", "tool": "Bash", "command": command}


def edit(path):
    return {"kind": "write", "tool": "Edit", "paths": (path,)}


@pytest.mark.parametrize(
    ("rule", "call", "verdict"),
    [
        ("Bash(shelftool:*)", shell("shelftool list | wc -l"), "allow"),
        ("Bash(shelftool:*)", shell("shelftool list; othertool"), "ask"),
        ("Bash(shelftool:*)", shell("shelftool ~/.ssh/id_rsa"), "ask"),
        ("Bash(git commit:*)", shell("git commit -m Mend"), "allow"),
        ("Bash(git push origin main)", shell("git push origin main"), "ask"),
        ("Bash(sudo:*)", shell("sudo ls"), "deny"),
        ("Bash(nightdesk:*)", shell("nightdesk approve k3f9x2"), "ask"),
        ("Bash", shell("shelftool"), "ask"),
        ("Bash(*)", shell("shelftool"), "ask"),
        ("run_shell_command", shell("shelftool"), "ask"),
        ("*", shell("shelftool"), "ask"),
        ("Bash(((", shell("shelftool"), "ask"),
        ("Edit", edit("docs/a.md"), "ask"),
        ("Edit(./**)", edit("docs/a.md"), "ask"),
        ("Edit(docs/**)", edit("docs/a.md"), "allow"),
        ("mcp__shelf", {"kind": "other", "tool": "mcp__shelf__list"}, "allow"),
        ("Tool(mcp_shelf_*)", {"kind": "other", "tool": "mcp_shelf_list"}, "allow"),
        (
            "WebFetch(domain:shelf.example)",
            {"kind": "fetch", "tool": "WebFetch", "url": "https://shelf.example/a"},
            "allow",
        ),
    ],
)
def test_an_adopted_rule_allows_what_it_names_unless_that_is_risky(desk, rule, call, verdict):
    home = Home(desk.home)
    project = str(desk.project)
    policy = Policy(SimpleNamespace(core=Local(home).config().core), lambda *_: (), home, ())
    asker = Asker(project=project, profile="read", adopted=(rule,))
    found = policy.judge(Call(cwd=project, **call), asker)
    assert found.verdict == verdict


def test_one_slash_in_claude_codes_user_settings_is_their_folder(tmp_path):
    path = tmp_path / "settings.json"
    path.write_text(json.dumps({"permissions": {"allow": ["Edit(/notes/**)", "Read(//srv/**)"]}}))
    assert allowed_by_user(path) == [f"Edit(/{tmp_path}/notes/**)", "Read(//srv/**)"]


def test_codexs_rules_count_only_where_they_are_written_out(tmp_path):
    path = tmp_path / "default.rules"
    path.write_text("""
# Saved from a dialog.
prefix_rule(pattern=["shelftool", ["list", "show"]], justification="Harmless")
prefix_rule(pattern=["asked"], decision="prompt")
prefix_rule(pattern=["barred"], decision="forbidden")
prefix_rule(pattern=["computed"], decision=CHOICE)
prefix_rule(["positional"], "forbidden")
prefix_rule(pattern=["spread"], **{"decision": "forbidden"})
prefix_rule(pattern=["echo", "a,", "rm"])
prefix_rule(pattern=["ls", "*"])
prefix_rule(pattern=[])
def never_called():
    prefix_rule(pattern=["inner"])
""")
    assert list(allowed_prefixes(path)) == ["shelftool list *", "shelftool show *"]
    path.write_text("prefix_rule(")
    with pytest.raises(ValueError, match="never closed"):
        list(allowed_prefixes(path))


def test_gemini_clis_rules_count_only_where_no_condition_would_be_lost(tmp_path):
    path = tmp_path / "auto-saved.toml"
    path.write_text("""rule = [
{decision = "allow", toolName = "run_shell_command", commandPrefix = ["a b", "c"], priority = 950},
{decision = "allow", mcpName = "shelf", toolName = "list", modes = ["default", "yolo"]},
{decision = "allow", toolName = "web_fetch", argsPattern = "example"},
{decision = "allow", toolName = "run_shell_command", commandPrefix = "d", modes = ["yolo"]},
{decision = "deny", toolName = "run_shell_command", commandPrefix = "e"},
"nonsense",
]""")
    wanted = ["run_shell_command(a b)", "run_shell_command(c)", "Tool(mcp_shelf_list)"]
    assert list(allowed_in_policy(path)) == wanted
