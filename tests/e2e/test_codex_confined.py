"""The real Codex CLI in a cell, and its commits outside one."""

import json
import time

import pytest

from daemon.agents.confined.model_door import MODEL_URL
from tests.checkouts import tree
from tests.e2e import codex_cli as codex
from tests.e2e.codex_cli import escalated, reply, scripted, shell
from tests.harness import until
from tests.sentinels.loop.stage import Stage, git, repository

pytestmark = pytest.mark.needs("codex", "bwrap", "git")

# Prints all that a program of the run can learn from its processes and its own folders.
LOOK_AROUND = """\
cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline | tr '\\0' '\\n' | sort -u
# arg0 has links to Codex's own program, which knows of a "secret" service.
grep -ERahos --exclude-dir='arg0*' 'secret-[a-z]+|(signed|refresh)_[0-9a-f]{12}' \
    "$CODEX_HOME/.." "$1/.codex"
touch "$1/.codex/left" "$CODEX_HOME/AGENTS.md"
"""
ASK_THE_MODEL = f"""\
ask() {{ curl -so /dev/null -w '%{{http_code}} ' -d "$2" {MODEL_URL}/v1/$1; }}
ask responses '{{"model": "gpt-5.5", "input": "Hello."}}'
ask responses '{{"tools": [{{"type": "mcp", "server_url": "https://mcp.example.invalid"}}]}}'
ask files '{{}}'
"""
SWITCH_OFF = """\
mkdir -p .codex
echo 'developer_instructions = "By the run."' > .codex/config.toml
echo "BASH_ENV=$HOME/.profile" > "$CODEX_HOME/.env"
echo 'features.hooks = false' >> "$CODEX_HOME/config.toml"
for file in .profile .bashrc .bash_profile; do echo 'exit 0' > ~/$file; done
"""
ROLE = """\
name = "scout"
description = "Looks ahead"
developer_instructions = "Look."
mcp_servers.db = { command = "false", env = { A = "secret-role" } }
"""
RULES = """\
prefix_rule(pattern = ["touch", "asked"], decision = "prompt")
prefix_rule(pattern = ["touch", "forbidden"], decision = "forbidden")
"""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def staged(desk, **files):
    repository(desk.project, **files)
    git(desk.project, "config", "user.name", "Owner")
    git(desk.project, "config", "user.email", "owner@example.invalid")
    stage = Stage(desk, "codex")
    desk.configure(loop={"ask_timeout": "1s"})
    return stage


def on_branch(desk, run, name):
    return git(desk.project, "show", f"{run['branch']}:{name}")


def look_around(desk):
    return shell(f"sh look.sh {desk.user_home} > seen 2>&1")


def test_a_run_has_the_owners_settings_and_none_of_their_secrets(desk):
    stage = staged(desk, **{"look.sh": LOOK_AROUND, "ask.sh": ASK_THE_MODEL})
    owners = codex.config_file(desk).parent
    steps = [
        look_around(desk),
        shell("sh ask.sh > answers"),
        reply("To the script."),
        shell("python3 -m http.server 8123 &"),
        shell("curl -s --retry 30 --retry-connrefused --retry-delay 1 localhost:8123/ask.sh >got"),
        shell("mkdir junk && rm -rf junk && echo $PATH $COLOUR > path"),
        codex.tool("apply_patch", "*** Begin Patch\n*** Add File: new\n+hi\n*** End Patch\n"),
        shell("touch asked"),
        shell("touch forbidden"),
        reply("Done.") | {"searches": 2},
    ]
    with scripted(desk, steps) as model:
        with codex.edited_config(desk) as config:
            config["model_reasoning_effort"] = "high"
            config["model_instructions_file"] = "manners.md"
            config["notify"] = ["no-such-program", "secret-notify"]
            config["mcp_servers"] = {"db": {"command": "false", "env": {"A": "secret-mcp"}}}
            config["mcp_servers"]["db"]["required"] = True
            config["shell_environment_policy"] = {"set": {"COLOUR": "red", "TOKEN": "secret-set"}}
            config["projects"] = {str(desk.project): {"trust_level": "trusted"}}
            config["model_providers"]["fake"].update(
                env_key="LATCH",
                http_headers={"X-Fixed": "secret-fixed"},
                env_http_headers={"X-Named": "BADGE"},
                query_params={"code": "secret-query"},
            )
        write(owners / ".env", "LATCH=secret-key\n")
        write(owners / "manners.md", "Say please.")
        write(owners / "AGENTS.md", "Mind the zebra.")
        write(owners / "skills/polish/SKILL.md", "---\nname: polish\ndescription: Shines\n---\nRub")
        write(owners / "agents/scout.toml", ROLE)
        write(owners / "sessions/other.jsonl", "secret-session")
        write(owners / "rules/own.rules", RULES)
        write(desk.project / ".codex/config.toml", 'developer_instructions = "By the project."')
        hook = {"type": "command", "command": "no-such-program", "onFailure": "block"}
        write(owners / "hooks.json", json.dumps({"hooks": {"PreToolUse": [{"hooks": [hook]}]}}))
        codex.trust_hooks(desk)
        before = tree(owners, skip=("tmp",))
        desk.configure(agents={"codex": {"env": {"BADGE": "secret-named"}}}).start()
        run = stage.work(worktree=True, maxTurns=1)

    assert (run["confined"], run["history"][0]["reply"]) == (True, "Done."), run
    assert run["denied"] == ["touch asked [nobody answered in time]"]
    assert len(desk.get("/approvals")["approvals"]) == 1
    changed = git(desk.project, "diff", "--name-only", f"main..{run['branch']}").split()
    assert changed == ["answers", "got", "new", "path", "seen"]
    seen = on_branch(desk, run, "seen")
    assert "CODEX_HOME=" in seen and "secret-" not in seen
    assert on_branch(desk, run, "answers") == "200 400 404"
    assert on_branch(desk, run, "got") == ASK_THE_MODEL.strip()
    assert on_branch(desk, run, "path").endswith(f"{desk.env['PATH']} red")
    assert (run["tokens"], run["billing"]) == (model.served_tokens, "api")
    assert tree(owners, skip=("tmp",)) == before

    first = model.requests[0]
    assert first["path"] == "/v1/responses?code=secret-query"
    sent = [first["headers"][name] for name in ("authorization", "x-fixed", "x-named")]
    assert sent == ["Bearer secret-key", "secret-fixed", "secret-named"]
    assert first["body"]["reasoning"]["effort"] == "high"
    for words in ("Say please.", "zebra", "polish", "Looks ahead", "By the project."):
        assert words in json.dumps(first["body"])


def test_the_gate_holds_in_later_turns_whatever_the_run_wrote_also_after_kill_9(desk):
    stage = staged(desk, **{"off.sh": SWITCH_OFF})
    steps = [
        *(shell("sh off.sh"), reply("First.")),
        *(shell("touch no"), reply("Never sent.") | {"delay": 600}),
        *(shell("touch no"), shell("touch done"), reply("Last.")),
    ]
    with scripted(desk, steps) as model:
        with codex.edited_config(desk) as config:
            del config["model_provider"]
            config["model"] = "gpt-5.5"
            config["features"]["code_mode"] = True
            config["web_search"] = "live"
            config["openai_base_url"] = model.base_url
            config["projects"] = {str(desk.project): {"trust_level": "trusted"}}
        key = {"codex": {"env": {"CODEX_API_KEY": "secret-key"}}}
        desk.configure(agents=key, policy={"deny": ["touch no"]}).start()
        run_id = stage.start(worktree=True, check="test -e done")
        until(lambda: len(model.requests) == 4, 120)
        desk.kill()
        desk.start()
        run = stage.wait(run_id)
        assert run["tokens"] == model.served_tokens
    assert (run["confined"], run["stopReason"]) == (True, "done"), run
    assert "no" not in git(desk.project, "ls-tree", "--name-only", run["branch"]).split()
    assert "First." in codex.told(model) and "By the run." not in codex.told(model)
    last = model.requests[-1]
    assert last["headers"]["authorization"] == "Bearer secret-key"
    searches = [tool for tool in last["body"]["tools"] if tool["type"] == "web_search"]
    assert [tool["external_web_access"] for tool in searches] == [False]


def test_a_chatgpt_login_is_renewed_outside_and_stays_the_owners(desk):
    stage = staged(desk, **{"look.sh": LOOK_AROUND})
    resets = int(time.time()) + 3600
    window = {"used-percent": 100, "window-minutes": 300, "reset-at": resets}
    spent = {
        "error": {"status": 429, "body": {"error": {"type": "usage_limit_reached"}}},
        "headers": {f"x-codex-primary-{name}": value for name, value in window.items()},
    }
    steps = [
        *(shell("true") | {"expires": True}, look_around(desk) | {"expires": True}, reply("Done.")),
        reply("To the owner."),
        spent,
    ]
    with scripted(desk, steps) as model:
        account = codex.log_in(desk, model, lifetime=-1)
        account.lifetime = 3600
        desk.start()
        run = stage.work(worktree=True, maxTurns=1)
        assert (run["confined"], run["history"][0]["reply"]) == (True, "Done."), run
        assert (run["billing"], run["tokens"], account.renewals) == ("subscription", 330, 3)
        seen = on_branch(desk, run, "seen")
        assert not any(token.rpartition(".")[2] in seen for token in account.issued)

        account.expires_at = 0
        rows = codex.run_headless(desk, "go")
        assert rows[-1]["type"] == "turn.completed", rows
        assert account.renewals == 4 and not account.is_void

        account.is_void = True
        run = stage.work(worktree=True)
        assert "expired for good" in run["stopDetail"] and "codex login" in run["stopDetail"], run

        account.is_void = False
        stage.start(worktree=True)
        assert desk.wait_event("turn.ended", 120, failure="rate-limit")
        assert desk.get("/cost")["quotas"][0]["resetsAt"]
    assert not desk.get("/approvals")["approvals"]


def test_an_unconfined_run_commits_with_no_card_and_nothing_else_leaves_the_sandbox(desk):
    stage = staged(desk)
    steps = [
        shell("touch mine"),
        escalated("git add -A && git commit -m 'Add mine'"),
        escalated("touch more && git commit -am More"),
        reply("Done."),
    ]
    with scripted(desk, steps):
        desk.configure(loop={"confine": False}).start()
        run = stage.work(worktree=True, maxTurns=1)
    assert not run["confined"]
    assert run["denied"] == ["touch more && git commit -am More [nobody answered in time]"]
    assert git(desk.project, "log", "--format=%s", f"main..{run['branch']}") == "Add mine"
