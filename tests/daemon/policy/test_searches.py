"""A search is asked about if it would print from a secret or a denied file, and not otherwise."""

import os
import random
import re
import subprocess

import pytest

from daemon.policy.search_words import required_words
from tests.daemon.policy.helpers import claude, gemini, level, plant

FILES = {
    ".gitignore": ".env\n/out/\n*.pem\nnode_modules\n",
    ".env": "LEAK ignored hidden",
    ".deploy/app.token": "LEAK tracked hidden",
    "conf/credentials.json": "LEAK tracked plain",
    "conf/forced.pem": "LEAK forced",
    "out/server.key": "LEAK ignored folder",
    "src/app.py": "TODO ignored hidden tracked plain folder forced untracked",
    "docs/a.md": "TODO",
    "node_modules/a/test.key": "TODO",
}
SEARCHES = [
    "grep -rn {} .",
    "grep -r {} src docs",
    "grep -r {} *",
    "grep -s {} src/* out",
    "grep -rl {} .",
    "grep -rc {} .",
    "grep -rv {} conf",
    "grep -r --include='*.py' {} .",
    "grep -r --exclude=.env --exclude-dir={{out,conf}} {} .",
    "grep -r --exclude=a --include='*.py' {} .",
    "grep -riE 'nowhere|{}' .",
    "cd conf && grep -r {}",
    "rg {}",
    "rg {} out",
    "rg --hidden {}",
    "rg -u {}",
    "rg -uu {}",
    "rg -g '*' {}",
    "rg -g '*.{{py,md}}' {}",
    "rg -uu -g '!conf' -g '!out/**' {}",
    "rg -t py {}",
    "git diff --no-index conf docs # {}",
    "git grep {}",
    "git grep {} HEAD",
    "git grep {} -- '*.py'",
    "git grep {} -- . ':!conf'",
    "find . -type f -exec grep {} '{{}}' +",
    "find . -name '*.py' | xargs grep {}",
    "find . -name '*.json' -exec cat '{{}}' +",
]
WORDS = ["TODO", "ignored", "hidden", "plain", "folder", "forced", "untracked"]


def run(command, folder):
    env = {"PATH": os.environ["PATH"], "HOME": str(folder)}
    done = subprocess.run(
        ["bash", "-c", command], cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True
    )
    assert done.returncode != 127, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = plant(tmp_path_factory.mktemp("searched"), FILES)
    run(
        "git init; git add .; git add -f conf; git -c user.name=a -c user.email=a commit -m a", root
    )
    return plant(root, {"conf/new.token": "LEAK untracked"})


@pytest.mark.needs("rg")
@pytest.mark.parametrize("search", SEARCHES)
def test_a_search_is_asked_about_exactly_if_the_real_tool_prints_a_secret(verdict, project, search):
    for command in {search.format(word) for word in WORDS}:
        expected = "risky" if b"LEAK" in run(command, project) else "allow"
        assert level(verdict(command, project)) == expected, command


@pytest.mark.parametrize(
    "command", ["grep -r x .", "grep -r '' .", "diff -rN . /tmp/none", "cp -r conf b"]
)
def test_what_picks_out_nothing_is_taken_to_show_everything(verdict, project, command):
    assert level(verdict(command, project, profile="edit")) == "risky"


def test_a_rule_is_heeded_by_whatever_takes_a_whole_folder(verdict, tmp_path):
    plant(tmp_path, {"a/private/notes.txt": "", "src/app.py": ""})
    rules = {"deny": ["Read(a/private/*)", "Write(a/private)"], "profile": "edit"}
    for command in ("grep -r x .", "rg TODO", "grep -r x *", "tar cf b.tar a", "mv a b", "rm -r a"):
        assert level(verdict(command, tmp_path, allow=["rm *"], **rules)) == "firm", command
    for command in ("grep -r x src", "rg -g '*.py' x", "grep -r --exclude-dir=private x ."):
        assert level(verdict(command, tmp_path, **rules)) == "allow", command


def test_a_link_counts_only_for_a_search_that_follows_it(verdict, tmp_path):
    plant(tmp_path, {"elsewhere/id_rsa": "key", "project/a.py": ""})
    (tmp_path / "project/link").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "project/circle").symlink_to(".")
    found = [level(verdict(f"grep {flag} key .", tmp_path / "project")) for flag in ("-r", "-R")]
    assert found == ["allow", "risky"]


def test_a_secret_that_is_a_pipe_is_not_opened(verdict, tmp_path):
    os.mkfifo(tmp_path / ".env")
    assert level(verdict("grep -r TODO .", tmp_path)) == "risky"


def test_the_agents_own_search_tools(verdict, project):
    def grep(pattern, **more):
        return claude("Grep", project, pattern=pattern, output_mode="content", **more)

    asked = [
        grep("ignored", glob=".env *.md"),
        grep("ignored", glob="*.md,.env"),
        grep("forced", glob="*.{md,pem}"),
        grep("hidden"),
        gemini("grep_search", project, pattern="plain"),
        gemini("grep_search", project, pattern="folder", no_ignore=True),
        gemini("read_many_files", project, include=["conf"]),
        gemini("read_many_files", project, include=["**/*.json"]),
    ]
    quiet = [
        grep("TODO"),
        grep("ignored"),
        grep("plain", glob="*.py *.md !.env"),
        grep("plain", type="py"),
        claude("Grep", project, pattern="plain"),
        gemini("grep_search", project, pattern="folder"),
        gemini("read_many_files", project, include=["src", "**/*.md"]),
    ]
    assert [level(verdict(call, project)) for call in asked] == ["risky"] * len(asked)
    assert [level(verdict(call, project)) for call in quiet] == ["allow"] * len(quiet)


@pytest.mark.parametrize(
    ("command", "rules", "expected"),
    [
        ("grep -r x .", [], "risky"),
        ("grep -r --include='*.py' x .", [], "allow"),
        ("rg x", [], "allow"),
        ("rg x", ["Read(private/*)"], "firm"),
        ("cat */*", ["Read(private/*)"], "firm"),
        ("rg x src; cat src/*", ["Read(private/*)"], "allow"),
    ],
)
def test_on_another_host_the_text_alone_decides(verdict, command, rules, expected):
    assert level(verdict(command, host="far", deny=rules)) == expected


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_every_line_that_matches_holds_a_required_word():
    chance, checked = random.Random(3), 0
    pieces = ["abc", "bca", "cab", "a", "|", "(", ")", "(?:", "?", "*", "+", "{0,1}", "[ab]", "."]
    lines = ["".join(chance.choices("abc", k=chance.randint(0, 7))) for _ in range(150)]
    for _ in range(3000):
        pattern = "".join(chance.choices(pieces, k=chance.randint(1, 6)))
        try:
            matches = re.compile(pattern).search
        except re.error:
            continue
        if words := required_words([pattern]):
            checked += 1
            for line in filter(matches, lines):
                assert any(word in line.encode() for word in words), (pattern, line)
    assert checked > 200
