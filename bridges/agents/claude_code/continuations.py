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
    if prompt.startswith("<"):  # a tag: a background task's report, or a wake-up
        return True
    if expecting is None:
        return False
    has_reset = expecting["resets_at"] is not None and now >= expecting["resets_at"]
    return has_reset or fingerprint(prompt[:_COMPARED]) in expecting["prompts"]
