import pytest

from daemon.agents.supervision.call_watch import CallWatch
from daemon.events import kinds
from daemon.events.model import Event
from daemon.gate.model import NOT_IN_THIS_FORM

LONG = "git commit -m '" + "word " * 70


@pytest.mark.parametrize(
    ("refused", "put_off", "is_forgotten"),
    [
        ("git commit -am more && git push", ["git push -u origin HEAD:paging"], True),
        ("git -C . push origin $(git branch --show-current)", ["git push origin x"], True),
        (f"{LONG}' && git push", ["git push"], True),
        (f"{LONG}' && git push", ["gh pr create --fill"], False),
        (f"{LONG}…", ["git push"], True),
        (f"{LONG}…", ["terraform apply"], False),
        ("git push\nmake && gh pr create --fill", ["git push origin"], False),
        ("git push\nmake && gh pr create --fill", ["git push origin", "gh pr create -t A"], True),
        ("make && git push -f prod main", ["git push origin main"], False),
        ("gh issue comment 7 --body $(cat a)", ["gh issue comment 7 --body-file a.md"], True),
        ("gh issue comment 7 --body $(cat a)", ["gh issue comment 8 --body hi"], False),
        ("gh issue comment 7 --body $(cat a)", ["gh issue close 7", "git push"], False),
    ],
)
def test_only_a_reworded_call_leaves_the_denials(refused, put_off, is_forgotten):
    watch = CallWatch("r1", {}, lambda _: None)

    def see(summary, **fields):
        call = kinds.CallStarted(run="r1", summary=summary, **fields)
        watch.see(Event(seq=1, ts=1, source="gate", event=call.event, detail=call.to_detail()))

    see(refused, verdict="deny", way="deny", reason=f"{NOT_IN_THIS_FORM}: it is mixed.")
    for command in put_off:
        see(command, verdict="ask", way="put-off")
    assert len(watch.denials) == (0 if is_forgotten else 1)
