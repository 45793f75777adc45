"""Tells the prompts that a session gives itself from those that a person types.

Their hook payloads are alike, and taking one for the other would end `away` in the night.
"""

from typing import Any

from daemon.agents.fields import Json, objects, text
from daemon.base.text import fingerprint

_COMPARED = 60  # characters; a Stop payload shortens long prompts


def expected(stop: Json, resets_at: float | None = None) -> dict[str, Any] | None:
    """What may start the next turn unattended: scheduled prompts, or the reset of a quota."""
    crons = objects(stop, "session_crons")
    prompts = [fingerprint(text(cron, "prompt")[:_COMPARED]) for cron in crons]
    return {"prompts": prompts, "resets_at": resets_at} if prompts or resets_at else None


def is_automatic(prompt: str, expecting: Json | None, now: float) -> bool:
    resets_at = expecting["resets_at"] if expecting else None
    return _is_known(prompt, expecting) or (resets_at is not None and now >= resets_at)


def after_refusing(prompt: str, expecting: Json | None) -> Json | None:
    """A reset accounts for one prompt. No turn follows a refused one, to renew what is expected."""
    if expecting is None or _is_known(prompt, expecting):
        return expecting
    return {**expecting, "resets_at": None}


def _is_known(prompt: str, expecting: Json | None) -> bool:
    if prompt.startswith("<"):  # a tag: a background task's report, or a wake-up
        return True
    return expecting is not None and fingerprint(prompt[:_COMPARED]) in expecting["prompts"]
