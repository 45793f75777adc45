"""The answer of the bedtime check, as lines for a person. The first is the title."""

import json
from collections.abc import Iterator

from daemon.base.text import count, shorten
from sentinels.night.views import CheckResult, Stop
from sentinels.night.wording import folder

MOST_STOPS = 5

_MARKS = {"problem": "✗", "unknown": "?", "ok": "✓"}  # in the order in which they are listed


def lines(results: list[CheckResult], stops: list[Stop], *, away: bool) -> list[str]:
    title = _verdict(results)
    if away:
        title += " Away is set."
    checks = [
        f"{mark} {result.name}: {result.detail}"
        for state, mark in _MARKS.items()
        for result in results
        if result.state == state
    ]
    return [title, *checks, *_stop_lines(stops)]


def _verdict(results: list[CheckResult]) -> str:
    if problems := sum(result.state == "problem" for result in results):
        return f"Not yet: {count(problems, 'problem')}."
    if unknown := sum(result.state == "unknown" for result in results):
        return f"You can walk away, with {unknown} unknown."
    return "You can walk away."


def _stop_lines(stops: list[Stop]) -> Iterator[str]:
    if stops:
        yield "These calls are common, and would stop and wait:"
    for stop in stops[:MOST_STOPS]:
        place = f"{folder(stop.project)} on {stop.host}" if stop.host else folder(stop.project)
        note = f"{stop.times}×, risky" if stop.risky else f"{stop.times}×"
        yield f"• {place}: {shorten(stop.example, 60)} ({note})"
        if stop.unless_held:
            yield "  It waits only if no checkpoint holds what it destroys, such as ignored files."
        if stop.rules:
            yield f"  allow = {json.dumps(stop.rules, ensure_ascii=False)}"
        elif not stop.unless_held:
            yield f"  {shorten(stop.reason, 100)}"
    if len(stops) > MOST_STOPS:
        yield f"{len(stops) - MOST_STOPS} more: nightdesk bedtime --check --json"
    if any(stop.rules for stop in stops):
        yield 'A rule goes under [policy.projects."PATH"] in config.toml.'
