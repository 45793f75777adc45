from tests.crashes.trial import SABOTAGE, trial


def test_every_promise_holds_across_kills(desk, phone):
    broken, counts = trial(desk, phone, kills=8, seed=1)
    assert broken == {}
    assert counts["approvals"] and counts["job runs"] and counts["mails"], counts


def test_the_checks_notice_when_guarantees_are_taken_out(desk, phone):
    broken, _ = trial(desk, phone, kills=8, seed=1, sabotage=list(SABOTAGE))
    assert broken.keys() >= {"unasked", "occurrences", "audit", "orphans"}, broken
