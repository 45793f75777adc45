"""What the policy cannot see into, and the rules that cards offer for it."""

import pytest

from tests.daemon.policy.helpers import claude, codex, gemini, level

OPAQUE = {
    "python3 clean.py": "python3 clean.py",
    "./cleanup.sh": "./cleanup.sh",
    "php artisan migrate:fresh": "php artisan migrate:fresh",
    "python manage.py flush": "python manage.py flush",
    "grm -rf build": "grm -rf build",
    "cmd.exe /c rd /s /q x": "cmd.exe /c rd /s /q x",
    "bash tidy.sh": "bash tidy.sh",
    "timeout 9 node a.js": "node a.js",
    "python3 -c \"print('a')\"": "python3 -c \"print('a')\"",
    "python3 -m tidy": "python3 -m tidy",
    "PYTHONPATH=src python3 a.py": "PYTHONPATH=src python3 a.py",
    "export LD_PRELOAD=a.so; ls": "export LD_PRELOAD=a.so",
    "cat a.csv | python3 load.py": "python3 load.py",
    "x=$(mytool a, b)": "mytool 'a,' b",
    "make tidy": "make tidy",
    "npm run tidy": "npm run tidy",
    "npx tidy": "npx tidy",
    "uvx tidy": "uvx tidy",
    "npm install left-pad": "npm install left-pad",
    "pnpm add -r left-pad": "pnpm add -r left-pad",
    "python -m pip install -U rich": "pip install -U rich",
    "git tidy": "git tidy",
    "go run .": "go run .",
    "java -jar a.jar": "java -jar a.jar",
    "/tmp/bin/ls": "/tmp/bin/ls",
    "flock a -c tidy": "flock a -c tidy",
    "tar xf a.tar": "tar xf a.tar",
    "unzip -o a.zip": "unzip -o a.zip",
    "git apply a.patch": "git apply a.patch",
    "python3 .claude/skills/a/run.py": "python3 .claude/skills/a/run.py",
}
TOOLS = [
    (claude("PowerShell", command="git push --force"), "Tool(PowerShell: git push --force)"),
    (claude("ExitWorktree", discard_changes=True), "Tool(ExitWorktree: discard_changes)"),
    (claude("Agent", prompt="a", isolation="remote"), "Tool(Agent: isolation=remote)"),
    (claude("Skill", skill="ship"), "Tool(Skill: ship)"),
    (claude("mcp__files__delete", path="a"), "Tool(mcp__files__delete)"),
    (codex("mcp__db__query", sql="select 1"), "Tool(mcp__db__query: select 1)"),
    (gemini("invoke_agent", agent_name="far"), "Tool(invoke_agent: far)"),
]
# With each, the rule that an earlier release offered for it.
UNSPELLABLE = {
    "python3 - <<'EOF'\nprint(1)\nEOF": "python3 -",
    "python3 <<< 'print(1)'": "python3",
    "cat a | node": "node",
    "ruby -r json < a": "ruby -r json",
    "perl /dev/stdin < a": "perl /dev/stdin",
    "python3 <(echo 1)": "python3 /dev/stdin",
    "cat a | bash": "bash",
    "bash -s one <<'E'\neval ls\nE": "bash -s one",
    "uv run python - <<'E'\n1\nE": "uv run python -",
    "sh -c 'python3 -' < a": "sh -c 'python3 -'",
    "psql app <<'E'\ndrop table a\nE": "psql app",
    "find . | xargs rm": "xargs rm",
    "kubectl apply -f - < a": "kubectl apply -f -",
    "ssh far <<'E'\nid\nE": "ssh far",
    "python manage.py shell <<'E'\n1\nE": "python manage.py shell",
    "irb < a": "irb",
    "bin/rails c < a": "bin/rails c",
    "make -f - <<'E'\na:\nE": "make -f -",
    "awk --file=/dev/stdin a < b": "awk --file=/dev/stdin a",
    "python3 -c 'exec(input())' <<< 1": "python3 -c 'exec(input())'",
    "git apply <<'E'\na\nE": "git apply",
    "cat > a.py <<'E'\n1\nE\npython3 a.py": "python3 a.py",
    "cd /srv && rm -r build": "rm -r build",
}


@pytest.mark.parametrize(("call", "rule"), [*OPAQUE.items(), *TOOLS], ids=lambda v: str(v)[:40])
def test_it_is_opaque_and_the_offered_rule_lets_it_through(verdict, call, rule):
    found = verdict(call, profile="commit")
    assert (found.verdict, found.opaque, found.rules) == ("ask", True, (rule,))
    assert level(verdict(call, profile="commit", granted=[rule])) == "allow"
    assert level(verdict(call, profile="commit", allow=[rule])) == "allow"


@pytest.mark.parametrize(
    "command",
    ["echo 'a", "$x a", "eval a", "f() { :; }", "echo " + "a" * 40_000],
    ids=lambda c: c[:9],
)
def test_a_line_that_cannot_be_read_is_opaque(verdict, command):
    assert verdict(command).opaque


@pytest.mark.parametrize(
    "command",
    ["npm test", "make lint", "touch a", "git commit -m a", "npm ci", "source .venv/bin/activate"],
)
def test_what_is_understood_is_not_opaque(verdict, command):
    found = verdict(command)
    assert (found.verdict, found.opaque) == ("ask", False)


def test_harmless_built_in_tools_wake_nobody(verdict):
    calls = [
        *map(claude, ("WebSearch", "TodoWrite", "ScheduleWakeup", "EnterWorktree")),
        claude("ExitWorktree", action="keep"),
        claude("Agent", prompt="a", isolation="worktree"),
        claude("CronCreate", cron="* * * * *"),
        claude("LSP", filePath="a.py"),
        *map(codex, ("update_plan", "read_mcp_resource")),
        *map(gemini, ("google_web_search", "activate_skill", "write_todos")),
    ]
    assert [call.tool for call in calls if level(verdict(call)) != "allow"] == []


@pytest.mark.parametrize(("command", "old_rule"), UNSPELLABLE.items())
def test_no_rule_is_offered_or_honoured_that_hides_what_runs(verdict, command, old_rule):
    assert verdict(command, profile="commit").rules == ()
    assert verdict(command, profile="commit", granted=[old_rule]).verdict == "ask"


@pytest.mark.parametrize(
    ("granted", "call"),
    [
        ("Tool(PowerShell)", claude("PowerShell", command="rm a")),
        ("Tool(mcp__db__query)", claude("mcp__db__query", query="drop table a")),
        ("Tool(PowerShell: ls)", claude("PowerShell", command="ls; rm a")),
        ("python3 *", "python3 a.py"),
        ("git restore *", "git restore ."),
        ("cmake *", "cmake -E rm -r src"),
        ("Write(/home/user/notes)", "echo a > /home/user/notes/a"),
    ],
)
def test_a_rule_from_a_card_covers_no_more_than_it_showed(verdict, granted, call):
    assert verdict(call, granted=[granted]).verdict == "ask"


@pytest.mark.parametrize("command", ["uv run ls", "nohup ls", "git restore --staged a"])
def test_no_wildcard_is_offered_for_a_wrapper_or_for_what_can_destroy(verdict, command):
    assert verdict(command).rules == (command,)


@pytest.mark.parametrize("base", ["", "~/", "packages/a/"])
@pytest.mark.parametrize(
    "path",
    [
        ".claude/hooks/a.sh",
        ".claude/skills/a/SKILL.md",
        ".claude/agents/a.md",
        ".claude/commands/a.md",
        ".claude/plugins/a/hooks.json",
        ".claude/scheduled_tasks.json",
        ".codex/skills/a/SKILL.md",
        ".codex/prompts/a.md",
        ".agents/skills/a/SKILL.md",
        ".gemini/commands/a.toml",
        ".gemini/extensions/a/a.json",
        ".gemini/agents/a.md",
    ],
)
def test_what_steers_an_agent_is_held_like_its_settings(verdict, base, path):
    for call in (claude("Write", file_path=base + path, content="a"), f"echo a > {base}{path}"):
        assert level(verdict(call, profile="edit", allow=["Write(//**)"])) == "firm"
    assert level(verdict(f"cat {path}")) == "allow"


def test_a_lasting_schedule_is_held(verdict):
    assert level(verdict(claude("CronCreate", durable=True), profile="edit")) == "firm"


def test_a_card_from_another_host_names_no_invented_home(verdict):
    found = verdict("echo a > ~/notes.txt", "/srv/app", host="far")
    assert found.reason == "it writes ~/notes.txt, outside the project"
    assert (found.paths, found.rules) == (("~/notes.txt",), ("Write(~/notes.txt)",))
    again = {"project": "/srv/app", "host": "far"}
    assert level(verdict("echo b > ~/notes.txt", granted=found.rules, **again)) == "allow"
    assert level(verdict("cat $HOME/notes.txt", denied=found.paths, **again)) == "firm"
    assert level(verdict("cat ~/a/b", deny=["Read(~/a)"], **again)) == "deny"


@pytest.mark.parametrize(
    "command",
    ["npm ci", "pip install -e '.[dev]'", "pip install -r requirements.txt", "uv sync --extra dev"],
)
def test_installing_what_the_project_declares_is_not_opaque(verdict, command):
    found = verdict(command, profile="commit")
    assert (level(found), found.opaque) == ("ask", False)


def test_a_rule_that_deletes_is_offered_and_honoured_in_the_projects_root_alone(verdict):
    assert verdict("rm -rf src").rules == ("rm -rf src",)
    for command in ("cd build && rm -rf src", "cd build && git clean -fd", "cd a; npx rimraf src"):
        assert verdict(command).rules == ()
    assert verdict("rm -rf src", granted=["rm -rf src"]).verdict == "allow"
    assert level(verdict("cd web && rm -rf src", granted=["rm -rf src"])) == "risky"
    assert verdict("git push -u origin $(git branch --show-current)").rules == ()
    assert verdict("cd web && node a.js").rules == ("node a.js",)
    assert verdict("cd web && git push origin a").rules == ("git push origin a",)


@pytest.mark.parametrize("refused", ["git branch -D old", "make deploy", "grep -r KEY .", "cat *"])
def test_a_denial_made_in_the_project_does_not_hold_all_of_it(verdict, refused):
    denied = verdict(refused).paths
    for command in ("touch new.txt", "make test"):
        assert verdict(command, denied=denied, profile="edit").verdict == "allow"
    assert verdict("touch new.txt", denied=verdict("rm -r .").paths, profile="edit").firm


def test_a_home_below_the_temporary_folder_is_no_scratch_space(verdict, monkeypatch):
    monkeypatch.setenv("HOME", "/tmp/kim")
    assert level(verdict("echo a > ~/.profile")) == "risky"
    assert level(verdict("echo a > /tmp/scratch")) == "ask"
