"""What an archive holds and leaves out, and what an undo makes of the hard cases."""

import os
import shutil
import sqlite3
import subprocess
import sys

import pytest

from daemon.base.errors import Refusal
from daemon.checkpoints.archive import diffs, orders, survey
from daemon.checkpoints.archive.merging import without_edit
from tests.checkouts import make_project, shell, tree
from tests.daemon.checkpoints.archives import Kept
from tests.harness import ROOT

NESTED = (
    "mkdir lib; cd lib; git init -q; echo a > a.py; echo out > .gitignore; git add .; "
    "git commit -qm lib; echo draft > draft.txt; echo x > out"
)


@pytest.fixture
def kept(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    kept = Kept(tmp_path, max_file_size=1000)
    make_project(kept.root)
    return kept


def run(kept, command, turn=1):
    kept.call(lambda: shell(kept.root, command), turn)


def paths(files):
    return [file.path for file in files]


@pytest.mark.parametrize(
    ("path", "why"),
    [
        ("NOTES.md", ""),
        ("src", ""),
        ("missing/file", ""),
        (".env", ".env is ignored by git"),
        ("build/out", "build is ignored by git"),
        ("docs", "docs/deep/run.log is ignored by git"),
        (".git/config", ".git is git's own store"),
        ("lib/a.py", ""),
        ("lib/out", "lib/out is ignored by git"),
        ("lib", "lib/.git is git's own store"),
        ("big", "big is larger than `max_file_size`"),
        ("pipe", "pipe is a pipe, a socket or a device"),
    ],
)
def test_it_knows_what_it_does_not_hold(kept, path, why):
    shell(kept.root, "mkdir -p docs/deep; touch docs/deep/run.log; seq 999 > big; mkfifo pipe")
    shell(kept.root, NESTED)
    assert kept.unheld(path) == why


def test_what_git_spares_need_not_be_held(kept):
    assert kept.unheld("", spares_ignored=True) == ""
    shell(kept.root, "seq 999 > src/big")
    assert "src/big is larger" in kept.unheld("", spares_ignored=True)


@pytest.mark.parametrize(
    "rules", [".gitignore", "src/.gitignore", ".git/info/exclude", "../.config/git/ignore"]
)
def test_a_rule_counts_from_the_next_scan_wherever_it_is_written(kept, rules):
    assert kept.unheld("src/notes") == ""
    shell(kept.root, "echo x > src/notes")
    assert kept.unheld("src/notes") == ""
    shell(kept.root, f"mkdir -p $(dirname {rules}); echo notes >> {rules}")
    assert "ignored" in kept.unheld("src/notes")
    shell(kept.root, f"sed -i /notes/d {rules}")
    assert kept.unheld("src/notes") == ""


def test_a_tracked_file_is_held_in_spite_of_a_rule(kept):
    kept.scan()
    shell(kept.root, "echo keep > build/keep; git add -f build/keep")
    assert kept.unheld("build/keep") == "" and "ignored" in kept.unheld("build/out")
    run(kept, "rm build/keep")
    assert paths(kept.undo().restored) == ["build/keep"]


@pytest.mark.parametrize(
    "setup",
    [
        NESTED,
        f"{NESTED}; cd ..; git -c protocol.file.allow=always submodule -q add ./lib; "
        "git submodule -q absorbgitdirs",
        "git worktree add -q lib; echo a > lib/a.py; echo draft > lib/draft.txt",
        "mkdir lib; echo 'gitdir: /gone' > lib/.git; echo a > lib/a.py; echo draft > lib/draft.txt",
    ],
    ids=["clone", "submodule", "worktree", "broken"],
)
def test_the_files_of_a_nested_repository_come_back(kept, setup):
    shell(kept.root, setup)
    before = tree(kept.root)
    run(kept, "rm lib/draft.txt; echo b > lib/a.py")
    assert paths(kept.undo().restored) == ["lib/a.py", "lib/draft.txt"]
    assert tree(kept.root) == before


def test_no_program_runs_that_a_repository_names(kept, tmp_path):
    program = tmp_path / "program"
    program.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\ncat\n")
    program.chmod(0o755)
    shell(kept.root, NESTED)
    keys = "core.fsmonitor core.pager diff.external filter.f.clean filter.f.smudge diff.f.textconv"
    for folder in (kept.root, kept.root / "lib"):
        (folder / ".gitattributes").write_text("* filter=f diff=f merge=f text eol=crlf\n")
        shutil.copy(program, folder / ".git/hooks/post-index-change")
        for key in [*keys.split(), "merge.f.driver", "gpg.program"]:
            shell(folder, f"git config {key} {program}")
        shell(folder, "git config log.showSignature true")
    before = tree(kept.root)
    run(kept, "sed -i 1d src/app.py; echo b >> lib/a.py")
    assert "+b" in kept.changes().diff
    kept.undo()
    assert tree(kept.root) == before and not (tmp_path / "ran").exists()


@pytest.mark.parametrize("command", ["rm .gitignore", "mv build dist", "mv .env settings"])
def test_what_was_ignored_is_never_taken_for_new(kept, command):
    run(kept, command)
    assert "added" not in {file.change for file in kept.changes().files}
    kept.undo()
    contents = [what[1] for what in tree(kept.root).values()]
    assert b"KEY=1\n" in contents and b"binary\n" in contents


def test_a_file_that_was_ignored_and_then_removed_comes_back(kept):
    before = tree(kept.root)
    run(kept, "echo NOTES.md >> .gitignore")
    run(kept, "rm NOTES.md")
    kept.undo()
    assert tree(kept.root) == before


UNIGNORE = "echo '*.pyc' > .gitignore"


@pytest.mark.parametrize(
    "commands",
    [
        ["echo NOTES.md >> .gitignore", "echo edited > NOTES.md"],
        [UNIGNORE, "rm .env"],
        [UNIGNORE, "echo KEY=2 > .env"],
        [UNIGNORE, "rm -r build"],
        [UNIGNORE, "echo new > build/out; echo FROM > build/Dockerfile"],
        [UNIGNORE, "mv build dist", "mv .env dist"],
        ["mv .env aside", "mv aside .env"],
        ["mv build aside", "mv aside build"],
    ],
    ids=lambda commands: "; ".join(commands),
)
def test_what_a_checkpoint_held_comes_back_whatever_git_ignores_later(kept, commands):
    before = tree(kept.root)
    for command in commands:
        kept.catch_up()
        run(kept, command)
    after = tree(kept.root)
    assert kept.changes().left_out == ()
    assert kept.undo().conflicts == () and tree(kept.root) == before
    changes = kept.changes()
    assert list(changes.undone) == paths(changes.files)
    assert kept.redo().conflicts == () and tree(kept.root) == after
    assert kept.undo().conflicts == () and tree(kept.root) == before
    assert kept.back_to(kept.before_undo).conflicts == () and tree(kept.root) == after


def test_an_ignored_file_is_named_although_its_folder_has_changed_sides(kept):
    shell(kept.root, "echo 1 > build/run.log")
    kept.catch_up()
    run(kept, "sed -i /build/d .gitignore")
    run(kept, "rm build/run.log")
    assert paths(kept.changes().left_out) == ["build/run.log"]


def test_what_the_owner_wrote_in_a_newly_ignored_file_stays(kept):
    run(kept, "echo NOTES.md >> .gitignore")
    run(kept, "echo edited > NOTES.md")
    shell(kept.root, "echo 'and mine' >> NOTES.md")
    assert list(dict(kept.undo().conflicts)) == ["NOTES.md"]
    assert (kept.root / "NOTES.md").read_text() == "edited\nand mine\n"


def test_an_ignored_file_that_was_moved_is_named_at_both_ends(kept):
    shell(kept.root, "echo src/results >> .gitignore; echo 1 > src/results")
    kept.catch_up()
    run(kept, "mv src lib; mv .env settings")
    assert [(file.change, file.path) for file in kept.changes().left_out] == [
        ("deleted", ".env"),
        ("added", "lib/results"),
        ("added", "settings"),
        ("deleted", "src/results"),
    ]


def test_an_ignored_file_that_was_moved_and_then_removed_comes_back(kept):
    run(kept, "mv .env settings")
    run(kept, "rm settings")
    assert paths(kept.undo().restored) == ["settings"]
    assert (kept.root / "settings").read_text() == "KEY=1\n"


@pytest.mark.parametrize(
    ("first", "second", "listed"),
    [
        ("echo draft > plan", "rm plan", "deleted"),
        ("echo draft > plan", "echo another > plan", "added"),
    ],
)
def test_the_owners_work_comes_back_that_a_later_turn_wiped_out(kept, first, second, listed):
    run(kept, first)
    shell(kept.root, "echo mine >> plan")
    run(kept, second, turn=2)
    assert [file.change for file in kept.changes().files] == [listed]
    undone = kept.undo()
    assert paths(undone.restored) == paths(undone.in_part) == ["plan"]
    assert (kept.root / "plan").read_text() == "draft\nmine\n" and kept.changes().undone == ()
    assert list(dict(kept.undo().conflicts)) == ["plan"]


def test_a_conflict_with_work_that_still_stands_changes_nothing(kept):
    run(kept, "sed -i 's/line 1$/one/' src/app.py")
    shell(kept.root, "sed -i 's/^one$/mine/' src/app.py")
    run(kept, "sed -i 's/line 9$/nine/' src/app.py", turn=2)
    undone = kept.undo()
    assert undone.changes_nothing and list(dict(undone.conflicts)) == ["src/app.py"]


@pytest.mark.parametrize("calls", [1, 2])
def test_a_repository_that_was_replaced_is_named(kept, calls):
    steps = ["rm -rf .git", "git init -q; git add -A; git commit -qm anew"]
    for command in steps if calls == 2 else ["; ".join(steps)]:
        run(kept, command)
    changes = kept.changes()
    assert paths(changes.left_out) == [".git"] and changes.commits == ()


def test_a_reflog_that_was_emptied_is_no_loss_of_history(kept):
    run(kept, "git reflog expire --expire=now --all; git commit -qam more")
    changes = kept.changes()
    assert changes.left_out == () and len(changes.commits[0].made) == 1


@pytest.mark.parametrize(("limit", "value"), [("BATCH_FILES", 2), ("BATCH_BYTES", 20)])
def test_a_diff_is_the_same_however_it_is_batched(kept, monkeypatch, limit, value):
    write = "for n in 1 2 3 4 5; do echo {} $n > part$n; done"
    (kept.root / "gone").write_text("gone\n")
    subprocess.run(write.format("old"), shell=True, cwd=kept.root, check=True)
    run(kept, write.format("new") + "; rm gone")
    at_once = kept.changes()
    monkeypatch.setattr(diffs, limit, value)
    assert kept.changes() == at_once
    assert (at_once.insertions, at_once.deletions) == (5, 6)
    assert "+++ b/part5\n@@ -1 +1 @@\n-old 5\n+new 5\n" in at_once.diff


def test_a_change_of_rules_is_no_change_of_the_files_under_them(kept):
    kept.catch_up()
    run(kept, "echo NOTES.md > .gitignore")
    assert kept.changes().left_out == ()


def test_nothing_is_overwritten_that_the_undo_could_not_give_back(kept):
    run(kept, "seq 999 > NOTES.md")
    undone = kept.undo()
    assert "larger than" in dict(undone.conflicts)["NOTES.md"]
    assert (kept.root / "NOTES.md").read_text().endswith("999\n")
    shell(kept.root, "mv NOTES.md ..")
    kept.undo()
    assert (kept.root / "NOTES.md").read_text() == "my notes\n"


def test_an_undo_never_writes_through_a_link(kept, tmp_path):
    (tmp_path / "outside").mkdir()
    run(kept, "rm src/app.py")
    shell(kept.root, "rmdir src; ln -s ../outside src")
    assert kept.undo().conflicts == (("src/app.py", "src is no longer a folder"),)
    assert not any((tmp_path / "outside").iterdir())


def test_a_folder_that_the_agent_made_stays_for_the_owners_file(kept):
    run(kept, "mkdir new; echo a > new/agents")
    shell(kept.root, "echo b > new/mine")
    assert kept.undo().conflicts == ()
    assert os.listdir(kept.root / "new") == ["mine"]


def test_a_mode_and_an_edit_are_kept_apart(kept):
    run(kept, "chmod +x NOTES.md; echo more >> README.md")
    shell(kept.root, "echo mine >> NOTES.md; chmod 600 README.md")
    kept.undo()
    found = tree(kept.root)
    assert found["NOTES.md"] == (0o100644, b"my notes\nmine\n")
    assert found["README.md"] == (0o100600, b"A shop.\nNot committed.\n")


def test_an_edit_that_keeps_size_and_time_is_seen(kept):
    run(kept, "touch -r NOTES.md ../time; echo 'MY NOTES' > NOTES.md; touch -r ../time NOTES.md")
    assert paths(kept.changes().files) == ["NOTES.md"]


@pytest.mark.parametrize(
    ("before", "after", "present", "merged"),
    [
        (b"a\nb\n", b"A\nb\n", b"A\nB\n", b"a\nB\n"),
        (b"a\r\nb\r\n", b"A\r\nb\r\n", b"A\r\nb\r\nc\r\n", b"a\r\nb\r\nc\r\n"),
        (b"a\nb", b"a\nB", b"a\nB\nc\n", b"a\nb\nc\n"),
        (b"\xe9\nb\n", b"\xe8\nb\n", b"\xe8\nc\n", b"\xe9\nc\n"),
        (b"a\nb\n", b"A\nb\n", b"AA\nb\n", None),
        (b"a\nb\nc\n", b"a\nc\n", b"a\nx\nc\n", None),
        (b"\0a\nb\n", b"\0A\nb\n", b"\0A\nB\n", None),
    ],
)
def test_one_edit_is_taken_out_of_a_text(tmp_path, before, after, present, merged):
    assert without_edit(present, before=before, after=after, folder=str(tmp_path)) == merged


def test_a_checkout_past_its_room_leaves_out_the_largest(tmp_path):
    kept = Kept(tmp_path, max_size=4 * 2**20)
    (kept.root / "notes").write_text("mine")
    (kept.root / "large").write_bytes(bytes(700_000))
    (kept.root / "smaller").write_bytes(bytes(600_000))
    assert kept.scan().crowded
    assert kept.unheld("notes") == kept.unheld("smaller") == ""
    assert "past the room" in kept.unheld("large")


def test_a_checkout_with_too_many_names_says_so(kept, monkeypatch):
    monkeypatch.setattr(survey, "MOST_NAMES", 20)
    shell(kept.root, "mkdir many; cd many; touch $(seq 30)")
    assert kept.scan().crowded
    assert "past the number of files" in kept.unheld("many/1") and kept.unheld("NOTES.md") == ""


def test_forgetting_frees_old_contents_and_keeps_later_ones(kept):
    run(kept, "echo second > NOTES.md")
    middle = kept.moment
    run(kept, "echo third > NOTES.md", turn=2)
    orders.forget_before(kept.place, middle)
    with pytest.raises(Refusal, match="no longer kept"):
        kept.undo(1)
    kept.undo(2)
    assert (kept.root / "NOTES.md").read_text() == "second\n"


def test_a_damaged_content_is_never_written_to_the_checkout(kept):
    run(kept, "echo new > NOTES.md")
    archive = sqlite3.connect(f"{kept.place.folder}/archive.db", isolation_level=None)
    archive.execute("UPDATE contents SET packed = (SELECT max(packed) FROM contents)")
    archive.close()
    with pytest.raises(Refusal, match="is damaged"):
        kept.undo()
    assert (kept.root / "NOTES.md").read_text() == "new\n"


WITHOUT_PRIVILEGE = """
import pathlib, sys
from tests.checkouts import make_project, shell, tree
from tests.daemon.checkpoints.archives import Kept
kept = Kept(pathlib.Path(sys.argv[1]))
make_project(kept.root)
before = tree(kept.root)
kept.call(lambda: shell(kept.root, "echo x > src/app.py; chmod 555 src; chmod 0 NOTES.md"))
assert kept.undo().conflicts == () and tree(kept.root) == before
shell(kept.root, "echo x > closed; chmod 0 closed")
assert kept.unheld("closed") == "closed is not readable"
"""


def test_modes_that_shut_the_owner_out_are_taken_back(tmp_path):
    as_a_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    command = [sys.executable, "-c", WITHOUT_PRIVILEGE, tmp_path]
    subprocess.run([*(as_a_user if os.getuid() == 0 else []), *command], cwd=ROOT, check=True)
