"""What a call would destroy, and the verdict that it gets once a checkpoint holds that."""

import json
import os
import random
import shutil
import subprocess

import pytest

from daemon.base.calls import within
from tests.daemon.policy.cases import NEED_A_PERSON, lines
from tests.daemon.policy.helpers import claude, codex, level, plant


def table(text):
    return [tuple(map(str.strip, line.rsplit(" => ", 1))) for line in lines(text)]


DELETES = table(r"""
rm a.txt => a.txt
rm -f a.txt missing => a.txt, missing
rm -rf src/ docs => src, docs
rm -rf build => build
rm -- "my notes.md" => my notes.md
rm src/*.py => src/a.py, src/b.py
rm -f *.orig => *.orig
rm src/{a,b}.py => src/a.py, src/b.py
rm app/[id]/page.tsx => app/[id]/page.tsx
rmdir docs => docs
unlink a.txt => a.txt
/bin/rm a.txt => a.txt
timeout 5 sh -c 'rm a.txt' => a.txt
cd src && rm a.py => src/a.py
cd src; rm a.py => src/a.py, a.py
f=a.txt; rm "$f" => a.txt
for f in src/*.py; do rm "$f"; done => src/a.py, src/b.py
rm links/out => links/out
rm -r links => links
rm -r links/src/ => src
rm links/hard => links/hard
mkdir d && echo x > d/f && rm -r d => d
rm a.txt && mv b.txt a.txt => a.txt, b.txt
pytest -q; rm -f out.xml => out.xml
git rm -r src => src
find src -name '*.orig' -delete => src
truncate -s 0 a.txt => a.txt
: > a.txt => a.txt
cp /dev/null a.txt => a.txt
dd if=/dev/zero of=a.txt bs=1 count=1 => a.txt
cp a.txt app.db => app.db
cp a.txt a.bak && sed -i s/a/b/ a.txt && rm a.bak => a.bak, a.txt
git restore --source=HEAD~1 src => src
""")
OVERWRITES = table(r"""
echo x > notes.md => notes.md
echo x >| notes.md => notes.md
ls &> notes.md => notes.md
ls 2> build/log.txt => build/log.txt
cat > src/a.py <<'EOF'⏎x⏎EOF => src/a.py
{ ls; ls; } > notes.md => notes.md
echo x > links/notes => notes.md
ls | tee a.txt new.txt => a.txt
cp a.txt b.txt => b.txt
cp a.txt b.txt docs => docs/a.txt
cp *.txt docs/ => docs/a.txt
cp -t docs a.txt => docs/a.txt
cp -r new/src . => src/a.py
cp -r new/. . => src/a.py
echo x > new/b.py && cp -r new/. src => src
mv a.txt c.txt => a.txt
mv a.txt b.txt => a.txt, b.txt
mv a.txt docs => a.txt, docs/a.txt
mv src lib => src
mv a.txt links/notes => a.txt, links/notes
mkdir lib && mv src lib && mv docs lib => src, docs
mv a.txt c.txt && sed -i s/a/b/ c.txt => a.txt
sed s/a/b/ a.txt > t && mv t a.txt => a.txt
sed -i s/a/b/ src/*.py => src/a.py, src/b.py
sed -i.txt s/a/b/ a => a.txt
sort -o a.txt a.txt => a.txt
uniq a.txt b.txt => b.txt
yq -i .a=1 a.txt => a.txt
tar -czf a.txt src => a.txt
gzip a.txt => a.txt
""")
DISCARDS = table(r"""
git checkout -- a.txt src => a.txt, src
git checkout . => .
git checkout a.txt => a.txt
git checkout src/ => src
git checkout -q -- 'src/*.py' => src
git -C src checkout -- . => src
git restore a.txt => a.txt
git restore --worktree . => .
git clean -fd => .
git clean -f docs => docs
cd src && git clean -fdq => src
""")
DESTROY_NOTHING = lines(r"""
echo x >> notes.md
echo x &>> notes.md
echo x | tee -a notes.md
echo x > new.md
echo x > empty
touch notes.md
mkdir -p src build/out
chmod +x a.txt
cp a.txt c.txt
cp b.txt docs
cp -r src lib
gzip -k a.txt
echo x > t && mv t u
""")
NEVER_HELD = lines(r"""
rm -rf .
rm -rf ../project
rm -rf src/..
rm -rf .git
rm .git/index
rm -rf .GIT
rm -rf .*
rm a.txt ../outside/kept
rm links/out/kept
rm -rf links/out/
rm -rf links/*/
echo x > links/hard
truncate -s 0 links/kept
rm conf/.env
rm -r conf
rm "$f"
rm a.txt $(cat list)
rm -rf build-$$
rm -rf "$(git branch --show-current)"
echo x > "notes$(ls | wc -l).md"
ls | xargs rm
rm [[:lower:]].txt
for f in *.md; do rm $f; done
cd "$d" && rm a.txt
find . -delete
find -L src -delete
find src -exec rm {} +
find src -name '*.py' -exec cp {} docs \;
shred a.txt
mv a.txt /dev/null
npx rimraf 'src/*'
dd if=a.txt of=/dev/sda
dd if=a.txt of=~/x
dd if=a.txt
ln -s ../outside a; rm -rf a/
ln -s ../outside/kept a; echo x > a
mv links/out a; rm a/kept
mv links l; echo x > l/kept
cp -r links l && rm -r l/out/
while true; do rm -r a/; mv links/out a; done
mv build/log.txt a; rm a
mv build/log.txt a.tmp; rm *.tmp
mv build src/; rm -r src
git stash pop && rm a.txt
git checkout other && rm -r a/
git rm -f a.txt
git rm '*.txt'
git reset --hard
git checkout HEAD -- a.txt
git checkout main a.txt
git checkout --theirs a.txt
git checkout -f .
git checkout -- :/
git checkout -- ../outside
git checkout -- conf/.env
git restore --staged --worktree a.txt
git restore -SW a.txt
git restore --source=HEAD~1 .
git restore -p a.txt
git stash drop
git clean -fdx
git clean -fX
git clean -ffd
git clean -f -d --force
git clean -fd -e '!build'
rm .gitignore && git clean -fd
git checkout . && git clean -fd
git -C ../outside clean -fd
""")


def stakes(found, project):
    return {os.path.relpath(stake.path, project) for stake in found.stakes}


@pytest.mark.parametrize(("command", "expected"), DELETES + OVERWRITES + DISCARDS)
def test_from_edit_up_it_is_allowed_if_its_stakes_are_held(verdict, project, command, expected):
    found = verdict(command, project, profile="edit")
    assert (level(found), stakes(found, project)) == ("risky", set(expected.split(", "))), found
    assert level(found.if_held) == "allow" and "checkpoint holds" in found.if_held.reason
    assert not (found.if_held.harmless or found.if_held.only_reads)
    assert found.if_held.changes == found.changes
    spares_ignored = (command, expected) in DISCARDS
    assert {stake.spares_ignored for stake in found.stakes} == {spares_ignored}


def test_below_edit_a_delete_stays_risky_and_a_held_overwrite_is_a_plain_ask(verdict, project):
    for command, _ in DELETES + DISCARDS:
        found = verdict(command, project, profile="test")
        assert (level(found), found.if_held) == ("risky", None), command
    for command, _ in OVERWRITES:
        found = verdict(command, project, profile="read")
        assert (level(found), level(found.if_held)) == ("risky", "ask"), command
        assert "takes the `edit` profile" in found.if_held.reason


def test_on_another_host_and_without_a_project_nothing_is_held(verdict, project):
    for command, _ in DELETES + OVERWRITES + DISCARDS:
        found = verdict(command, project, profile="commit", host="laptop")
        assert (level(found), found.if_held) == ("risky", None), command
        homeless = verdict(claude("Bash", project, command=command), "", profile="commit")
        assert (homeless.verdict, homeless.if_held) == ("ask", None), command
    assert verdict("mkdir d; echo x >> d/f", profile="edit", host="laptop").verdict == "allow"


@pytest.mark.parametrize("command", DESTROY_NOTHING)
def test_what_destroys_nothing_needs_no_checkpoint(verdict, project, command):
    found = verdict(command, project, profile="edit")
    assert (found.verdict, found.stakes) == ("allow", ()), found


@pytest.mark.parametrize("command", NEVER_HELD)
def test_no_checkpoint_answers_for_it(verdict, project, command):
    found = verdict(command, project, profile="commit", allow=["ln *"])
    assert level(found) in ("risky", "firm") and found.if_held is None, found


@pytest.mark.parametrize(
    ("command", "held"),
    [
        ("rm a.txt && git push", "risky"),
        ("rm a.txt && npm install", "ask"),
        ("rm a.txt && git commit -am x", "ask"),
        ("git mv a.txt c.txt", "ask"),
        ("git checkout docs", "ask"),
        ("ln -sf a.txt b.txt", "ask"),
        ("install -m 644 a.txt b.txt", "ask"),
        ("cp conf/.env a.txt", "risky"),
        ("dd if=conf/.env of=a.txt", "risky"),
        ("rm a.txt; nightdesk undo x", "firm"),
    ],
)
def test_the_rest_of_the_call_is_judged_as_usual(verdict, project, command, held):
    assert level(verdict(command, project, profile="edit").if_held) == held


def test_a_checkpoint_lets_nothing_through_but_destroying_in_the_project(verdict):
    for command in NEED_A_PERSON:
        found = verdict(command, profile="commit")
        if found.if_held and found.if_held.verdict == "allow":
            assert all(within(stake.path, "/home/user/repo") for stake in found.stakes), command
            assert any(w in command for w in ("rm ", "> ", "checkout", "restore", "cp ")), command


@pytest.mark.parametrize(
    ("command", "settings"),
    [
        ("rm a.txt", {"ask": ["Bash(rm *)"]}),
        ("rm -r -f src", {"deny": ["rm -rf *"]}),
        ("echo x > src/a.py", {"ask": ["Write(src/**)"]}),
        ("rm -r src", {"deny": ["Write(*.py)"]}),
        ("git checkout .", {"deny": ["Write(src/a.py)"]}),
        ("git clean -fd", {"ask": ["Write(notes.md)"]}),
        ("cp -r new/. .", {"deny": ["Write(src/a.py)"]}),
        ("cp a.txt conf/.env", {}),
        ("rm -r .agent", {}),
        ("rm -r docs", {}),
        ("git clean -fd", {}),
        ("git checkout -- .agent", {}),
    ],
)
def test_rules_guards_and_protected_paths_still_win(verdict, project, command, settings):
    if not settings:
        plant(project, {".agent/settings.json": "{}", "docs/.agent/settings.json": "{}"})
    found = verdict(command, project, profile="commit", **settings)
    assert level(found.if_held or found) in ("risky", "firm", "deny"), found


def test_a_denied_path_is_not_deleted_another_way(verdict, project):
    denied = (str(project / "src/a.py"),)
    for command in ("rm -r src", "git checkout .", "rm src/*"):
        found = verdict(command, project, profile="edit", denied=denied)
        assert (found.if_held or found).verdict == "ask", command


def test_these_rules_have_every_deleting_command_asked_about(verdict, project):
    ask = [
        *("rm *", "rmdir *", "unlink *", "truncate *", "dd *", "find * -delete"),
        *("git rm *", "git clean *", "git restore *", "git checkout *"),
    ]
    for command, _ in DELETES + DISCARDS:
        if not command.startswith((": >", "cp ")):
            found = verdict(command, project, profile="commit", ask=ask)
            assert level(found.if_held or found) == "firm", command
    assert verdict("find src -name '*.py'", project, ask=ask).verdict == "allow"


@pytest.mark.parametrize(
    ("command", "rules"),
    [
        ("rm -r build", {"allow": ["rm *"]}),
        ("git checkout -- a.txt", {"allow": ["git checkout *"]}),
        ("sed -i.txt s/a/b/ a.txt a", {"allow": ["sed *"]}),
        ("echo x > build/log.txt", {"allow": ["Write(build/**)"]}),
        ("pytest --junitxml=build/log.txt", {"granted": ["pytest *"]}),
        ("cp a.txt b.txt", {"granted": ["cp a.txt b.txt"]}),
    ],
)
def test_an_allow_rule_needs_no_checkpoint(verdict, project, command, rules):
    found = verdict(command, project, **rules)
    assert (found.verdict, found.only_reads) == ("allow", False), found


def test_a_rule_for_writing_does_not_take_a_delete_off_the_stakes(verdict, project):
    found = verdict("rm build/log.txt", project, profile="edit", allow=["Write(build/**)"])
    assert (level(found), stakes(found, project)) == ("risky", {"build/log.txt"})


def test_every_offered_rule_lets_its_call_through(verdict, project):
    for command, _ in DELETES + OVERWRITES + DISCARDS:
        if rules := verdict(command, project, profile="edit").rules:
            assert verdict(command, project, profile="edit", granted=rules).verdict == "allow"


@pytest.mark.parametrize(
    ("command", "profile", "adopted"),
    [
        ("rm a.txt && make docs", "edit", "Bash(make docs)"),
        ("echo x > src/a.py", "read", "Edit(src/**)"),
    ],
)
def test_a_runs_adopted_rules_count_once_it_is_held(verdict, project, command, profile, adopted):
    found = verdict(command, project, profile=profile, adopted=(adopted,))
    assert (level(found), level(found.if_held), len(found.stakes)) == ("risky", "allow", 1)


def test_a_file_tool_has_stakes_only_where_it_deletes(verdict, project):
    def patch(line):
        text = f"*** Begin Patch\n*** {line}\n*** End Patch"
        return verdict(codex("apply_patch", project, command=text), project, profile="edit")

    write = claude("Write", project, file_path="build/log.txt", content="x")
    assert verdict(write, project, profile="edit").verdict == "allow"
    assert verdict(write, project, profile="edit", host="laptop").verdict == "allow"
    assert patch("Update File: build/log.txt").verdict == "allow"
    deleted = patch("Delete File: a.txt")
    assert (level(deleted), level(deleted.if_held)) == ("risky", "allow")
    assert stakes(deleted, project) == {"a.txt"}
    assert stakes(patch("Delete File: links/notes"), project) == {"notes.md", "links/notes"}
    assert patch("Delete File: ../outside/kept").if_held is None


def test_secrets_are_masked_in_both_verdicts(verdict, project):
    found = verdict("rm a.txt; API_TOKEN=hunter2secret; ./$API_TOKEN", project, profile="edit")
    assert "hunter2secret" not in repr(found) and "is not a program" in found.if_held.reason


@pytest.mark.parametrize("command", ["mv docs/* src", "cp docs/* src && rm -r docs", "rm docs/*"])
def test_a_thousand_files_fit_into_the_budget(verdict, project, command):
    plant(project, {f"docs/{number}.md": "x" for number in range(1000)})
    assert verdict(command, project, profile="edit").if_held.verdict == "allow"


def contents(root):
    files = (path for path in root.rglob("*") if ".git" not in path.parts)
    return {
        str(path): os.readlink(path) if path.is_symlink() else path.read_bytes()
        for path in files
        if path.is_symlink() or path.is_file()
    }


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_a_real_shell_destroys_nothing_but_the_stakes(verdict, project, shell):
    """Lines of several commands are run in a copy of the project, which has no way out."""
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    chance = random.Random(3)
    names = ["a.txt", "notes.md", "src", "src/", "docs", "x", "x/", "x/a.py", "x/kept", "*.txt"]
    names += ["src/*", "links", "links/out", "links/notes", "links/src/", "new/.", "x/*", "empty"]
    forms = ["rm -rf {}", "mv {} {}", "cp {} {}", "cp -r {} {}", "echo y > {}", "mkdir -p {}"]
    forms += ["sed -i s/a/b/ {}", "ls | tee {}", "truncate -s 1 {}"]
    world = project.parent
    spare = world.with_name(f"{world.name}-spare")
    subprocess.run(["cp", "-a", world, spare], check=True)
    before = contents(world)
    tried = 0
    while tried < 120:
        steps = chance.choices(forms, k=chance.randint(1, 3))
        line = "; ".join(step.format(*chance.choices(names, k=2)) for step in steps)
        found = verdict(line, project, profile="edit")
        if (found.if_held or found).verdict != "allow":
            continue
        tried += 1
        subprocess.run([shell, "-c", line], cwd=project, input=b"", capture_output=True)
        after = contents(world)
        for path in {*before, *after}:
            if before.get(path) != after.get(path):
                assert within(path, str(project)), (line, path)
                assert found.changes_more or any(within(path, c) for c in found.changes), line
                is_held = any(within(path, stake.path) for stake in found.stakes)
                assert is_held or not before.get(path), (line, path)
        shutil.rmtree(world)
        subprocess.run(["cp", "-a", spare, world], check=True)


def test_policy_check_says_what_a_checkpoint_would_change(desk, project):
    check = ("policy", "check", "--cwd", str(project), "--profile", "edit")
    assert "once a checkpoint holds" in desk.cli(*check, "rm a.txt", status=1).stdout
    for command, if_held in (("rm a.txt", "allow"), ("rm -r .git", None)):
        reply = json.loads(desk.cli(*check, command, "--json", status=1).stdout)
        assert (reply["verdict"], reply["if_held"]) == ("ask", if_held)
    reply = json.loads(desk.cli(*check, "--stdin", stdin='{"command": "ls > a.txt"}').stdout)
    assert reply == {"verdict": "ask", "reason": "it overwrites a.txt", "if_held": "allow"}
