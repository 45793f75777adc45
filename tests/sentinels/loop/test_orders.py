"""Which profile a run gets."""

import pytest

from daemon.plugin import Invalid
from sentinels.loop.orders import RunRequest, profile_for


def profile(default, asked=None, *, worktree=True, because=""):
    request = RunRequest(goal="Fix it", agent="a", cwd="/shop", profile=asked, worktree=worktree)
    return profile_for(request, default, because)


def test_a_default_that_may_edit_goes_as_far_as_is_safe():
    for default in ("edit", "commit", "confined"):
        assert profile(default) == "confined"
        assert profile(default, because="no sandbox") == "commit"
        assert profile(default, "edit") == "edit"
    assert (profile("test"), profile("read", "confined")) == ("test", "confined")
    assert profile("edit", worktree=False) == "edit"


def test_confined_is_refused_with_its_cause_where_there_is_no_cell():
    with pytest.raises(Invalid, match="this run has none: no sandbox"):
        profile("edit", "confined", because="no sandbox")
    for default, asked in (("edit", "confined"), ("confined", None)):
        with pytest.raises(Invalid, match="only for a run with `worktree`"):
            profile(default, asked, worktree=False)
