"""Whose an edit is, when two work in a run's worktree."""

import time

import pytest

from sentinels.activities.work import Work
from sentinels.activities.worktrees import Span, spans_of, survey
from tests.checkouts import make_project, shell
from tests.sentinels.sessions import event


def started(ts, call, **detail):
    return event(ts, "call.started", **{"call": call, "kind": "shell", "way": "allow", **detail})


def finished(ts, call):
    return event(ts, "call.finished", call=call, kind="shell")


@pytest.mark.parametrize(
    ("past", "expected"),
    [
        ([started(1, 7), finished(2, 7)], [Span(1, 2, 0)]),
        ([finished(2, 7)], [Span(0, 2, 0)]),
        ([started(1, 7)], [Span(1)]),
        ([started(1, 7), event(3, "turn.ended")], [Span(1, 3)]),
        ([started(1, 7, way="deny"), started(1, 8, kind="read"), started(1, 9, way="hold")], []),
        ([started(1, 7, way="hold"), event(5, "approval.taken"), finished(6, 7)], [Span(5, 6, 0)]),
    ],
)
def test_a_call_counts_while_it_can_write(past, expected):
    assert spans_of(past, since=0) == expected


@pytest.fixture
def pair(tmp_path):
    shell(
        make_project(tmp_path), "git add -A; GIT_COMMITTER_DATE=2020-01-01T00:00Z git commit -qm x"
    )
    usual = {"number": -1, "label": "", "updated": 0, "checkout": str(tmp_path)}
    return Work(id="run", kind="run", **usual), Work(id="visitor", kind="conversation", **usual)


def during(folder, command, result):
    began = time.time() - 1
    shell(folder, command)
    return Span(began, time.time() + 1, result)


def test_new_odd_and_deleted_files_are_found_and_one_that_is_put_back_is_clean(tmp_path, pair):
    run, _ = pair
    call = during(tmp_path, "mkdir new; touch $'new/odd\\xff\\nname' x.log; rm -r src", 1)
    (run,) = survey([run], {"run": [call]}, {1})
    assert run.files == run.uncommitted == ("new/odd\ufffd\nname", "src/app.py")
    (run,) = survey([run], {"run": [during(tmp_path, "git checkout src", 2)]}, {2})
    assert run.uncommitted == ("new/odd\ufffd\nname",)


def test_a_change_during_the_calls_of_two_is_nobodys(tmp_path, pair):
    call = during(tmp_path, "touch whose", 1)
    found = survey(pair, {"run": [call], "visitor": [Span(call.began)]}, {1})
    assert [work.files for work in found] == [(), ()]


def test_anothers_deletion_is_not_claimed_with_a_new_file_beside_it(tmp_path, pair):
    call = during(tmp_path, "rm NOTES.md", 1)
    pair = survey(pair, {"run": [], "visitor": [call]}, {1})
    found = survey(pair, {"run": [during(tmp_path, "touch new", 2)], "visitor": []}, {2})
    assert [work.files for work in found] == [("new",), ("NOTES.md",)]
