"""The one git runner, on scratch repositories whose config names a program."""

import os
import subprocess

import pytest

from daemon.base.errors import Refusal
from daemon.execution.git import changes_between, git, git_bytes, git_output

pytestmark = pytest.mark.needs("git")

AUTHOR = {
    f"GIT_{role}_{part}": "test" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")
}


def plain_git(folder, *words):
    command = ["git", "-C", folder, *words]
    subprocess.run(command, env=os.environ | AUTHOR, check=True, capture_output=True)


def repository(folder):
    folder.mkdir()
    (folder / "file").write_text("old\n")
    plain_git(folder, "init")
    plain_git(folder, "add", ".")
    plain_git(folder, "commit", "-m", "Begin")
    return folder


@pytest.fixture
def repo(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    return repository(tmp_path / "repo")


@pytest.fixture
def ran(tmp_path):
    return tmp_path / "ran"


@pytest.fixture
def program(tmp_path, ran):
    path = tmp_path / "program"
    path.write_text(f"#!/bin/sh\ntouch '{ran}'\n")
    path.chmod(0o755)
    return path


def use_filter(folder, name, program):
    plain_git(folder, "config", f"filter.{name}.clean", program)
    (folder / ".git/info").mkdir(exist_ok=True)
    (folder / ".git/info/attributes").write_bytes(os.fsencode(f"* filter={name}\n"))
    (folder / "file").write_text("new\n")


def test_no_hook_monitor_or_diff_program_is_run(repo, program, ran):
    for key in ("core.fsmonitor", "diff.external", "diff.x.textconv", "gpg.program"):
        plain_git(repo, "config", key, program)
    plain_git(repo, "config", "commit.gpgSign", "true")
    (repo / ".gitattributes").write_text("* diff=x\n")
    (repo / ".git/hooks").mkdir(exist_ok=True)
    (repo / ".git/hooks/pre-commit").symlink_to(program)
    (repo / "file").write_text("new\n")
    for words in (["status"], ["diff"], ["add", "."], ["commit", "-m", "More"], ["show"]):
        git_output(str(repo), *words, env=AUTHOR)
    assert not ran.exists()


@pytest.mark.parametrize("name", ["x", "a=b", os.fsdecode(b"\xff")], ids=ascii)
def test_no_filter_is_run_whatever_its_name(repo, program, ran, name):
    use_filter(repo, name, program)
    git_output(str(repo), "add", ".")
    assert not ran.exists()


def test_a_callers_own_settings_hold_and_turn_no_filter_on(repo, program, ran):
    use_filter(repo, "x", program)
    config = {"core.abbrev": "12"}
    short = git_bytes(str(repo), "rev-parse", "--short", "HEAD", config=config).stdout
    assert len(short.strip()) == 12
    assert git_bytes(str(repo), "add", ".", config=config).returncode == 0
    assert not ran.exists()


@pytest.mark.parametrize("words", [["add", "--all"], ["status"], ["diff"], ["commit", "-m", "x"]])
def test_no_filter_of_a_submodule_is_run(repo, program, ran, words):
    inner = repository(repo / "inner")
    (repo / ".gitmodules").write_text('[submodule "inner"]\npath = inner\nignore = none\n')
    plain_git(repo, "add", ".")
    plain_git(repo, "commit", "-m", "Add the submodule")
    use_filter(inner, "x", program)
    git_output(str(repo), *words, env=AUTHOR, ok=(0, 1))
    assert not ran.exists()


def test_a_partial_clone_fetches_nothing_even_if_it_allows_the_protocol(repo, program, ran):
    clone = repo.with_name("clone")
    plain_git(repo, "config", "uploadpack.allowFilter", "true")
    plain_git(repo, "clone", "--no-checkout", "--filter=blob:none", repo.as_uri(), clone)
    plain_git(clone, "config", "protocol.file.allow", "always")
    plain_git(clone, "config", "remote.origin.uploadpack", program)
    assert git(str(clone), "cat-file", "blob", "HEAD:file").returncode != 0
    assert not ran.exists()


def test_the_daemons_environment_cannot_point_git_elsewhere(repo, monkeypatch):
    other = repository(repo.with_name("other"))
    monkeypatch.setenv("GIT_DIR", str(other / ".git"))
    assert git_output(str(repo), "rev-parse", "--absolute-git-dir") == str(repo / ".git")


def test_the_owners_own_settings_are_read(repo):
    plain_git(repo, "config", "--global", "core.autocrlf", "input")
    assert git_output(str(repo), "config", "core.autocrlf") == "input"


def test_a_name_that_is_not_utf8_is_exact_as_bytes_and_printable_as_text(repo):
    (repo / os.fsdecode(b"caf\xe9")).touch()
    listing = ("ls-files", "--others", "-z")
    assert git_bytes(str(repo), *listing).stdout == b"caf\xe9\0"
    assert git(str(repo), *listing).stdout == "caf\ufffd\0"


def test_a_failure_names_the_command_and_the_cause(repo):
    with pytest.raises(Refusal, match=r"git show failed: .*nothing"):
        git_output(str(repo), "show", "nothing")


def test_changes_are_measured_against_the_files_or_a_second_revision(repo):
    assert changes_between(str(repo), "HEAD").diffstat == "no changes"
    (repo / "file").write_text("old\nnew\n")
    unsaved = changes_between(str(repo), "HEAD")
    assert unsaved.diffstat == "1 file changed, 1 insertion(+)"
    assert unsaved.diff.endswith("+new\n")
    plain_git(repo, "commit", "-am", "More")
    assert changes_between(str(repo), "HEAD~", "HEAD") == unsaved


def test_the_daemons_git_runs_nothing_that_a_repository_names(tmp_path):
    folder = str(tmp_path)
    trap = f"touch {tmp_path}/.git/ran; cat"
    git(folder, "init")
    for key in ("filter.x.clean", "core.fsmonitor", "diff.x.textconv", "diff.external"):
        git(folder, "config", key, trap)
    (tmp_path / ".gitattributes").write_text("* filter=x diff=x")
    hook = tmp_path / ".git/hooks/pre-commit"
    hook.write_text(f"#!/bin/sh\n{trap}")
    hook.chmod(0o755)
    who = {
        f"GIT_{role}_{part}": "a" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")
    }
    for words in (("add", "."), ("commit", "-m", "x"), ("status",), ("show",)):
        assert git(folder, *words, env=who).returncode == 0
    assert not (tmp_path / ".git/ran").exists()
