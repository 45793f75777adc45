import re
import time
from pathlib import Path

import pytest

from daemon.base import attachments
from daemon.base.home import Home
from daemon.base.masking import mask
from daemon.conversations.inbox import labelled


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / ".nightdesk")


def path_in(words):
    return Path(re.search(r"for you to read: (\S+)", words)[1])


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("../../.ssh/authorized_keys", "authorized_keys"),
        ("C:\\Users\\me\\a b.txt", "a_b.txt"),
        ("-rf $(id)`x`;\n].sh", "rf_id_x_.sh"),
        ("\u202egnp.exe", "gnp.exe"),
        ("..", "file"),
        ("\0", "file"),
        ("отчёт.pdf", "отчёт.pdf"),
        ("𝒳" * 300 + ".png", "𝒳" * 46 + ".png"),
        ("password.txt", "password.txt"),
    ],
)
def test_a_name_is_made_harmless(home, given, kept):
    words = mask(attachments.keep(home, "my token", [(given, b"x")]))
    path = path_in(attachments.deliver(home, words, "run-a"))
    assert path.parent == attachments.folder(home, "run-a") and path.name[13:] == kept
    assert path.read_bytes() == b"x" and path.stat().st_mode & 0o777 == 0o400


def test_a_file_belongs_to_whoever_gets_it_first(home):
    words = attachments.keep(home, "Look", [("a.txt", b"x")])
    first = attachments.deliver(home, words, "run-a")
    assert attachments.deliver(home, words, "run-a") == first
    assert "gone to another agent" in attachments.deliver(home, words, "run-b")


def test_old_files_are_pruned_wherever_they_lie(home, tmp_path):
    unclaimed, own, moved = (attachments.keep(home, "", [("a.txt", b"x")]) for _ in range(3))
    paths = [
        path_in(attachments.deliver(home, own, "run-a")),
        path_in(attachments.deliver(home, moved, "conversation-b", tmp_path)),
    ]
    (precious := tmp_path / "precious").touch()
    (paths[0].parent / "planted").symlink_to(precious)
    attachments.prune(home, time.time() + 13 * 86400)
    assert all(path.exists() for path in paths)
    attachments.prune(home, time.time() + 15 * 86400)
    assert not any(path.parent.exists() for path in paths) and precious.exists()
    assert "no longer kept" in attachments.deliver(home, unclaimed, "run-a")


def test_only_the_owners_words_carry_a_file(home):
    words = attachments.keep(home, "", [("photo.jpg", b"x")])
    for origin in ("peer", "job", "sentinel", "undo"):
        passed_on = labelled(origin, "someone", words)
        assert attachments.deliver(home, passed_on, "run-b") == passed_on
    assert "for you to read" in attachments.deliver(home, labelled("owner", "", words), "run-a")
