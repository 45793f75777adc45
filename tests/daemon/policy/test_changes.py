"""What a verdict says of the files that its call changes."""

import os

import pytest

from daemon.base.calls import Call
from tests.daemon.policy.cases import BY_PROFILE, READS, lines
from tests.daemon.policy.helpers import claude, codex

MAY_WRITE = lines(r"""
make test
./run.sh
python -c 'print(1)'
frobnicate
echo x >> a.txt
ls > list
sort -o a.txt a.txt
sort --compress-program=x a.txt
sed -n 'w out' a.txt
awk '{print > "out"}' a.txt
find . -fprint out
find . -exec touch {} +
git branch new
git stash
git diff --output=out
curl -o out https://github.com/a
echo "$(touch x)"
eval "$x"
LD_PRELOAD=x.so ls
nohup ls
sqlite3 app.db < drop.sql
mktemp
""")


def test_a_read_is_known_to_change_nothing(verdict):
    judged = {command: verdict(command) for command in READS}
    assert [c for c, v in judged.items() if not v.only_reads or v.changes or v.changes_more] == []


@pytest.mark.parametrize(
    "call",
    [
        "cat .env",
        "grep -r KEY ~/.ssh",
        "env",
        "echo $API_TOKEN",
        "git show HEAD:.env",
        claude("Read", file_path=".env"),
        claude("WebFetch", url="https://example.com/"),
        claude("ExitPlanMode", plan="Do it"),
        claude("Agent", subagent_type="Explore"),
    ],
)
def test_so_is_a_read_that_is_asked_about(verdict, call):
    assert verdict(call, ask=["Agent(Explore)"]).only_reads


@pytest.mark.parametrize("host", ["", "laptop"])
def test_no_rule_makes_a_read_of_what_may_write(verdict, host):
    tools = [claude("Write", file_path="src/a.py", content=""), Call(kind="other", tool="mcp__x")]
    allow = ["*", "Write(*)", "Tool(*)", *MAY_WRITE[:4]]
    writing = [*MAY_WRITE, *BY_PROFILE["edit"], *BY_PROFILE["commit"], *tools]
    assert [call for call in writing if verdict(call, host=host, allow=allow).only_reads] == []


@pytest.mark.parametrize(
    ("command", "changes", "more"),
    [
        ("rm a.txt b.txt", "a.txt b.txt", False),
        ("rm -rf src/*.py docs/", "src/a.py src/b.py docs", False),
        ("echo x > f 2>/dev/null", "f", False),
        ("cd src && sed -i.bak s/a/b/ a.py", "src/a.py src/a.py.bak", False),
        ("mv a.txt c.txt", "a.txt c.txt", False),
        ("mv *.txt src", "a.txt b.txt src/a.txt src/b.txt", False),
        ("cp a.txt c.txt", "c.txt", False),
        ("cp -r new/src .", "src/a.py", False),
        ("mkdir -p src out && touch out/f", "out out/f", False),
        ("echo x >> links/notes", "notes.md", False),
        ("rm links/notes links/src/a.py", "links/notes src/a.py", False),
        ("ln -s ../a.txt src", "src/a.txt", False),
        ("cp -r src lib/", "lib", False),
        ("mv links/notes links/n; echo x >> links/n", "links/notes links/n", True),
        ("pytest | tee log", "log", True),
        ("gzip a.txt", "a.txt", True),
        ('rm a.txt "$x"', "a.txt", True),
        ("echo x > out.$$", "", True),
    ],
)
def test_the_changed_paths_are_listed(verdict, project, command, changes, more):
    found = verdict(command, project, allow=["*"])
    listed = {os.path.relpath(path, project) for path in found.changes}
    assert (listed, found.changes_more) == (set(changes.split()), more)


def test_a_file_tool_changes_its_paths_and_no_more(verdict, project):
    patch = "*** Begin Patch\n*** Update File: a.txt\n*** Move to: c.txt\n*** End Patch"
    for call, names in (
        (claude("Write", project, file_path="links/notes", content=""), ["notes.md"]),
        (codex("apply_patch", project, command=patch), ["a.txt", "c.txt"]),
    ):
        found = verdict(call, project)
        assert found.changes == tuple(str(project / name) for name in names)
        assert not found.changes_more


def test_a_list_that_is_cut_or_on_another_host_says_so(verdict, project):
    for number in range(1001):
        (project / f"docs/{number}.tmp").touch()
    many = verdict("rm docs/*.tmp", project, profile="edit")
    assert (len(many.changes), many.changes_more, len(many.stakes)) == (1000, True, 1001)
    remote = verdict("rm a.txt", project, host="laptop")
    assert (remote.changes, remote.changes_more) == ((), True)
