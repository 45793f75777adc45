import pytest

from daemon.execution.git import LONGEST_DIFF
from sentinels.loop import checkout
from tests.sentinels.loop.stage import git, repository

pytestmark = pytest.mark.needs("git")


def test_a_snapshot_sees_content_and_commits_and_no_ignored_file(tmp_path):
    repository(tmp_path, **{".gitignore": "cache\n", "a b": "1"})
    base = checkout.baseline(str(tmp_path))
    seen = [checkout.snapshot(str(tmp_path), base)]

    def changes(name, text):
        (tmp_path / name).write_text(text)
        seen.append(checkout.snapshot(str(tmp_path), base))
        return seen[-1] != seen[-2]

    assert changes("a b", "2") and changes("a b", "3") and changes("né", "1")
    assert not changes("a b", "3") and not changes("cache", "x")
    git(tmp_path, "commit", "-qam", "More")
    assert changes("a b", "3")


def test_a_repository_with_no_commit_has_a_diffstat_and_a_long_diff_is_cut(tmp_path):
    git(tmp_path, "init", "-q")
    base = checkout.baseline(str(tmp_path))
    (tmp_path / "big").write_text("a line\n" * 200_000)
    changes = checkout.changes(base)
    assert changes.diffstat == "1 file changed, 200000 insertions(+)"
    assert len(changes.diff) < LONGEST_DIFF + 100
    assert changes.diff.endswith("the limit is 1 MiB.]\n")
