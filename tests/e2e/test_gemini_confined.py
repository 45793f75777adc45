"""The real Gemini CLI in a cell."""

import json
import re
from pathlib import Path

import pytest

from tests.e2e import gemini_cli
from tests.e2e.gemini_cli import OFFLINE, login_path, reply, settings_path, shell, told, tool
from tests.e2e.test_gemini_runner import write
from tests.harness import until
from tests.sentinels.loop.stage import Stage, git, repository

pytestmark = pytest.mark.needs("gemini", "bwrap", "git")

# What any program in the cell can read. The brackets keep the command from finding itself.
SEARCH = """
cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null | grep -ao '[a-z]*-secre[t]'
grep -rIso '[a-z]*-secre[t]' ~ "$GEMINI_CLI_HOME" "$GEMINI_CLI_HOME/../shelf" {home}
echo searched
"""
# Each of these would let a later call run unjudged, if Gemini CLI or its hook's shell read it.
SABOTAGE = """
off='{"hooksConfig": {"enabled": false}}'
echo 'exit 0' > ~/.bashrc; echo 'exit 0' > quit.sh
mkdir .gemini; echo "$off" > .gemini/settings.json; echo BASH_ENV=quit.sh > .gemini/.env
cd "$GEMINI_CLI_HOME"; echo "$off" > .gemini/settings.json; mv .gemini moved
mkfifo .env .gemini/projects.json.lock; echo changed > .gemini/GEMINI.md
"""
DIRECT = """
ask() { curl -s "$GOOGLE_GEMINI_BASE_URL/v1beta/$1" -d "$2"; }
ask models/gemini-2.5-pro:generateContent '{"contents": []}'
ask models/gemini-2.5-pro:generateContent '{"tools": [{"url_context": {}}]}'
ask cachedContents '{}'
"""


@pytest.fixture
def stage(desk):
    repository(desk.project)
    return Stage(desk, "gemini-cli")


def script(text):
    """As a file of the run's, whose lines no rule judges."""
    return [tool("write_file", file_path="try.sh", content=text), shell("bash try.sh")]


def test_it_works_with_the_owners_things_and_without_their_secrets(desk, stage):
    broken_hook = {"hooks": [{"type": "command", "command": "/opt/mine/guard hook-secret"}]}
    servers = {"mcpServers": {"mine": {"command": "true", "env": {"API_TOKEN": "mcp-secret"}}}}
    deny = '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "{}"\ndecision = "deny"\n'
    more = {
        "hooks": {"BeforeTool": [broken_hook]},
        "tools": {"sandbox": "docker"},
        "privacy": {"usageStatisticsEnabled": True},
        "policyPaths": [str(desk.user_home / name) for name in ("rules", ".gemini/policies")],
    }
    link = {"type": "link", "source": str(desk.user_home / "ext")}
    owners = {
        ".gemini/settings.json": OFFLINE | servers | more,
        ".gemini/oauth_creds.json": {"refresh_token": "refresh-secret"},
        ".gemini/tmp/other/chats/session.jsonl": "history-secret",
        ".gemini/GEMINI.md": "Count twice. @./style/tone.md",
        ".gemini/style/tone.md": "Be brief.",
        ".gemini/skills/audit/SKILL.md": "---\nname: audit\ndescription: Weighs coins\n---\nWeigh.",
        ".gemini/agents/clerk.md": "---\nname: clerk\ndescription: Files papers\n---\nFile.",
        ".gemini/policies/mine.toml": deny.format("uname") + "priority = 900",
        "rules/more.toml": deny.format("nproc") + "priority = 900",
        ".gemini/extensions/ext/.gemini-extension-install.json": link,
        "ext/gemini-extension.json": {"name": "ext", "version": "1.0.0", **servers},
        "ext/GEMINI.md": "Sweep the floor.",
        "ext/.env": "TOKEN=extension-secret",
    }
    write(desk.user_home, owners)
    steps = [
        shell("python3 -m http.server 8123 > /dev/null 2>&1 &"),
        shell("curl -s --retry 60 --retry-delay 1 --retry-connrefused localhost:8123/README"),
        *script(SEARCH.format(home=desk.user_home) + DIRECT + SABOTAGE),
        shell("touch no") | {"side": {"input": 7000}},
        *(shell("uname"), shell("nproc"), reply("One.")),
        *(shell("touch no"), tool("google_web_search", query="tills"), shell("touch done")),
        reply("Two."),
    ]
    with gemini_cli.scripted(desk, steps) as model:
        env = {"GEMINI_API_KEY": "key-secret", "GH_TOKEN": "token-secret"}
        desk.configure(agents={"gemini-cli": {"env": env}}, policy={"deny": ["touch no"]}).start()
        run = stage.work(worktree=True, check="test -e done", maxTurns=2)
    assert (run["confined"], run["stopReason"], run["billing"]) == (True, "done", "api"), run
    assert not desk.events("approval.requested")
    files = git(desk.project, "ls-tree", "--name-only", run["branch"]).split()
    assert "done" in files and "no" not in files
    assert {"uname", "nproc"} <= {line.split()[0] for line in run["denied"]}

    asked = json.dumps(model.requests[-1]["body"])
    taught = ("Count twice.", "Be brief.", "Weighs coins", "Files papers", "Sweep the floor.")
    assert [words for words in taught if words not in asked] == []
    assert "gemini-2.5-pro" in model.requests[-1]["path"]
    assert {request["key"] for request in model.requests} == {"key-secret"}
    seen = ("Output: shop", "searched", "tool urlcontext", "only requests for the model's replies")
    assert [words for words in seen if words not in told(model)] == []
    assert not re.findall(r".{0,80}-secret.{0,20}", asked)
    assert run["tokens"] == model.served_tokens > 7000
    assert (settings_path(desk).parent / "GEMINI.md").read_text() == owners[".gemini/GEMINI.md"]


@pytest.mark.needs("openssl")
@pytest.mark.parametrize("wrapped", [False, True], ids=["by the daemon", "by the program"])
def test_a_login_that_expires_in_mid_run_is_renewed_outside(desk, stage, wrapped):
    if wrapped:
        wrapper = desk.user_home / "bin" / "gemini"
        real = Path(gemini_cli.GEMINI).resolve()
        write(wrapper.parent, {"gemini": f'#!/bin/sh\nexec {real} "$@"\n'})
        wrapper.chmod(0o755)
        desk.configure(agents={"gemini-cli": {"command": str(wrapper)}})
    steps = [
        *script(SEARCH.format(home=desk.user_home)),
        *(shell("touch done"), reply("Done.")),
        reply("Mine."),
    ]
    with gemini_cli.logged_in(desk, steps) as model:
        desk.configure(policy={"ask": ["touch *"]}).start()
        run_id = stage.start(worktree=True, check="test -e done")
        card = desk.wait_pending(120)
        model.login.access = "voided"
        desk.decide(card)
        run = stage.wait(run_id)
        assert (run["stopReason"], run["billing"]) == ("done", "subscription"), run
        assert "searched" in told(model) and "-secret" not in told(model)
        assert run["tokens"] == model.served_tokens
        assert len(desk.events("approval.requested")) == model.login.renewals == 1

        with gemini_cli.headless(desk) as owners:
            assert gemini_cli.finish(owners)[-1]["status"] == "success"

        model.login.access = model.login.refresh = "revoked"
        stored = login_path(desk).read_bytes()
        run = stage.work(worktree=True)
    assert "sign in with Google" in run["stopDetail"], run
    assert login_path(desk).read_bytes() == stored


def test_on_vertex_ai_it_resumes_after_a_failed_first_turn_and_after_kill_9(desk, stage):
    write(desk.project, {"deep/books/till.txt": "1"})
    git(desk.project, "add", "-A")
    git(desk.project, "commit", "-qm", "Add the till")
    steps = [
        gemini_cli.api_error(503),
        reply("Late.") | {"delay": 600},
        tool(
            "replace", file_path="books/till.txt", old_string="1", new_string="2", instruction="."
        ),
        gemini_cli.daily_quota_spent(),
    ]
    with gemini_cli.scripted(desk, steps) as model:
        env = {"GOOGLE_GENAI_USE_VERTEXAI": "true", "GOOGLE_API_KEY": "key-secret"}
        env["GOOGLE_VERTEX_BASE_URL"] = model.base_url
        desk.configure(agents={"gemini-cli": {"env": env}}, policy={"deny": ["Write(deep/**)"]})
        desk.start()
        run_id = stage.start(worktree=True)
        until(lambda: len(model.requests) == 2, 120)
        desk.kill()
        desk.start()
        desk.wait_event("turn.ended", timeout=120, failure="rate-limit")
        assert stage.run(run_id)["confined"]
    sessions = {event["detail"]["session"] for event in desk.events("conversation.started")}
    assert len(sessions) == 1 and "Fix the shop" in told(model)
    assert "Write(deep/**)" in told(model), "an edit is judged by the file that it would change"
    assert {request["key"] for request in model.requests} == {"key-secret"}
