"""The names and codes of the JSON, in the words that a chat, the page and a terminal use."""

import re
from datetime import datetime, tzinfo

CONTEXT_IS_FULL = "the agent's context is full"

_HOW = {
    "web": "on the page",
    "api": "by you",  # with the owner's token, which the command line also uses
    "owner": "by you",
    "cli": "at the command line",
    "hand": "by hand",
    "terminal": "at the agent's terminal",
    "policy": "by the policy",
    "timeout": "for lack of an answer",
    "agent": "by the agent",
    "asker": "by whoever asked",
    "budget": "by the budget",
    "pause": "by the pause",
    "run": "by its run",
}
_FAILURES = {
    # Of a turn.
    "rate-limit": "the agent's usage limit is reached",
    "login": "the agent needs a login",
    "error": "the agent ran into an error",
    "interrupted": "interrupted",
    # Of a run.
    "max-turns": "out of turns",
    "budget-halt": "stopped at a ceiling",
    "spawn-failure": "failed",
    "handle-capture-failure": "could not be resumed",
    "turn-timeout": "a turn took too long",
    "login-expired": "the agent needs a login",
}
_CEILINGS = {
    "daily_usd": "daily spending ceiling",
    "weekly_usd": "weekly spending ceiling",
    "run_usd": "spending ceiling of a run",
    "turn_usd": "spending ceiling of a turn",
    "daily_tokens": "daily token ceiling",
    "weekly_tokens": "weekly token ceiling",
    "run_tokens": "token ceiling of a run",
    "turn_tokens": "token ceiling of a turn",
    "five_hour_percent": "ceiling on the five-hour quota",
    "weekly_percent": "ceiling on the weekly quota",
    "reserve_percent": "ceiling that keeps quota for your morning",
    "maxUsd": "run's own spending cap",
    "metered_usd": "cap on a run that is billed by the token",
}
_FULL_CONTEXT = re.compile(
    r"(prompt|input) is too long|context[ _-]?(window|length|limit)|input token count", re.I
)
_NAMED_CEILING = re.compile(rf"(?<=\b[Tt]he )ceiling ({'|'.join(_CEILINGS)})\b")
_NAMED_PERSON = re.compile(
    r"\b((?:[Ss]topped|Dropped|denied) )by (web|api|owner|cli|\w+:\S*[^\s.\]])(?!\w)"
)


def how(by: str | None) -> str:
    """To follow a verb: "Allowed on Telegram", "Denied by the policy".

    A person in a chat is "CHAT:USER". Several may be listed, so that is never called "you".
    """
    place, is_in_chat, name = (by or "").partition(":")
    if place == "job":
        return f"by the job {name}"
    return f"on {place.capitalize()}" if is_in_chat else _HOW.get(place, f"by {place or 'nobody'}")


def failure(code: str, error: str = "") -> str:
    """Why a turn or a run ended. "done", "stalled" and "cancelled" are words already."""
    if code in ("error", "spawn-failure") and _FULL_CONTEXT.search(error[:2000]):
        return CONTEXT_IS_FULL
    return _FAILURES.get(code, code)


def ceiling(key: str) -> str:
    """To follow "the"."""
    return _CEILINGS.get(key, f"ceiling {key}")


def sentence(stored: str) -> str:
    """One of nightdesk's own that is also a value in the JSON, and so names keys and ids."""
    worded = _NAMED_CEILING.sub(lambda found: ceiling(found[1]), stored)
    return _NAMED_PERSON.sub(lambda found: found[1] + how(found[2]), worded)


def usd(amount: float) -> str:
    return f"${amount:,.2f}"


def when(moment: float, zone: tzinfo) -> str:
    return datetime.fromtimestamp(moment, zone).strftime("%a %H:%M %Z")
