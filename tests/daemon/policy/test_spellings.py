"""A rule does what it looks like, or `config check` says why not."""

import json

import pytest

from daemon.config.rules import parse_rules
from daemon.policy.review import flaw, overreach
from tests.daemon.policy.helpers import PROJECT, claude, gemini, level

FOLDER = [
    "private/*",
    "./private/*",
    "private/",
    "private",
    "./private",
    "private/**",
    "private/**/*",
    "**/private/**",
    "*/private/*",
    "/private/**",
    f"{PROJECT}/private",
    f"/{PROJECT}/private/**",
    "~/repo/private/",
    "$HOME/repo/private/*",
    "../repo/private",
    "{private,other}/**",
    "other/*, private/*",
    " “private/*” ",
]
# A rule, a call that it is about, and one that it is not about.
RULES = [
    ("Bash(mytool run test:*)", "mytool run test --fast", "mytool run tests"),
    ("Bash(mytool run test:*)", "mytool run test:unit", "mytool run build"),
    ("git push:*", "git push origin a", "git pushy"),
    ("mytool **", "mytool", "other"),
    ("Bash(./scripts/*)", "./scripts/a.sh", "mytool"),
    ("Write(cafe\u0301/*)", "echo a > caf\u00e9/a", "echo a > cafe/a"),
    ("Bash(mytool:*)", "mytool", "mytools"),
    ("Bash(git push *)", "git push origin a", "git pushy"),
    ("Bash(git push*)", "git push origin a", "git tidy"),
    ("Bash(mytool * main)", "mytool a b main", "mytool a b"),
    ("Bash(mytool a)", "mytool a", "mytool b"),
    ("Bash(A_PATH=1 mytool *)", "A_PATH=1 mytool a", "A_PATH=2 mytool a"),
    ("Bash(python3 a.py)", "python3 a.py", "python3 b.py"),
    ("Bash(mytool a:*), Bash(other:*)", "other b", "mytool b"),
    ("Bash(mytool a:*) Bash(other:*)", "other b", "mytool b"),
    ("Bash(mytool a:*, other:*)", "other b", "mytool b"),
    ("run_shell_command(mytool)", "mytool a b", "other"),
    ("ShellTool(mytool a)", "mytool a b", "mytool b"),
    ("mytool\u00a0a\u00a0*", "mytool a b", "mytool b"),
    ("\ufeffmytool\u200b *", "mytool a", "other"),
    ("mytool “a b”", "mytool 'a b'", "mytool a b"),
    ("“mytool *”", "mytool a", "other"),
    ("mytool —fast", "mytool --fast", "mytool"),
    ("mytool *, other *", "other a", "third"),
    ("mytool *,other *,", "mytool a", "third"),
    ("mytool -d, a", "mytool -d, a", "a"),
    ("~/bin/mytool *", "~/bin/mytool a", "other"),
    ("Bash", "mytool a", claude("mcp__a__b")),
    ("WebFetch(domain:a.example)", "curl https://a.example/b", "curl https://b.example/a.example"),
    ("WebFetch(domain:*.a.example)", "curl https://b.a.example", "curl https://ba.example"),
    ("Fetch(https://A.example/)", "curl https://a.example/b", "curl https://b.example"),
    ("Fetch(a.example/docs/*)", "curl https://a.example/docs/a", "curl a.example/docs/../b"),
    ("Fetch(a.example:81)", "curl a.example:81/a", "curl a.example:82/a"),
    ("WebFetch", claude("WebFetch", url="https://a.example"), "mytool"),
    ("Edit", gemini("write_file", file_path="a", content=""), "mytool"),
    ("Edit(src/**/*.ts)", "echo a > src/a.ts", "echo a > lib/a.ts"),
    ("Edit(/src/**)", "echo a > src/a/b.ts", "echo a > lib/a.ts"),
    ("Write(app/[id]/*)", "echo a > 'app/[id]/a'", "echo a > app/id/a"),
    ("Write(~/notes)", "echo a > ~/notes/a", "echo a > ~/notes2"),
    ("mcp__tracker", claude("mcp__tracker__close"), claude("mcp__tracker2__close")),
    ("mcp__tracker__*", claude("mcp__tracker__close"), claude("mcp__other__close")),
    ("mcp__tracker__close", claude("mcp__tracker__close"), claude("mcp__tracker__open")),
    ("RemoteTrigger", claude("RemoteTrigger"), claude("Artifact")),
    ("PowerShell(git log:*)", claude("PowerShell", command="git log -1"), claude("PowerShell")),
]


@pytest.fixture(autouse=True)
def home_of_the_project(monkeypatch):
    monkeypatch.setenv("HOME", "/home/user")


@pytest.mark.parametrize("path", FOLDER)
def test_every_spelling_of_a_folder_denies_what_is_in_it(verdict, path):
    for kind, command in (("Read", "cat"), ("Write", "touch"), ("Edit", "touch")):
        rules = {"deny": [f"{kind}({path})"], "profile": "edit"}
        assert level(verdict(f"{command} private/a", **rules)) == "deny"
        assert level(verdict(f"{command} private/b/.c", **rules)) == "deny"
        assert level(verdict(f"{command} privateer/a", **rules)) == "allow"
        assert flaw(rules["deny"][0], "deny") == ""


@pytest.mark.parametrize(("rule", "about", "other"), RULES, ids=[rule for rule, _, _ in RULES])
def test_a_rule_does_what_it_looks_like_in_each_list(verdict, rule, about, other):
    assert [level(verdict(about, **{name: [rule]})) for name in ("allow", "ask", "deny")] == [
        "allow",
        "firm",
        "deny",
    ]
    assert verdict(other, allow=[rule]).verdict == verdict(other, deny=[rule]).verdict == "ask"
    assert flaw(rule, "allow") == ""


@pytest.mark.parametrize(
    ("rule", "call"),
    [
        ("Read(notes.txt)", "cat a/b/notes.txt"),
        ("Read(*.csv)", "cat /tmp/a.csv"),
        ("Read(private)", "mv private/a b"),
        ("Bash(cd:*)", "cd src"),
        ("Bash(*prod*)", "ls -l my-prod-data"),
        ("WebSearch", claude("WebSearch")),
        ("Agent(Explore)", claude("Agent", subagent_type="Explore")),
        ("Task(Explore)", claude("Agent", subagent_type="Explore")),
        ("./ship.sh", "bash ship.sh"),
        ("Bash(./scripts/ship.py live:*)", "python3 scripts/ship.py live"),
        ("./scripts/*", "cd scripts && ./a.sh"),
        ("Skill(ship)", claude("Skill", skill="ship")),
    ],
)
def test_a_deny_rule_reaches_as_far_as_it_does_in_an_agent(verdict, rule, call):
    assert level(verdict(call, deny=[rule])) == "deny"


def test_the_folders_around_a_project_are_not_what_a_rule_names(verdict):
    rules = ["Read(private)", "Read(**/private/**)"]
    assert level(verdict("cat a", "/private/tmp/repo", deny=rules)) == "allow"


@pytest.mark.parametrize(
    "call",
    [
        "cat .env",
        "cat /etc/nginx/a.md",
        "echo a > /etc/a.md",
        "echo a > .git/hooks/a",
        claude("Read", file_path=".env"),
        claude("Write", file_path="/etc/a", content=""),
    ],
)
def test_a_wide_allow_rule_stays_in_the_project_and_off_its_secrets(verdict, call):
    rules = ["Read", "Edit", "Read(**)", "Edit(**)", "Write(*.md)", "Read(*.md)"]
    assert verdict(call, allow=rules).verdict == "ask"
    assert level(verdict("cat .env", allow=["Read(.env)"])) == "allow"


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("Read(!public)", "negated"),
        ("Read($DATA/*)", "write the path out"),
        ("Read(private\\*)", "written with /"),
        ("Read private/*", "with brackets"),
        ("Fetch(a b)", "no host"),
        ("https://a.example", "taken for a command"),
        ("^git push", "regular expression"),
        ("git push .*", "regular expression"),
        ("make $TARGET", "variables"),
        ("python3 -", "comes from its input"),
        ("make -f -", "comes from its input"),
        ("terraform,kubectl", "its own rule"),
        ("git {push,pull} *", "its own rule"),
        ('["git", "push"]', "not as a list"),
        ("$ terraform *", "taken for a command"),
        ("Terraform *", "capitals"),
        ("Read（private/*）", "full-width"),
        ("Read(private/ *)", "blank"),
        ("Read(file:///etc/hosts)", "scheme"),
        ("Tool(Bash)", "one by one"),
        ("Tool(web search)", "no blanks"),
    ],
)
def test_a_rule_without_effect_is_accepted_and_its_cause_named(rule, cause):
    assert cause in flaw(rule, "allow")


@pytest.mark.parametrize("rule", ["WebSearch", "Tool(mcp__tracker__*)", "pytest"])
def test_a_rule_that_may_name_a_tool_has_no_flaw(rule):
    assert flaw(rule, "allow") == ""


def test_a_path_or_a_host_without_its_form_is_named():
    for path in ("private/*", "private/", ".env", "*.pem"):
        assert f"Read({path})" in flaw(path, "deny")
    assert "Fetch(a.example)" in flaw("a.example", "ask")
    for program in ("ship.sh", "./scripts/*", "Bash(scripts/*)", "scripts/ship", "Rscript *"):
        assert flaw(program, "deny") == ""


@pytest.mark.parametrize(
    ("rule", "cause"),
    [("Raed(a)", "Raed"), ("Bash(a && b)", "its &"), ("Read()", "nothing"), ("a 'b", "quotation")],
)
def test_what_is_no_rule_is_refused_with_the_cause(rule, cause):
    with pytest.raises(ValueError, match=cause):
        parse_rules(rule)


def test_config_check_names_a_rule_without_effect(desk):
    (desk.home / "config.toml").write_text(
        '[policy.projects."/srv"]\ndeny = ["Read($DATA/*)", "Read(a/)"]\n'
    )
    (problem,) = json.loads(desk.cli("config", "check", "--json", status=2).stdout)["problems"]
    assert "projects.\"/srv\".deny: 'Read($DATA/*)' has no effect" in problem


def test_rules_that_overreach_are_told_from_honest_ones():
    wide = ["python3 -", "node", "bash -s", "xargs rm", "psql app", "uv run *", "Tool(PowerShell)"]
    honest = ["python3 a.py", "pytest *", "git push origin a", "Tool(mcp__a__b)", "Write(/tmp/a)"]
    assert [rule for rule in wide + honest if overreach(rule)] == wide
