import pytest

from sentinels.activities.project import current_branch, project_identity
from tests.sentinels.checkouts import git, repository, second_checkout


@pytest.fixture
def main(tmp_path):
    return repository(tmp_path / "main")


@pytest.fixture(params=["worktree", "clone", "shallow"])
def other(main, request):
    return second_checkout(main, request.param)


def test_worktrees_and_clones_are_one_project(main, other, tmp_path):
    (other / "deep").mkdir()
    git(tmp_path, "init", "stranger")
    assert project_identity(other / "deep") == project_identity(main) == str(main)
    assert project_identity(tmp_path / "stranger") == str(tmp_path / "stranger")
    assert project_identity(tmp_path) is None


@pytest.mark.parametrize(
    "url",
    [
        "git@example.org:Team/shop.git",
        "https://me:secret@example.org/team/shop/",
        "ssh://git@example.org:2222/team/shop.git",
    ],
)
def test_a_remote_has_one_name_and_no_password(main, url):
    git(main, "remote", "add", "origin", url)
    assert project_identity(main) == "example.org/team/shop"


def test_repositories_that_name_each_other_agree(main, tmp_path):
    git(tmp_path, "clone", main, "copy")
    git(main, "remote", "add", "origin", "../copy")
    assert project_identity(main) == project_identity(tmp_path / "copy") is not None


def test_current_branch(main):
    assert current_branch(main) == "trunk"
    git(main, "checkout", "--detach")
    assert current_branch(main) is None
