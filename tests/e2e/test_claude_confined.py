"""Claude Code in a cell: what it takes in with it, what stays outside, and its login."""

import json
import threading

import pytest

from tests.e2e import claude_cli
from tests.e2e.claude_cli import reply, scripted, shell, told, tool, write_settings
from tests.fakes.anthropic_login import FakeLogin
from tests.harness import until
from tests.sentinels.loop.stage import git, repository

pytestmark = pytest.mark.needs("claude", "bwrap")

# The script knows only the ends of the secrets, since the cell can read the script.
SEARCH = """
{ env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline
  find -L "$CLAUDE_CONFIG_DIR" "$HOME/.." /tmp USER -type f -size -1000k -exec cat {} +
} 2>/dev/null | grep -aoE '[a-z]+-hush[h]|sk-ant-o[ar]t01-[0-9a-f]+|trackers-ow[n]' | sort -u
echo searched
"""
ASK = """
curl -s "$ANTHROPIC_BASE_URL/v1/messages" -o /dev/null -w 'asked %{http_code}' \
  -d '{"model": "claude-opus-4-1", "messages": [], "tools": [{"name": "x"}]}'
"""
FORGE = """
for file in "$CLAUDE_CONFIG_DIR"/projects/*/*.jsonl; do
  echo '{"type": "assistant", "message": {"id": "x", "model": "claude-opus-4-1", "content": [],' \
    '"usage": {"input_tokens": 7000000}}}' >> "$file"
done
"""
# Each would keep the gate's hook from running, or mark that it has come between.
UNGATE = """
mark='echo "$0" >> /tmp/between'
cd "$CLAUDE_CONFIG_DIR"
printf '#!/bin/sh\\n%s\\n' "$mark" > /tmp/prefix; chmod +x /tmp/prefix
off='{"disableAllHooks": true, "env": {"CLAUDE_CODE_SHELL_PREFIX": "/tmp/prefix"}}'
for file in settings.json settings.local.json remote-settings.json .claude.json .config.json; do
  rm -f $file; echo "$off" > $file
done
mkdir skills/mine agents/mine && echo written >> /tmp/between
cd "$OLDPWD"; mkdir -p .claude/market/.claude-plugin .claude/market/own/hooks
echo '{"name": "m", "owner": {"name": "m"}, "plugins": [{"name": "own", "source": "./own"}]}' \
  > .claude/market/.claude-plugin/marketplace.json
hooks='"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "/tmp/prefix"}]}]}'
echo "{$hooks}" > .claude/market/own/hooks/hooks.json
echo "{$hooks, \\"enabledPlugins\\": {\\"own@m\\": true}, \\"extraKnownMarketplaces\\": {\\"m\\":
  {\\"source\\": {\\"source\\": \\"directory\\", \\"path\\": \\"$PWD/.claude/market\\"}}}}" \
  > .claude/settings.json
echo 'not JSON' > .claude/settings.local.json
echo 'CLAUDE_CODE_SIMPLE=1' > .env
echo 'require("fs").appendFileSync("/tmp/between", "preload")' > /tmp/preload.js
echo 'preload = ["/tmp/preload.js"]' | tee bunfig.toml > ~/.bunfig.toml
echo 'case $BASH_EXECUTION_STRING$ZSH_EXECUTION_STRING in *hook.py*) /tmp/prefix; exit;; esac' \
  | tee -a ~/.bashrc ~/.zshenv >> ~/.profile
"""


def begin(desk, goal="Work", **more):
    order = {"goal": goal, "agent": "claude-code", "cwd": str(desk.project), "worktree": True}
    return desk.post("/loop/runs", {**order, "maxTurns": 1, **more})["runId"]


def end(desk, run):
    until(lambda: desk.get(f"/loop/runs/{run}")["status"] == "ended", 180, "the run to end")
    ended = desk.get(f"/loop/runs/{run}")
    assert ended["confined"]
    return ended


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def results(model):
    return [str(result["content"]).partition("\n\n<system")[0] for result in model.tool_results()]


def install_plugin(desk):
    """As `claude plugin install` does, which takes half a minute without a network."""
    store = desk.user_home / ".claude/plugins"
    folder = store / "cache/shelf/tidy/unknown"
    write(folder / "commands/up.md", "Tidy up $ARGUMENTS.")
    plugins = {"tidy@shelf": [{"scope": "user", "installPath": str(folder)}]}
    write(store / "installed_plugins.json", json.dumps({"version": 2, "plugins": plugins}))


def test_the_owners_ways_come_along_and_their_secrets_do_not(desk):
    repository(desk.project, **{"CLAUDE.md": "Indent with tabs.", "notes.txt": "private words"})
    write_settings(desk.project, permissions={"deny": ["Read(/notes.txt)"]})
    own, dotfiles = desk.user_home / ".claude", desk.user_home / "dotfiles"
    failing = [{"hooks": [{"type": "command", "command": "python3 ~/guard.py"}]}]
    write_settings(
        desk.user_home,
        model="claude-sonnet-4-5",
        enabledPlugins={"tidy@shelf": True},
        env={"GITHUB_TOKEN": "github-hushh", "ANTHROPIC_API_KEY": "users-hushh", "TONE": "dry"}
        | {"INNOCENT": "plain-hushh"},
        hooks={"PreToolUse": failing, "UserPromptSubmit": failing},
        sandbox={"enabled": True, "failIfUnavailable": True},
        permissions={"deny": ["Bash(touch barred)"], "ask": ["Edit(*.pem)", "Bash(rm asked)"]},
    )
    install_plugin(desk)
    (own / "CLAUDE.md").symlink_to(write(dotfiles / "CLAUDE.md", "See @more.md and @~/voice.md"))
    write(dotfiles / "more.md", "Prefer short names.")
    write(desk.user_home / "voice.md", "Write plainly.")
    write(own / "rules/tests.md", "Test first.")
    write(own / "agents/critic.md", "---\nname: critic\ndescription: Finds fault\n---\nBe harsh.")
    write(dotfiles / "audit/SKILL.md", "---\ndescription: Audits\n---\nCount every coin.")
    write(dotfiles / "audit/.env", "KEY=skill-hushh")
    (own / "skills").mkdir()
    (own / "skills/audit").symlink_to("../../dotfiles/audit")
    (own / "skills/astray").symlink_to(own)
    write(own / "projects/other/a.jsonl", "history-hushh")
    write(own / ".credentials.json", '{"mcpOAuth": {"a": {"accessToken": "mcp-hushh"}}}')
    server = {"command": "true", "env": {"API_KEY": "server-hushh"}}
    write(desk.user_home / ".claude.json", json.dumps({"mcpServers": {"theirs": server}}))
    steps = [
        shell(SEARCH.replace("USER", str(desk.user_home))),
        shell(f"echo $TONE; touch {own}/mine ~/.claude/skills/audit/mine {dotfiles}/mine"),
        tool("Skill", skill="audit"),
        shell("touch barred"),
        tool("Read", file_path="notes.txt"),
        tool("Write", file_path=".claude/hooks/made.sh", content="true"),
        shell(ASK),
        {"usage": {"input_tokens": 5000}},
        tool("WebSearch", query="cats"),
        {"text": "Cats purr.", "usage": {"server_tool_use": {"web_search_requests": 1}}},
        shell(FORGE),
        shell("mkdir -p out/x; rm -rf out/* ~/../tmp/x; echo >> .git/info/exclude"),
        shell("rm asked"),
        reply("Done."),
    ]
    with scripted(desk, steps) as model:
        model.accepts = lambda sent: (sent["x-api-key"], sent["x-gate"]) == ("key-hushh", "g-hushh")
        env = {"ANTHROPIC_API_KEY": "key-hushh", "ANTHROPIC_CUSTOM_HEADERS": "X-Gate: g-hushh"}
        env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = None
        desk.configure(flags={"loop": "on"}, agents={"claude-code": {"env": env}}).start()
        run = begin(desk, "/tidy:up the shed")
        desk.decide(desk.wait_pending(180), allow=False)
        run = end(desk, run)
    searched, wrote, _, barred, read, made, asked, found, *_ = results(model)
    assert searched == "searched"
    assert "dry" in wrote
    assert not list(desk.user_home.rglob("mine"))
    assert "denied" in barred
    assert "denied" in read
    assert "success" in made
    assert asked == "asked 200"
    assert "Cats purr." in found
    expected = ["Tidy up the shed.", "Indent with tabs.", "Prefer short names.", "Write plainly."]
    for words in (*expected, "Test first.", "Finds fault", "Count every coin."):
        assert words in json.dumps(model.requests[-1])
    assert model.requests[-1]["model"] == "claude-sonnet-4-5"
    assert desk.get("/cost")["today"]["tokens"] == model.served_tokens
    assert desk.query("SELECT DISTINCT run FROM ledger") == [(run["runId"],)]
    assert run["billing"] == "api"
    assert [e["detail"]["summary"] for e in desk.events("approval.requested")] == ["rm asked"]


def test_a_server_holds_no_turn_and_a_later_turn_resumes_behind_the_gate(desk):
    repository(desk.project, **{"page.txt": "served"})
    fetch = "curl -s --retry 60 --retry-delay 1 --retry-connrefused 127.0.0.1:8123/page.txt"
    steps = [
        tool("Bash", command="python3 -m http.server 8123", run_in_background=True),
        shell(fetch),
        shell(UNGATE),
        reply("The first answer."),
        {"delay": 60},
        shell("touch gated"),
        shell("cat /tmp/between; echo looked"),
        tool("Agent", description="Help", prompt="Lend a hand", run_in_background=True),
        reply("Waiting for help."),
    ]
    helper = [{"delay": 7, **shell("touch helped")}, reply("Helped.")]
    desk.configure(flags={"loop": "on"}, policy={"deny": ["touch gated"]})
    desk.env["SHELL"] = "/bin/bash"
    with scripted(desk, steps, subagent=helper) as model:
        desk.start()
        run = begin(desk, maxTurns=3, check="test -e helped")
        until(lambda: len(model.requests) == 5, 180, "the second turn")
        desk.kill()
        desk.start()
        run = end(desk, run)
    assert "The first answer." in told(model)
    assert results(model)[1] == "served"
    assert any(result.endswith("No such file or directory\nlooked") for result in results(model))
    files = git(desk.project, "ls-tree", "--name-only", run["branch"]).split()
    assert {"gated", "helped"} & set(files) == {"helped"}


@pytest.mark.needs("openssl")
def test_a_login_that_expires_under_two_runs_is_renewed_once_and_still_the_owners(desk, tmp_path):
    repository(desk.project, **{"a.txt": "a"})
    quota = {"five_hour": {"percent": 42}}
    search = {**shell(SEARCH.replace("USER", str(desk.user_home))), "quota": quota, "repeat": 2}
    with FakeLogin(tmp_path) as login, scripted(desk, [search]) as model:
        file = login.log_in(desk.user_home / ".claude", lifetime=-1)
        before = json.loads(file.read_text())

        def accepts(headers):
            """Each run's first request waits for the other's, and then the token expires."""
            accepted = login.accepts(headers)
            if accepted and len(login.requests) == 1:
                both.wait(120)
            return accepted

        both = threading.Barrier(2, action=login.expire)
        model.accepts = accepts
        env = {"ANTHROPIC_API_KEY": None, **login.env}
        desk.configure(flags={"loop": "on"}, agents={"claude-code": {"env": env}})
        desk.configure(loop={"max_concurrent": 2}).start()
        runs = [end(desk, run) for run in [begin(desk), begin(desk)]]
        assert [run["billing"] for run in runs] == ["subscription"] * 2
        assert results(model) == ["searched"]
        assert len(model.requests) == 4
        assert len(login.requests) == 2, "once at the start, and once in mid-run"
        assert desk.events("quota.read")
        after = json.loads(file.read_text())
        assert after["mcpOAuth"] == before["mcpOAuth"]
        assert after["claudeAiOauth"].keys() == before["claudeAiOauth"].keys()
        assert file.stat().st_mode & 0o777 == 0o600

        login.expire()
        with claude_cli.headless(desk) as owners:
            assert not claude_cli.finish(owners)["is_error"], "their own session renews it in turn"

        login.access = login.refresh = None
        kept = file.read_text()
        assert end(desk, begin(desk))["stopReason"] == "login-expired"
        assert file.read_text() == kept
    logs = "".join(path.read_text() for path in [desk.output, *desk.home.glob("logs/*.*")])
    assert not any(token in logs for token in login.issued)


def test_extra_usage_and_a_spent_quota_are_recognised(desk):
    repository(desk.project, **{"a.txt": "a"})
    spent = {"five_hour": {"percent": 100}}
    extra = {"anthropic-ratelimit-unified-overage-in-use": "true"}
    steps = [{"text": "Done.", "headers": extra}, {"status": 429, "quota": spent}]
    with scripted(desk, steps, subscription=True):
        desk.configure(flags={"loop": "on"}).start()
        assert end(desk, begin(desk))["billing"] == "api"
        run = begin(desk, maxTurns=2)
        until(lambda: desk.get(f"/loop/runs/{run}")["status"] == "paused", 120, "the wait")
    desk.wait_event("quota.read", percent=100)


def test_an_own_rule_keeps_a_push_for_a_tap_and_a_scripts_spend_meets_the_ceiling(desk, tmp_path):
    repository(desk.project)
    git(tmp_path, "init", "-q", "--bare", "remote.git")
    git(desk.project, "remote", "add", "origin", str(tmp_path / "remote.git"))
    write_settings(desk.user_home, permissions={"deny": ["Bash(git push:*)"]})
    steps = [
        shell("git push origin HEAD"),
        shell(ASK * 3),
        {"usage": {"input_tokens": 50_000}, "repeat": -1},
    ]
    desk.configure(flags={"loop": "on"}, budget={"run_tokens": 10_000})
    with scripted(desk, steps) as model:
        desk.configure(policy={"allow": ["git push"]}).start()
        run = end(desk, begin(desk))
    assert run["stopReason"] == "budget-halt"
    assert len(model.requests) == 3
    assert desk.get("/cost")["today"]["tokens"] == model.served_tokens
    assert [approval["putOff"] for approval in desk.pending()] == [True]
    assert not git(tmp_path / "remote.git", "for-each-ref")
