import pytest

from daemon.events import kinds
from daemon.events.model import Event
from daemon.events.words import Told, told


def event(name, subject=None, after=None, source="core", shadow=False, **detail):
    return Event(
        ts=0, event=name, subject=subject, after=after, source=source, shadow=shadow, detail=detail
    )


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (event("flag.set", "burn", "on", by="web"), ("Flag burn set to on", "", "on the page")),
        (
            event("approval.decided", "a", "denied", summary="rm {x}", by="telegram:1001"),
            ("Denied", "rm {x}", "on Telegram"),
        ),
        (
            event("call.started", summary="ls", verdict="allow", way="allow", reason="it reads"),
            ("Call allowed", "ls · it reads", "by the policy"),
        ),
        (
            event("call.started", summary="ls", verdict="allow", way="deny"),
            ("Call denied", "ls · the work was stopped, paused or at a ceiling", ""),
        ),
        (
            event("call.started", summary="ls", call=None, verdict="deny", way="deny"),  # the pause
            ("Call denied", "ls · the work was stopped, paused or at a ceiling", ""),
        ),
        (
            event("call.started", summary="ls", call=7, verdict="deny", way="deny", reason="no"),
            ("Call denied", "ls · no", "by the policy"),
        ),
        (
            event("budget.reached", "daily_usd", used=61.821, limit=50),
            ("The daily spending ceiling is reached", "$61.82 of $50.00", ""),
        ),
        (
            event("loop.ended", "r", stopReason="max-turns", goal="Fix\nit"),
            ("Run r ended: out of turns", "“Fix it”", ""),
        ),
        (
            event("stall.nudged", source="stall", shadow=True, title="Quiet"),
            ("Sentinel stall would have spoken", "Quiet", ""),
        ),
        (
            event("lamp.switched_on", "porch", seconds="many", reason=[1], by=7),
            ("Lamp: switched on", "porch · 1", "by 7"),
        ),
    ],
)
def test_an_event_says_what_happened_to_what_and_by_whom(given, words):
    assert told(given) == Told(*words)


def test_every_kind_of_the_core_has_words_even_with_no_detail():
    names = [getattr(kind, "event", "") for kind in vars(kinds).values()]
    for name in filter(None, names):
        whole = f"core{name}" if name.startswith(".") else name
        unworded = whole.replace(".", ": ").replace("_", " ").capitalize()
        assert told(event(whole, "it", "done", source=whole.partition(".")[0])).what != unworded
