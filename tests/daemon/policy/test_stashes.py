"""A pop is risky if it may take an entry that the conversation did not make."""

import pytest

from daemon.policy.model import NeedsTime
from tests.checkouts import make_project, shell
from tests.daemon.policy.helpers import level

EDIT = "echo more >> README.md"
BOTH = "git stash; git stash pop"


@pytest.fixture
def repo(tmp_path):
    """Clean, with the owner's work in its stash."""
    root = make_project(tmp_path.resolve() / "repo")
    shell(root, "git commit -qam more; git stash push -qum mine")
    return root


@pytest.fixture
def judged(verdict, repo):
    return lambda line, **given: verdict(line, repo, profile="commit", **given)


def lost_by(repo, line):
    """Whether running it takes the owner's entry."""
    shell(repo, f"set +e; {line}\ntrue")
    return "mine" not in shell(repo, "git stash list")


@pytest.mark.parametrize(
    ("before", "line"),
    [
        (":", "git stash; ls; git stash pop"),
        (":", "git stash pop -q stash@{0}"),
        (":", "git stash branch new"),
        (":", "git stash branch 1 0"),
        (":", "git -C src stash pop"),
        (":", "sh -c 'git stash pop'"),
        ("touch new", BOTH),
        ("touch new; git add -N new", "git stash; git commit -qam x; git stash pop"),
        (EDIT, "git stash --staged; git stash pop"),
        (EDIT, "git stash; git stash pop 1"),
        (EDIT, "git stash -- src; git stash pop"),
        (EDIT, "git commit -qam x; git stash; git stash pop"),
        (EDIT, "git restore README.md; git stash; git stash pop"),
        (EDIT, "git stash; git stash pop; git commit -qam x; git stash pop"),
        (EDIT, "git stash; for n in 1 2; do git stash pop; git commit -qam x; done"),
        (EDIT, "git stash; echo a b | xargs -n1 sh -c 'git stash pop; git commit -qam x'"),
        (EDIT, "false && git stash; git commit -qam x; git stash pop"),
        (EDIT, "cd gone && git stash; git commit -qam x; git stash pop"),
        (EDIT, "true || git stash && git commit -qam x && git stash pop"),
        (EDIT, "false && git stash || git commit -qam x && git stash pop"),
        (EDIT, "if false; then git stash; fi; git commit -qam x; git stash pop"),
        (
            "echo '* filter=up' > .git/info/attributes; git config filter.up.clean 'tr a-z A-Z'; "
            "git add --renormalize .; git commit -qm up; touch -d yesterday README.md",
            BOTH,
        ),
    ],
)
def test_a_line_that_takes_the_owners_entry_is_risky(judged, repo, before, line):
    shell(repo, before)
    found = judged(line)
    found = found.if_held or found
    assert level(found) == "risky" and not found.rules
    assert "stash entry that this conversation did not make" in found.reason
    assert lost_by(repo, line)


@pytest.mark.parametrize(
    ("before", "line"),
    [
        (EDIT, "git stash; ls; git stash pop"),
        (EDIT, "git stash push -m 'a try' >/dev/null 2>&1 && ls || true; git stash pop stash@{0}"),
        (EDIT, "cd src && git stash -q 2>&1 | tail -1 && ls; git stash pop"),
        (EDIT, "git status && git stash && git stash pop"),
        (EDIT, "bash -c 'git stash; git stash pop'"),
        (f"{EDIT}; git add -u", "git stash --staged; git stash pop --index"),
        ("touch new", "git stash -u; git stash pop"),
        (":", "git stash apply"),
    ],
)
def test_a_line_that_pops_what_it_has_stashed_is_allowed(judged, repo, before, line):
    shell(repo, before)
    assert level(judged(line)) == "allow"
    assert not lost_by(repo, line)


def test_with_no_other_entry_any_pop_is_allowed(judged, repo):
    shell(repo, "git stash clear")
    assert level(judged(f"{EDIT}; {BOTH}; for n in 1 2; do git stash pop; done")) == "allow"


def test_own_entries_count_where_they_lie(judged, repo):
    shell(repo, f"{EDIT}; git stash -qm own; {EDIT}; git stash -qm later")
    own = (shell(repo, "git rev-parse stash@{1}").strip(),)
    levels = [level(judged(f"git stash pop {at}", stashes=own)) for at in ("", "1", "2", "stash")]
    assert levels == ["risky", "allow", "risky", "risky"]


def test_a_worktree_shares_the_stash(verdict, repo):
    shell(repo, "git worktree add -q ../tree")
    assert level(verdict(BOTH, repo.parent / "tree", profile="commit")) == "risky"


def test_only_a_rule_that_the_owner_spelled_out_answers_for_their_entry(judged):
    assert level(judged("git stash pop", allow=["git stash pop"])) == "allow"
    assert level(judged("git stash pop 0", allow=["git stash pop"])) == "risky"
    assert level(judged("git stash pop", allow=["git *"], granted=["git stash pop"])) == "risky"


def test_a_stash_that_cannot_be_read_may_be_anyones(judged, repo):
    assert "cannot be told whose" in judged("git stash pop", host="laptop").reason
    assert level(judged("git stash pop", host="laptop", allow=["git stash pop"])) == "allow"
    (repo / ".git/logs/refs/stash").write_text("nonsense")
    assert "cannot be told whose" in judged("git stash pop").reason


def test_git_is_never_asked_on_the_event_loop(judged):
    with pytest.raises(NeedsTime):
        judged(BOTH, quick=True)
