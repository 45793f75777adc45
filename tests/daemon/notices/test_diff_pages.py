from hypothesis import given
from hypothesis import strategies as st

from daemon.base.patches import by_file
from daemon.execution.git import changes_between
from daemon.notices.diff_pages import PAGE_BYTES, heading, lines_of, pages
from tests.sentinels.loop.stage import git, repository


def test_gits_headers_become_words_and_every_changed_line_stays(tmp_path):
    repository(tmp_path, sql="a\n-- note\nb\n", run="x\n", old="same\n", gone="bye\n")
    (tmp_path / "sql").write_text("a\n++ more\nb\n")
    (tmp_path / "run").chmod(0o755)
    (tmp_path / "old").rename(tmp_path / "new")
    (tmp_path / "gone").unlink()
    (tmp_path / "logo").write_bytes(b"\0\1")
    git(tmp_path, "add", "-A")
    git(tmp_path, "commit", "-qm", "Change")
    files = by_file(changes_between(str(tmp_path), "HEAD^", "HEAD").diff)
    assert {heading(file): list(lines_of(file)) for file in files} == {
        "gone +0 -1 (deleted)": ["-bye"],
        "logo (binary) (new)": [],
        "new +0 -0 (was old)": [],
        "run +0 -0": ["[It is now executable.]"],
        "sql +1 -1": ["@ line 1", " a", "--- note", "+++ more", " b"],
    }


@given(st.lists(st.tuples(st.sampled_from("x😀"), st.integers(0, 2000)), min_size=1))
def test_pages_fit_and_leave_nothing_out(shapes):
    lines = ["+" + letter * length for letter, length in shapes]
    found = pages(lines)
    assert all(len(page.encode()) <= PAGE_BYTES + 10 for page in found)
    assert "\n".join(found).replace("\n↪", "") == "\n".join(lines)
