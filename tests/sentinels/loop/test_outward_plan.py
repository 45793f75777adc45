"""Which commands can be put off, by their text."""

import subprocess

import pytest

from daemon.plugin import Refusal
from daemon.policy.shell.literal import literal
from sentinels.loop.outward import plan
from sentinels.loop.outward.pushes import Refspec

OUTPUTS = {("git", "branch", "--show-current"): "fix/x"}
BODY = "\"$(cat <<'EOF'\n## Why\n- it's `$HOME` (and * too)\nEOF\n)\""


def read(command):
    return plan.make(literal(command, OUTPUTS), "/run/shop")


def played(command, folder):
    """What its programs were given and printed, in the command's own shell or in its script."""
    stand_ins = 'git() { printf "<%s>" "$@"; echo e >&2; }; gh() { printf "[%s]" "$@"; cat; }; '
    stand_ins += 'glab() { gh "$@"; }; '
    argv = ["bash", "-c", stand_ins + command, "bash", folder / "failure"]
    done = subprocess.run(argv, capture_output=True, input=b"", check=False)
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize(
    "command",
    [
        "git push",
        "git push -fu origin HEAD 2>&1 | tail -5",
        "git push origin HEAD~1:main v1 :old; echo 'done; $(id)' >&2",
        "git push --force-with-lease=x:abc1234 -o ci.skip origin +x 2>&1 | grep -v remote: || true",
        f'git push -u origin fix/x && gh pr create --title "It\'s \\"new\\"" --body {BODY}',
        "# Reply\ngh api repos/{owner}/{repo}/issues/1/comments \\\n  -f body=@me -F n=1 -q .id",
        "gh pr comment 7 --body-file - <<'EOF'\n$TEXT\nEOF",
        "cat <<EOF | gh issue create -t Slow -F -\nplain\nEOF",
        "glab mr create -y -t 'Fix' -d '- one'",
    ],
)
def test_the_script_does_what_the_command_says(command, tmp_path):
    assert played(read(command).script, tmp_path) == played(command, tmp_path)


def test_folders_and_the_branch_are_taken_out_of_the_script():
    made = read("cd src && git -C .. push origin $(git branch --show-current) tag v1")
    assert (made.folder, made.git_folders) == ("/run/shop/src", ["/run/shop"])
    assert made.pushes[0].refspecs == (Refspec("fix/x"), Refspec("refs/tags/v1"))
    assert made.script.endswith("; true && watched git push origin fix/x tag v1")


@pytest.mark.parametrize(
    ("command", "files", "hosts"),
    [
        ("gh pr create -dF/tmp/x -R o/r", ("/tmp/x",), ()),
        ("gh release create v1 --notes-file=N.md -R git.example/o/r", ("N.md",), ("git.example",)),
        ("gh api https://else.example/x -F 'b=@~/k' --input i", ("i", "~/k"), ("else.example",)),
        ("gh pr comment https://github.com/o/r/pull/1 -b https://else.example", (), ()),
        ("gh pr ready https://github.com:x@else.example/o/r", (), ("github.com:x@else.example",)),
    ],
)
def test_every_file_and_host_that_gh_would_use_is_found(command, files, hosts):
    (call,) = read(command).forge_calls
    assert (call.files, call.hosts) == (files, hosts)


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("git add -A && git commit -m x && git push", "push in a call of its own"),
        ("npm publish", "to the owner"),
        ("git push && ./deploy.sh", "`./deploy.sh` is not run"),
        ("./git push", "is not run outside"),
        ("git push && cd .. && git push", "`cd ..` is not run"),
        ("git -c core.sshCommand=./x push", "Leave out -c"),
        ("git --git-dir=x push", "Leave out --git-dir"),
        ("git push --receive-pack=./x", "option --receive-pack"),
        ("git push --rece ./x", "option --rece"),
        ("git push --mirror", "Name each branch"),
        ("git push origin 'refs/*:refs/*'", "Name each"),
        ("git push origin :", "Name each"),
        ("git push origin stash@{0}:x ':/text:x'", "Name each"),
        ("GIT_SSH=./x git push", "sets a variable"),
        ("git push > /tmp/log", "redirects"),
        ("git push &", "Write the commands out"),
        ("! git push", "Write the commands out"),
        ("git push | tail /etc/passwd", "is not run outside"),
        ("git push | grep -f /etc/passwd", "option -f"),
        ("git push | grep root /etc/passwd", "is not run outside"),
        ('gh pr comment -b "$GH_TOKEN"', r"variable \$GH_TOKEN"),
        ("gh pr comment -F - <<EOF\n$HOME\nEOF", r"variable \$HOME"),
        ('gh pr comment -b "$(cat notes)"', "output of another command"),
        ("gh pr comment -F - < notes", "give text inline"),
        ("gh pr comment -b *", "pattern"),
        ("gh pr comment -b ~", "pattern"),
        ("gh pr comment -b --editor", "no clear value"),
        ("gh pr create --web", "option --web"),
        ("gh release create v1 dist/app.zip", "uploads no file"),
        ("gh api -X POST x -q '$ENV.GH_TOKEN'", "environment"),
        ("gh secret set KEY", "These are: gh pr create"),
        ("gh 'pr create' --web", "is not run for an agent"),
        ("git push 'origin", "cannot be read"),
    ],
)
def test_the_rest_is_refused_with_advice(command, advice):
    with pytest.raises(Refusal, match=advice):
        read(command)
