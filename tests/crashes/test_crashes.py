import pytest

from tests.crashes import attached, backlog, confined
from tests.crashes.trial import SABOTAGE, trial


def test_every_promise_holds_across_kills(desk, phone, matrix):
    broken, counts = trial(desk, phone, matrix, kills=8, seed=1)
    assert broken == {}
    assert all(counts[work] for work in ("approvals", "job runs", "mails", "undos")), counts
    assert counts["loop runs"] > 1, counts


def test_the_checks_notice_when_guarantees_are_taken_out(desk, phone, matrix):
    # So few kills may meet no tap in Matrix, and one that is lost would hold up the other work.
    sabotage = [name for name in SABOTAGE if name != "room"]
    broken, _ = trial(desk, phone, matrix, kills=8, seed=1, sabotage=sabotage)
    assert broken.keys() >= {"unasked", "occurrences", "audit", "orphans"}, broken


@pytest.mark.needs("bwrap")
def test_confined_runs_keep_their_work_and_their_pushes_across_kills(desk):
    broken, counts = confined.trial(desk, kills=4, seed=1)
    assert broken == {}
    assert counts.keys() & {"succeeded", "unknown"}, counts


@pytest.mark.needs("bwrap")
def test_lost_work_and_a_denied_push_that_runs_are_noticed(desk):
    broken, _ = confined.trial(desk, kills=0, seed=1, sabotage=list(confined.SABOTAGE))
    assert broken.keys() >= {"lost work", "pushes without an Allow"}, broken


@pytest.mark.needs("bwrap")
def test_no_task_and_no_landing_is_lost_or_half_done_across_kills(desk):
    broken, counts = backlog.trial(desk, kills=5, seed=1)
    assert broken == {}
    assert counts["tasks"] >= 5, counts


@pytest.mark.needs("bwrap")
def test_a_queue_that_a_restart_forgets_is_noticed(desk, monkeypatch):
    monkeypatch.setattr(backlog, "WAITING", 10)  # so that some are left, however fast they go
    broken, _ = backlog.trial(desk, kills=1, seed=1, sabotage=["queue"])
    assert "lost tasks" in broken, broken


@pytest.mark.needs("claude", "codex", "gemini", "opencode")
@pytest.mark.timeout(600)
def test_no_risky_call_of_a_real_agent_runs_across_kills(desk):
    broken, counts = attached.trial(desk, kills=6, seed=1)
    assert broken == {}
    assert counts["refused with no daemon"] >= 4, counts


@pytest.mark.needs("claude", "codex", "gemini", "opencode")
def test_risky_calls_are_noticed_when_hooks_cannot_tell_that_the_owner_is_away(desk):
    broken, _ = attached.trial(desk, kills=1, seed=1, sabotage=["markers"])
    assert broken.keys() >= {"risky calls", "never refused"}, broken
