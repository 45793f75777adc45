"""The allow rules in each real agent's user settings reach its runs, and a repository's do not."""

import json

import pytest

from tests.e2e import claude_cli, codex_cli, gemini_cli, opencode_cli
from tests.e2e.test_slash_commands import write
from tests.sentinels.loop.stage import Stage, repository


def allow_in_claude(folder, *prefixes):
    rules = [f"Bash({prefix}:*)" for prefix in prefixes]
    claude_cli.write_settings(folder, permissions={"allow": rules})


def allow_in_codex(folder, *prefixes):
    rules = (f'prefix_rule(pattern={json.dumps(p.split())}, decision="allow")\n' for p in prefixes)
    write(folder / ".codex/rules/default.rules", "".join(rules))


def allow_in_gemini(folder, *prefixes):
    allowed = {"tools": {"allowed": [f"run_shell_command({prefix})" for prefix in prefixes]}}
    write(folder / ".gemini/settings.json", json.dumps(gemini_cli.OFFLINE | allowed))


def allow_in_opencode(folder, *prefixes):
    rules = {"permission": {"bash": {f"{prefix} *": "allow" for prefix in prefixes}}}
    place = ".opencode" if (folder / ".git").exists() else ".config/opencode"
    write(folder / place / "opencode.jsonc", json.dumps(rules))


def with_programs(desk, agent, *names):
    """Programs that the policy does not know. Each leaves a file with its name and its argument."""
    folder = desk.user_home / "bin"
    for name in names:
        write(folder / name, f'#!/bin/sh\ntouch "{name}-$1"\n')
        (folder / name).chmod(0o755)
    desk.env["PATH"] = f"{folder}:{desk.env['PATH']}"
    write(desk.user_home / ".profile", f"PATH={folder}:$PATH\n")  # Codex starts a login shell
    repository(desk.project)
    stage = Stage(desk, agent)
    desk.configure(loop={"ask_timeout": 1})
    return stage


def asked(desk):
    return [event["detail"]["summary"] for event in desk.events("approval.requested")]


@pytest.mark.parametrize(
    ("agent", "cli", "allow"),
    [
        pytest.param("claude-code", claude_cli, allow_in_claude, marks=pytest.mark.needs("claude")),
        pytest.param("codex", codex_cli, allow_in_codex, marks=pytest.mark.needs("codex")),
        pytest.param("gemini-cli", gemini_cli, allow_in_gemini, marks=pytest.mark.needs("gemini")),
        pytest.param(
            "opencode", opencode_cli, allow_in_opencode, marks=pytest.mark.needs("opencode")
        ),
    ],
)
def test_only_the_users_rules_count_and_never_against_nightdesks(desk, agent, cli, allow):
    stage = with_programs(desk, agent, "shelftool", "repotool")
    desk.configure(policy={"deny": ["shelftool burn"]})
    allow(desk.user_home, "shelftool", "rm", "git push")
    allow(desk.project, "repotool")
    (desk.project / ".gitignore").write_text("orders.db\n")
    (desk.project / "orders.db").write_text("No checkpoint holds this.")
    held = ["repotool list", "rm -rf orders.db"]
    commands = ["shelftool list", "shelftool burn", "git push --force", *held]
    with cli.scripted(desk, [*map(cli.shell, commands), cli.reply("Done.")]):
        desk.start()
        run = stage.work(maxTurns=1)
    assert asked(desk) == held and len(run["denied"]) == 4
    left = {path.name for path in desk.project.glob("[!.]*")}
    assert left == {"README", "orders.db", "shelftool-list"}


@pytest.mark.needs("claude")
def test_claude_codes_own_ask_and_deny_rules_outrank_its_allow_rule(desk):
    stage = with_programs(desk, "claude-code", "shelftool")
    rules = {
        "allow": ["Bash(shelftool *)"],
        "ask": ["Bash(shelftool lend)"],
        "deny": ["Bash(shelftool burn)"],
    }
    claude_cli.write_settings(desk.user_home, permissions=rules)
    steps = [claude_cli.shell(f"shelftool {verb}") for verb in ("list", "lend", "burn")]
    with claude_cli.scripted(desk, steps):
        desk.start()
        stage.work(maxTurns=1)
    assert asked(desk) == ["shelftool lend"]
    assert [path.name for path in desk.project.glob("shelftool-*")] == ["shelftool-list"]


CODEX_RULES = """
prefix_rule(pattern=["shelftool"])
prefix_rule(pattern=["shelftool", "lend"], decision="prompt")
prefix_rule(pattern=["shelftool", "burn"], decision="forbidden")
"""
GEMINI_RULES = "".join(
    f'[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "{prefix}"\n'
    f'decision = "{decision}"\npriority = {priority}\n'
    for prefix, decision, priority in (
        ("shelftool", "allow", 100),
        ("shelftool lend", "ask_user", 200),
        ("shelftool burn", "deny", 200),
    )
)


@pytest.mark.parametrize(
    ("agent", "cli", "file", "rules"),
    [
        pytest.param(
            *("codex", codex_cli, ".codex/rules/default.rules", CODEX_RULES),
            marks=pytest.mark.needs("codex"),
            id="codex",
        ),
        pytest.param(
            *("gemini-cli", gemini_cli, ".gemini/policies/mine.toml", GEMINI_RULES),
            marks=pytest.mark.needs("gemini"),
            id="gemini",
        ),
    ],
)
def test_the_other_agents_stricter_rules_hold_too(desk, agent, cli, file, rules):
    stage = with_programs(desk, agent, "shelftool")
    write(desk.user_home / file, rules)
    steps = [cli.shell(f"shelftool {verb}") for verb in ("lend", "burn", "list")]
    with cli.scripted(desk, [*steps, cli.reply("Done.")]):
        desk.start()
        stage.work(maxTurns=1)
    assert [path.name for path in desk.project.glob("shelftool-*")] == ["shelftool-list"]


@pytest.mark.needs("claude")
def test_user_settings_that_lie_in_the_runs_project_allow_nothing(desk):
    stage = with_programs(desk, "claude-code", "shelftool")
    allow_in_claude(desk.project, "shelftool")
    (desk.user_home / ".claude").mkdir()
    (desk.user_home / ".claude/settings.json").symlink_to(desk.project / ".claude/settings.json")
    with claude_cli.scripted(desk, [claude_cli.shell("shelftool list")]):
        desk.start()
        stage.work(maxTurns=1)
    assert asked(desk) == ["shelftool list"]
