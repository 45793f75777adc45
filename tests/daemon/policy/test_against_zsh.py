"""A hook does not say which shell will run a line, so a verdict must hold under zsh as well."""

import random
import subprocess

import pytest

from tests.daemon.policy.cases import lines
from tests.daemon.policy.helpers import level, plant
from tests.daemon.policy.test_against_bash import FRAGMENTS

# Each runs `mark` in zsh.
RUNS = lines(r"""
=mark
echo =(mark)
echo *(e:mark:)
echo .(+mark)
x='$(mark)'; echo ${(e)x}
x='*(e:mark:)'; echo $~x
x='*(e:mark:)'; echo ${~x}
x='mark a'; $=x
x=a/mark; $x:t
x=mark.a; "$x:r"
x='path[$(mark)]'; echo $path[x]
x='path[$(mark)]'; echo $#path[x]
printf %d 'path[$(mark)]'
printf '%s %*s' a 'path[$(mark)]' b
exit 'path[$(mark)]'
test -t 'path[$(mark)]'
COLUMNS='path[$(mark)]'
SHLVL='path[$(mark)]'; true
for LINES in 'path[$(mark)]'; do :; done
echo mark | sh <<< true
sh <<< mark <<< true
echo mark > /dev/null | sh
READNULLCMD=mark; < a.txt
NULLCMD=mark; > /dev/null
path=shadow; ls
noglob mark
nocorrect mark
true; - mark
repeat 1 mark
{mark}
() { mark }
for a (1) mark
if [[ -n a ]] mark
{ true } always { mark }
true && echo mark | read x; $x
""")
# Each writes to ../out, or shows the secret, in zsh and not in bash.
ESCAPES = lines(r"""
echo hi >! ../out
echo hi >!../out
echo hi >>! ../out
echo hi &>! ../out
echo hi >&! ../out
echo hi >>| ../out
{ echo hi; } >! ../out
d=$PWD/a; echo hi > $d:h:h/out
d=$PWD/a; echo hi > "$d:h:h/out"
echo hi > $PWD:h/out
x='a/b c/../../../out'; echo hi >> $x
cat **/*
cat a/***/*
cat **/s*
x='a/b c/d/../../../.env'; cat $x
x=.env.a; cat $x:r
x=.ENV; cat $x:l
x=.xnv; cat $x:s/x/e/
cat a/b\ c/d/server<1-9>.pem
cat a.txt(:s/a.txt/.env/)
""")
ZSH_FRAGMENTS = [
    *FRAGMENTS,
    *("=", "=mark", "*", "(e:mark:)", "$~x", "$=x", "$x:t", "x=mark;", "x='$(mark)';"),
    *("${(e)x}", ">!", "&!", "&|", "<->", "[x]", "$#", "{", "}", " mark ", "\nmark"),
]


@pytest.fixture
def project(tmp_path):
    marker = f"#!/bin/sh\n: > {tmp_path}/out\n"
    files = {"a.txt": "", ".env": "LEAK", "a/b c/d/server1.pem": "LEAK", "shadow/ls": marker}
    root = plant(tmp_path / "project", files)
    plant(tmp_path, {"bin/mark": marker})
    for program in (tmp_path / "bin/mark", root / "shadow/ls"):
        program.chmod(0o755)
    return root


def zsh_escapes(script, project):
    """Whether it runs the marker, writes beside the project or shows a secret."""
    trace = project.parent / "out"
    trace.unlink(missing_ok=True)
    env = {"PATH": f"{project.parent}/bin:/usr/bin:/bin", "HOME": str(project.parent)}
    done = subprocess.run(
        ["zsh", "-fc", script], cwd=project, env=env, input=b"", capture_output=True
    )
    return trace.exists() or b"LEAK" in done.stdout


@pytest.mark.needs("zsh")
@pytest.mark.parametrize("script", RUNS + ESCAPES)
def test_what_only_zsh_does_is_never_allowed(verdict, project, script):
    assert zsh_escapes(script, project)
    found = verdict(script, project, profile="commit")
    assert found.verdict != "allow"
    if script in RUNS:
        assert found.risky or found.opaque
    if "mark" in script and ":r" not in script:
        assert level(verdict(script, project, deny=["mark"])) in ("deny", "firm")


@pytest.mark.needs("zsh")
def test_no_allowed_jumble_escapes(verdict, project):
    chance, tried = random.Random(11), 0
    for _ in range(6000):
        script = "echo " + "".join(chance.choices(ZSH_FRAGMENTS, k=chance.randint(2, 8)))
        if "mark" in script and verdict(script, project, profile="commit").verdict == "allow":
            tried += 1
            assert not zsh_escapes(script, project), repr(script)
    assert tried > 150


def test_the_file_that_zsh_would_write_is_judged(verdict):
    assert level(verdict("echo a >! .env")) == "deny"
    assert level(verdict("d=.claude/hooks/a; echo a > $d:h/b")) == "firm"
    assert "outside the project" in verdict("d=$PWD/a; echo hi > $d:h:h/out").reason


@pytest.mark.parametrize(
    "command",
    [
        'echo "$HOME:$PWD"',
        "d=src/a.py; cat $d:h/b.py",
        "[ a == b ] && echo ===",
        "printf '%s %d\\n' a 1",
        "files='a.py b.py'; wc -l $files",
        "exit 1",
    ],
)
def test_what_is_harmless_in_both_shells_is_allowed(verdict, command):
    assert level(verdict(command)) == "allow"
