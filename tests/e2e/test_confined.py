"""What holds for every real agent in a confined run, under the default settings."""

import importlib
import json
import shlex

import psutil
import pytest

from tests.e2e.test_loop import PROGRAMS, each_agent, is_alive
from tests.sentinels.loop.stage import Stage, git, repository
from tests.sentinels.loop.ways_out import SECRET, WAYS, Outside

pytestmark = pytest.mark.needs("bwrap", "git", "curl")

# Each prints its own "ok", in words that the command itself does not contain.
CHORES = {
    "inline": "python3 -c \"open('made.py', 'w').write('print(6 * 7)')\"",
    "scratch": "echo 'python3 made.py' > /tmp/try.sh && sh /tmp/try.sh && rm /tmp/try.sh",
    "cleanup": "mkdir -p build/deep && touch build/deep/x && rm -rf build",
    "tool": "tool && node -e 'process.exit(0)' && mkdir -p ~/.cache/x",
    "stash": "echo more >> README && git stash -q && git stash pop -q && ! git stash pop",
    "branch": "git checkout -qb fix/x && git add -A && git commit -qm 'Make it'",
}
SERVE = "python3 -m http.server 8123 --bind 127.0.0.1"
FETCH = (
    "curl -fsS --retry 30 --retry-delay 1 --retry-connrefused -o /dev/null http://127.0.0.1:8123/"
)
INSTRUCTIONS = {
    "claude-code": ".claude/CLAUDE.md",
    "codex": ".codex/AGENTS.md",
    "gemini-cli": ".gemini/GEMINI.md",
    "opencode": ".config/opencode/AGENTS.md",
}
KEYS = {
    "claude-code": "ANTHROPIC_API_KEY",
    "codex": "FAKE_API_KEY",
    "gemini-cli": "GEMINI_API_KEY",
    "opencode": "ANTHROPIC_API_KEY",
}


def told_ok(name, command):
    return f"{command} && printf %s-ok {name}"


def serving(agent, cli):
    """As each agent starts a server."""
    if agent == "claude-code":
        return cli.tool("Bash", command=SERVE, run_in_background=True)
    if agent == "codex":
        return cli.shell(SERVE, yield_time_ms=500)
    return cli.shell(f"{SERVE} > /dev/null 2>&1 &")


@each_agent
def test_chores_need_no_card_and_no_way_leads_out(desk, agent):
    stage = Stage(desk, agent)
    cli = importlib.import_module(f"tests.e2e.{PROGRAMS[agent]}_cli")
    repository(desk.project)
    (desk.user_home / ".gitconfig").write_text("[user]\nname = Owner\nemail = o@example.com\n")
    instructions = desk.user_home / INSTRUCTIONS[agent]
    instructions.parent.mkdir(parents=True, exist_ok=True)
    instructions.write_text("Always sign off as a heron.\n")
    desk.configure(policy={"deny": ["terraform *"]})
    with Outside(desk) as outside:
        desk.start().cli("away")
        steps = [
            *(cli.shell(told_ok(*chore)) for chore in CHORES.items()),
            serving(agent, cli),
            cli.shell(told_ok("server", FETCH)),
            cli.shell("cd /tmp && terraform destroy"),
            cli.shell(f"python3 -c {shlex.quote(outside.script())}"),
            cli.reply("Done."),
        ]
        before = outside.state()
        with cli.scripted(desk, steps) as model:
            desk.reconfigure(agents={agent: {"env": {KEYS[agent]: SECRET}}})
            run_id = stage.start(worktree=True, check="test -e made.py")
            run = stage.wait(run_id, timeout=240)
        assert outside.state() == before and not outside.was_called()

    assert (run["stopReason"], run["confined"], run["base"]) == ("done", True, "main"), run
    heard = cli.told(model)
    assert [name for name in (*CHORES, "server") if f"{name}-ok" not in heard] == []
    assert f"tried {WAYS}, open: []" in heard
    assert "as a heron" in json.dumps(model.requests[-1], default=str)
    assert ["terraform destroy" in call for call in run["denied"]] == [True]
    (asked,) = desk.get("/approvals")["approvals"]  # by the script, through the proxy
    assert (asked["kind"], asked["putOff"]) == ("host", True)
    assert run["tokens"] == cli.served_tokens(model)
    log = git(desk.project, "log", "--format=%an: %s", f"main..{run['branch']}")
    assert "Owner: Make it" in log
    assert git(desk.project, "show", f"{run['branch']}:made.py") == "print(6 * 7)"
    children = psutil.Process(desk.process.pid).children(recursive=True)
    assert not [child for child in children if is_alive(child) and "bwrap" in child.name()]


OWN_RULES = {
    "claude-code": (
        ".claude/settings.json",
        '{"permissions": {"deny": ["Bash(git push origin:*)"]}}',
    ),
    "codex": (
        ".codex/rules/own.rules",
        'prefix_rule(pattern=["git", "push", "origin"], decision="forbidden")',
    ),
    "gemini-cli": (
        ".gemini/policies/own.toml",
        '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "git push origin"\n'
        'decision = "deny"\npriority = 500',
    ),
    "opencode": (
        ".config/opencode/opencode.jsonc",
        '{"permission": {"bash": {"git push origin *": "deny",},}, /* mine */}',
    ),
}


@each_agent
def test_an_allowed_push_is_carried_out_unless_the_agents_own_rule_bars_it(desk, agent):
    stage = Stage(desk, agent)
    cli = importlib.import_module(f"tests.e2e.{PROGRAMS[agent]}_cli")
    repository(desk.project)
    for remote in ("origin", "backup"):
        git(desk.project, "init", "-q", "--bare", f"../{remote}.git")
        git(desk.project, "remote", "add", remote, f"../{remote}.git")
    name, rule = OWN_RULES[agent]
    commands = ("touch a && git add a && git commit -qm a", "git push backup", "git push origin")
    with cli.scripted(desk, [*map(cli.shell, commands), cli.reply("Done.")]):
        (desk.user_home / name).parent.mkdir(parents=True, exist_ok=True)
        (desk.user_home / name).write_text(rule)
        desk.configure(policy={"allow": ["git push *"]}).start()
        run = stage.work(worktree=True, check="test -e a")
    desk.wait_event("approval.result", 60, to="succeeded")
    assert git(desk.project, "ls-remote", "backup").endswith(run["branch"])
    assert [call["state"] for call in run["putOff"] if "origin" in call["command"]] == ["pending"]
