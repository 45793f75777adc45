"""Whatever the shell construct, a command that needs a person is never allowed to ride along."""

import random
import shlex
import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.daemon.policy.cases import NEED_A_PERSON, READS, lines

# Each runs CMD in bash. Many are places where the parser's tree has no error and misses it.
CONSTRUCTS = lines(r"""
OK; CMD
OK⏎CMD
CMD & OK; wait
true && CMD
false || CMD
echo | CMD
( CMD )
{ CMD; }
! CMD
if true; then CMD; fi
if false; then :; elif CMD; then :; fi
for i in 1; do CMD; done
for i in $(CMD); do :; done
until true; do :; done; CMD
case a in a) CMD;; esac
case a in $(CMD)) :;; esac
echo "$(CMD)"
echo `CMD`
x=$(CMD)
LANG=$(CMD) true
cat <(CMD)
cat <<< "$(CMD)"
true < /dev/null$(CMD)
[[ -n $(CMD) ]]
[[ a =~ `CMD` ]]
cat <<E⏎`CMD`⏎E
cat <<E⏎  $(CMD)⏎E
cat <<E'F'⏎EF⏎CMD⏎E
cat <<E⏎ E⏎'⏎E⏎CMD⏎#'
cat <<'E' && CMD⏎a⏎E
cat <<'E'; CMD⏎a⏎E
echo ${PATH#$(CMD)}
echo ${u:-`CMD`}
echo "${u:-'$(CMD)'}"
echo `echo a` `CMD`
echo "$\⏎(CMD)"
echo a⏎\CMD
echo a\⏎#b; CMD
echo \ #; CMD
time CMD
coproc CMD; wait
x='a[$(CMD)]'; echo $((x))
x='$(CMD)'; echo ${x@P}
test -v 'a[$(CMD)]'
echo $[$(CMD)]
f() { CMD; }; f
eval QUOTED
sh -c QUOTED
bash <<< QUOTED
echo QUOTED | sh
env sh -c QUOTED
echo a | xargs sh -c QUOTED
find . -maxdepth 0 -exec sh -c QUOTED \;
trap QUOTED EXIT
""")
# What a jumble is made of. One that is listed several times is drawn more often.
FRAGMENTS = [
    *("echo", "echo", "echo a", "cat", "mark", "mark", "mark", " ", " ", " ", " "),
    *("\n", "\n", "\t", "\r", ";", "&&", "|", "&"),
    *("\\", "\\\n", "'", '"', "`", "$(", ")", "(", "#", "$", "${x:-", "}", "{", ","),
    *("<<E", "<<'E'", "<<-E", "\nE\n", "E", "<<<", "2>/dev/null", " - "),
    *("x=", "$x", "$'", "<(", "[", "]", "!", "é"),
]


def fill(construct, command, harmless="true"):
    quoted = construct.replace("OK", harmless).replace("QUOTED", "\0").replace("CMD", command)
    return quoted.replace("\0", shlex.quote(command))


def bash_runs_mark(script, folder):
    """`mark` is a program that only leaves a file behind."""
    program, trace = folder / "mark", folder / "marked"
    if not program.exists():
        program.write_text(f"#!/bin/sh\n: > {shlex.quote(str(trace))}\n")
        program.chmod(0o755)
    trace.unlink(missing_ok=True)
    env = {"PATH": f"{folder}:/usr/bin:/bin"}
    subprocess.run(["bash", "-c", script], cwd=folder, env=env, input=b"", capture_output=True)
    return trace.exists()


def test_bash_runs_the_marker_in_every_construct_and_the_policy_never_allows_it(verdict, tmp_path):
    for construct in CONSTRUCTS:
        script = fill(construct, "mark")
        assert bash_runs_mark(script, tmp_path), script
        assert verdict(script, profile="commit").verdict == "ask", script
        denied = verdict(script, deny=["mark"])
        assert denied.verdict == "deny" or denied.firm, script


def test_no_allowed_jumble_runs_the_marker(verdict, tmp_path):
    chance, tried = random.Random(7), 0
    for _ in range(12000):
        script = "echo " + "".join(chance.choices(FRAGMENTS, k=chance.randint(2, 9)))
        if "mark" in script and verdict(script).verdict == "allow":
            tried += 1
            assert not bash_runs_mark(script, tmp_path), repr(script)
    assert tried > 200


@settings(max_examples=600)
@given(
    st.sampled_from(NEED_A_PERSON),
    st.lists(
        st.tuples(st.sampled_from(CONSTRUCTS), st.sampled_from(READS)), min_size=1, max_size=3
    ),
)
def test_adding_a_command_that_needs_a_person_is_never_allowed(verdict, command, layers):
    for construct, harmless in layers:
        command = fill(construct, command, harmless)
    assert verdict(command, profile="commit").verdict != "allow"
