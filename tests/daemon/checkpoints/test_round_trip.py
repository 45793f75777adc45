"""Whatever is done to a tree is taken back byte for byte."""

import os
import shutil
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from daemon.checkpoints.archive.merging import without_edit
from tests.checkouts import shell, tree
from tests.daemon.checkpoints.archives import Kept

NAMES = [
    *(
        "a",
        "a.b",
        "a0",
        "A",
        "with space",
        " ",
        "-rf",
        "new\nline",
        "tab\t",
        'q"uote',
        "back\\slash",
    ),
    *("*", "[x]", ":(top)x", "!", "é", "e\u0301", "日本", os.fsdecode(b"\xff\xfe"), "x" * 255),
    *(".gitattributes", ".gitmodules", "HEAD"),
]
CONTENTS = [
    b"",
    b"one\n",
    b"two\n",
    b"one\r\ntwo\r\n",
    b"no end",
    b"\0\xff",
    b"* text=auto ident\n",
]

paths = st.lists(st.sampled_from(NAMES[:3]) | st.sampled_from(NAMES), min_size=1, max_size=3)
picks = st.integers(0, 1000)
operations = st.one_of(
    st.tuples(st.just("write"), paths, st.sampled_from(CONTENTS) | st.binary(max_size=40)),
    st.tuples(st.just("folder"), paths),
    st.tuples(st.just("link"), paths, st.sampled_from(["a", "..", "/nowhere", "../a0"])),
    st.tuples(st.just("edit"), picks, st.sampled_from(CONTENTS)),
    st.tuples(st.just("delete"), picks),
    st.tuples(st.just("rename"), picks, paths),
    st.tuples(st.just("chmod"), picks, st.sampled_from([0o700, 0o755, 0o775, 0o711, 0o1777])),
)
batches = st.lists(operations, min_size=1, max_size=5)


def remove(path):
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def cleared(root, names):
    """The path, with real folders above it and nothing in its place."""
    path = root
    for name in names[:-1]:
        path /= name
        if path.is_symlink() or not path.is_dir():
            remove(path)
            path.mkdir()
    remove(path / names[-1])
    return path / names[-1]


def apply(root, batch):
    for verb, where, *rest in batch:
        if verb == "write":
            cleared(root, where).write_bytes(*rest)
        elif verb == "folder":
            cleared(root, where).mkdir()
        elif verb == "link":
            cleared(root, where).symlink_to(*rest)
        elif present := sorted(tree(root)):
            change(root, verb, root / present[where % len(present)], *rest)


def change(root, verb, path, argument=None):
    if verb == "delete":
        remove(path)
    elif verb == "rename":
        aside = path.rename(root.parent / "aside")
        aside.rename(cleared(root, argument))
    elif verb == "chmod" and not path.is_symlink():
        path.chmod(argument)
    elif verb == "edit" and path.is_file() and not path.is_symlink():
        before = path.stat()
        path.write_bytes(argument)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))  # as `cp -p` and `tar` do


@settings(max_examples=60)
@given(
    start=st.lists(operations, max_size=8), turns=st.lists(batches, max_size=3), git=st.booleans()
)
def test_any_sequence_of_changes_is_restored_byte_for_byte(start, turns, git):
    with tempfile.TemporaryDirectory() as folder:
        kept = Kept(Path(folder))
        apply(kept.root, start)
        if git:
            shell(kept.root, "git init -q")
        states = [(kept.scan().moment, tree(kept.root))]
        for turn, batch in enumerate([[], *turns], 1):
            kept.call(lambda batch=batch: apply(kept.root, batch), turn)
            states.append((kept.moment, tree(kept.root)))

        assert kept.undo().conflicts == ()
        assert tree(kept.root) == states[0][1]
        assert kept.back_to(kept.before_undo).conflicts == ()
        assert tree(kept.root) == states[-1][1]
        for turn in range(len(states) - 1, 0, -1):
            assert kept.undo(turn).conflicts == ()
            assert tree(kept.root) == states[turn - 1][1]
        assert kept.undo().changes_nothing
        for moment, state in states:
            assert kept.back_to(moment).conflicts == ()
            assert tree(kept.root) == state


line_edits = st.dictionaries(st.integers(0, 7), st.integers(0, 2), max_size=4)


@settings(max_examples=60)
@given(agents=line_edits, owners=line_edits, ending=st.sampled_from([b"\n", b"\r\n"]))
def test_edits_to_different_lines_are_kept_apart(agents, owners, ending):
    """Each edit puts none, one or two lines in the place of one."""
    owners = {line: number for line, number in owners.items() if line not in agents}
    agents = {
        line: max(number, line - 1 in owners or line + 1 in owners)
        for line, number in agents.items()
    }

    def text(*authors):
        lines = [[b"line %d" % line] for line in range(8)]
        for name, edits in authors:
            for line, number in edits.items():
                lines[line] = [b"%s %d %d" % (name, line, one) for one in range(number)]
        return b"".join(line + ending for group in lines for line in group)

    agent, owner = (b"agent", agents), (b"owner", owners)
    with tempfile.TemporaryDirectory() as folder:
        merged = without_edit(text(agent, owner), before=text(), after=text(agent), folder=folder)
    assert merged == text(owner)
