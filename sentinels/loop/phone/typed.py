"""`/loop merge ID` and the like: the terminal's commands, which must never pass for a goal."""

import re
import sys
from collections.abc import Collection
from dataclasses import dataclass, replace
from difflib import get_close_matches

from daemon.base.text import is_like_an_id
from daemon.plugin import ChatCommand, Invalid, Press, excerpt
from sentinels.loop.model import Run
from sentinels.loop.parts import Loop
from sentinels.loop.phone import review_card
from sentinels.loop.phone.taps import BEGUN, Taps
from sentinels.loop.remote import Runs

_SHOWING = ("show", "review", "status", "list")
_STEERING = ("resolve", "continue", "steer", "move", "release", "stop", "cancel")
VERBS = (*BEGUN, *_SHOWING, *_STEERING, "diff")

_COMMON_VERBS = (*VERBS, "add", "help", "pause", "resume", "kill", "logs", "queue", "undo", "retry")
_NO_SUBJECT_WORDS = """
    all current everything first it last latest loop loops me my now one please queue run runs task
    tasks that the them this
"""
_NO_SUBJECT = frozenset(_NO_SUBJECT_WORDS.split())
_PLACES = {"first": 1, "last": sys.maxsize}
# An id may be copied from a card with what stands around it, or as the name of its branch.
_TYPED = re.compile(
    r"\s*(?P<verb>\w+)\s+(?:(?:run|task)\s+)?[(`'\"“#]*(?:nightdesk/)?(?P<id>\w+)[)`'\"”.,:]*"
    r"(?:\s+(?P<rest>.*))?",
    re.DOTALL | re.IGNORECASE,
)


@dataclass(frozen=True)
class Typed:
    verb: str
    run_id: str
    rest: str = ""


def read(text: str, ids: Collection[str]) -> Typed | None:
    """None for a goal, such as "merge the two parsers". `ids` are those of all runs."""
    if (alone := text.strip().lower()) in ids:
        return Typed("show", alone)
    found = _TYPED.fullmatch(text)
    if not found or found["verb"].lower() not in VERBS:
        return None
    typed = Typed(found["verb"].lower(), found["id"].lower(), (found["rest"] or "").strip())
    word = typed.run_id
    has_digit = any(map(str.isdigit, word))
    if typed.rest:  # "merge branch next" has a word that could be an id
        is_meant = is_like_an_id(word) and has_digit
    else:
        is_meant = is_like_an_id(word) or has_digit or word == "all" or typed.verb == "stop"
    return typed if is_meant or get_close_matches(word, ids, 1, 0.8) else None


def may_be_a_command(text: str) -> bool:
    """For what `read` takes for a goal: one word, an id, or "stop all runs", however mistyped."""
    words = re.findall(r"\S*\w", text[:200].lower())
    if len(words) < 2:
        return True
    has_id = any(is_like_an_id(word) and any(map(str.isdigit, word)) for word in words[:2])
    is_like_a_verb = bool(get_close_matches(words[0], _COMMON_VERBS, 1, 0.75))
    return has_id or (is_like_a_verb and _NO_SUBJECT.issuperset(words[1:]))


def carry_out(loop: Loop, typed: Typed, command: ChatCommand) -> str:
    """Returns the answer, unless that is a card. Raises Refusal."""
    press = Press(id="", by=command.by, text=typed.rest, address=command.address)
    if typed == Typed("release", "all"):
        return Taps(loop).release(press)
    run = loop.records.find(typed.run_id)
    if run is None:
        raise Invalid(
            f"There is no run {excerpt(typed.run_id, 40)!r}, so nothing was done. /loop lists "
            "them. If this is a goal, put its project before it."
        )
    if typed.rest and typed.verb not in _SHOWING:
        return _with_words(loop, typed.verb, run, replace(press, id=run.id))
    return _alone(loop, typed.verb, run, replace(press, id=run.id))


def _alone(loop: Loop, verb: str, run: Run, press: Press) -> str:
    taps = Taps(loop)
    if verb == "drop" and run.status == "queued":
        return taps.stop(press)
    if verb in BEGUN:
        loop.landings.ask(run.id, verb, press.by, press.address)
        return BEGUN[verb]
    if verb == "resolve":
        taps.resolve(replace(press, id=review_card.ending_id(run)))  # it answers by itself
        return ""
    if verb == "diff" and run.status == "ended":
        return taps.diff(replace(press, id=review_card.ending_id(run)))
    if verb == "diff" and run.conversations:
        return Runs(loop).diff(press)
    handlers = {
        "stop": taps.stop,
        "cancel": taps.stop,
        "release": taps.release,
        "continue": taps.ask_for_words,
    }
    return handlers.get(verb, taps.open)(press)


def _with_words(loop: Loop, verb: str, run: Run, press: Press) -> str:
    words = press.text
    if verb == "continue" or (verb == "steer" and run.status != "ended"):
        return Taps(loop).reply(press)
    if verb == "move" and (words.lower() in _PLACES or re.fullmatch(r"[0-9]{1,9}", words)):
        loop.backlog.move(run.id, _PLACES.get(words.lower()) or int(words), press.by)
        return Taps(loop).open(press)
    Taps(loop).open(press)
    return "Nothing was done. Its card shows what can be."
