"""A conversation's own files in the temporary folder."""

import os

import pytest

from tests.daemon.policy.cases import lines
from tests.daemon.policy.helpers import claude, level, plant

NEW = lines(r"""
echo x > T/new
: > T/new
ls &> T/new &
cat > T/new <<'EOF'⏎x⏎EOF
mkdir -p T/new/a/b
mkdir -p T/other && ls | tee T/new
cp a.txt T/new
cp -r src T/new && sed -i s/a/b/ T/new/a.py
mkdir T/new && cd T/new && echo x > f.db && cat f.db && rm -r T/new
rm -rf T/new && mkdir T/new
echo x > T/new; echo y > T/new; rm T/new
""")
OWN = lines(r"""
echo x > T/mine/f
sed -i s/a/b/ T/mine/f
mv T/mine/f T/mine/g
mv T/mine/f c.txt
cp a.txt b.txt T/mine
rm T/mine/*
rm -rf T/mine
find T/mine -name f -delete
""")
MKTEMP = lines(r"""
mktemp
mktemp -d -t build.XXXXXX
mktemp -p T --suffix=.json
f=$(mktemp); ls > "$f"; cat "$f"; rm -f "$f"
d=$(mktemp -d T/work.XXXX) && cp -r src $d && echo x > $d/f && rm -rf $d
""")
ASKED = lines(r"""
echo x > T/theirs
echo x >> T/theirs
rm T/theirs
rm -f T/missing
rm -rf T/*
rm -rf T
mv T/theirs T/mine/
cp a.txt T/theirs
echo x > T/link/new
echo x > T/mine/link
echo x > T/mine/hard
echo x > links/out/new
echo x > T/checkout/conftest.py
echo x > T/home/new
mkdir -p T/new/.git
cp conf/.env T/new
mv links/kept T/mine/l; echo x > T/mine/l
cp -r links T/new; echo x > T/new/kept
mv build T/mine/; rm -r T/mine
echo x > T/new.sh && bash T/new.sh
T/mine/f
pytest T/mine
d=$(mktemp -d); rm -rf $d/*
d=$(mktemp -d T/missing/XXX); echo x > $d/f
mktemp work.XXX
mktemp -u
mktemp -p /etc
""")


@pytest.fixture
def temporary(project, monkeypatch):
    files = ("theirs", "mine/f", "other/f", "checkout/.git/HEAD", "home/f")
    folder = plant(project.parent / "temporary", dict.fromkeys(files, "x"))
    monkeypatch.setenv("TMPDIR", str(project.parent))
    monkeypatch.setenv("HOME", str(folder / "home"))
    (folder / "link").symlink_to(folder / "other")
    return folder


@pytest.fixture
def judge(verdict, project, temporary):
    def judged(command, profile="edit", **settings):
        line = command.replace("T/", f"{temporary}/").replace(" T ", f" {temporary} ")
        line = line[:-1] + str(temporary) if line.endswith(" T") else line
        return verdict(
            line, project, profile=profile, **{"scratch": [temporary / "mine"], **settings}
        )

    return judged


@pytest.mark.parametrize("command", NEW)
def test_a_new_file_is_allowed_and_listed(judge, temporary, command):
    found = judge(command)
    assert (found.verdict, found.scratch) == ("allow", (str(temporary / "new"),)), found
    remote = judge(command, host="laptop")
    assert (remote.verdict, remote.scratch) == ("ask", ())


@pytest.mark.parametrize("command", OWN)
def test_its_own_files_may_be_changed_and_nobody_elses(judge, command):
    found = judge(command)
    assert (found.verdict, found.stakes) == ("allow", ()), found
    if not command.startswith("cp"):
        assert judge(command, scratch=()).verdict == "ask"


@pytest.mark.parametrize("command", MKTEMP)
def test_mktemp_makes_one_whose_name_is_not_known(judge, command):
    found = judge(command)
    assert (found.verdict, found.scratch, found.changes) == ("allow", (), ()), found


def test_below_edit_it_is_a_plain_ask(judge):
    for command in NEW + OWN + MKTEMP:
        found = judge(command, profile="test")
        assert level(found) == "ask" and "takes the `edit` profile" in found.reason, command


@pytest.mark.parametrize("command", ASKED)
def test_anything_else_there_is_asked_about(judge, temporary, command):
    (temporary / "mine/link").symlink_to(temporary / "theirs")
    os.link(temporary / "other/f", temporary / "mine/hard")
    found = judge(command, profile="commit")
    assert (found.if_held or found).verdict == "ask", found


def test_guards_and_rules_still_win(judge, temporary):
    assert judge("echo x > T/mine/.env").verdict == "deny"
    assert judge("echo x > T/new", deny=[f"Write(/{temporary})"]).verdict == "deny"
    assert judge("rm T/mine/f", ask=["rm *"]).firm


def test_its_own_closed_file_may_be_read(judge, temporary):
    (temporary / "mine/f").chmod(0o600)
    assert judge("cat T/mine/f", profile="read").harmless
    assert judge("cat T/mine/f", scratch=()).verdict == "ask"


def test_moving_a_file_there_puts_it_at_stake(judge, project):
    found = judge("mv a.txt T/new")
    assert [stake.path for stake in found.stakes] == [str(project / "a.txt")]
    assert (level(found), level(found.if_held)) == ("risky", "allow")
    assert (len(found.scratch), len(found.if_held.scratch)) == (0, 1)


def test_a_file_tool_makes_scratch_files_too(verdict, project, temporary):
    def write(name):
        call = claude("Write", project, file_path=str(temporary / name), content="x")
        return verdict(call, project, profile="edit")

    assert (write("new/f").verdict, write("new/f").scratch) == ("allow", (str(temporary / "new"),))
    assert level(write("theirs")) == "ask"
