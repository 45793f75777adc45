"""Patches that git has written, split by file."""

import os
import subprocess

import pytest

from daemon.base.patches import by_file, is_cut
from daemon.execution.git import LONGEST_DIFF, changes_between

ODD_NAMES = ["a b/c b/d", 'say "hi"', "line\ndiff --git a/x b/x", "tab\t", "größe", "back\\slash"]


def git(root, *words):
    identity = ("-c", "user.name=A", "-c", "user.email=a@example.org")
    subprocess.run(["git", *identity, *words], cwd=root, check=True, capture_output=True)


def commit(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink()
        else:
            path.write_bytes(content)
    git(root, "add", "-A")
    git(root, "commit", "--allow-empty", "-m", "work")


@pytest.fixture
def patch(tmp_path):
    git(tmp_path, "init")

    def between(before, after):
        commit(tmp_path, before)
        commit(tmp_path, after)
        return changes_between(str(tmp_path), "HEAD^", "HEAD").diff

    return between


def summary(patch):
    return {one.path: (one.change, one.added, one.removed) for one in by_file(patch)}


def test_each_file_has_its_change_its_counts_and_its_text(patch):
    before = {"gone": b"1\n2\n", "kept": b"a\nb\n", "old name": b"same\n" * 9}
    after = {"gone": None, "kept": b"a\nc\nd", "old name": None, "né": b"same\n" * 9}
    text = patch(before, {**after, "picture": b"\0\1"})

    assert summary(text) == {
        "gone": ("deleted", 0, 2),
        "kept": ("modified", 2, 1),
        "né": ("renamed", 0, 0),
        "picture": ("added", 0, 0),
    }
    files = by_file(text)
    assert [one.old_path for one in files] == ["", "", "old name", ""]
    assert [one.path for one in files if one.binary] == ["picture"]
    assert "".join(one.text for one in files) == text
    assert not is_cut(text)
    assert by_file("") == []


@pytest.mark.parametrize("setting", ["core.quotePath", "diff.noprefix", "diff.mnemonicPrefix"])
def test_odd_names_are_read_back(patch, tmp_path, setting):
    git(tmp_path, "config", setting, "true")
    text = patch({}, dict.fromkeys([*ODD_NAMES, os.fsdecode(b"\xff")], b"x\n"))

    assert summary(text) == dict.fromkeys([*ODD_NAMES, "\\xff"], ("added", 1, 0))


def test_content_cannot_imitate_a_header(patch):
    lines = b"diff --git a/x b/x\n++ b/x\nx\rdiff --git a/y b/y\nBinary files a and b differ\n"
    cut = b"[The rest is left out: the limit is 1 MiB.]\n"
    text = patch({"f": b"-- a/x\n"}, {"f": lines + cut})

    assert summary(text) == {"f": ("modified", 5, 1)}
    assert not (by_file(text)[0].binary or is_cut(text))


def test_a_path_with_several_parts_is_one_file(patch):
    text = patch({"f": b"1\n"}, {"f": None}) + patch({}, {"f": b"2\n3\n"})

    assert summary(text) == {"f": ("modified", 2, 1)}


def test_a_patch_that_is_cut_says_where(patch):
    text = patch({}, {"a": b"1\n", "b": b"a line\n" * (LONGEST_DIFF // 7), "c": b"2\n"})

    assert is_cut(text)
    assert [(one.path, one.cut) for one in by_file(text)] == [("a", False), ("b", True)]
