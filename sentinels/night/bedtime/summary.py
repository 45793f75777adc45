"""The answer of the bedtime check, as passages for a person. The first is the title."""

import json
from collections.abc import Iterable, Iterator

from daemon.base import plain
from daemon.base.text import count, shorten
from sentinels.night.passages import Passage
from sentinels.night.views import CheckResult, Stop
from sentinels.night.wording import folder

MOST_STOPS = 5

_MARKS = {"problem": "✗", "unknown": "?", "ok": "✓"}  # in the order in which they are listed


def passages(
    results: list[CheckResult], of_loop: Iterable[Passage], stops: list[Stop], *, away: bool
) -> list[Passage]:
    title = _verdict(results)
    if away:
        title += " Away is set."
    checks = [
        f"{mark} {_heading(result)}: {result.detail}"
        for state, mark in _MARKS.items()
        for result in results
        if result.state == state
    ]
    return [*map(Passage, (title, *checks)), *of_loop, *_stop_passages(stops)]


def _heading(result: CheckResult) -> str:
    key = result.name.removeprefix("Budget ")
    return result.name if key == result.name else plain.ceiling(key).capitalize()


def _verdict(results: list[CheckResult]) -> str:
    if problems := sum(result.state == "problem" for result in results):
        return f"Not yet: {count(problems, 'problem')}."
    if unknown := sum(result.state == "unknown" for result in results):
        return f"You can walk away, with {unknown} unknown."
    return "You can walk away."


def _stop_passages(stops: list[Stop]) -> Iterator[Passage]:
    if stops:
        yield Passage("These calls are common, and would stop and wait:", is_heading=True)
    for stop in stops[:MOST_STOPS]:
        yield Passage("\n".join(_stop_lines(stop)))
    if len(stops) > MOST_STOPS:
        yield Passage(f"{len(stops) - MOST_STOPS} more: nightdesk bedtime --check --json")
    if any(stop.rules for stop in stops):
        yield Passage('A rule goes under [policy.projects."PATH"] in config.toml.')


def _stop_lines(stop: Stop) -> Iterator[str]:
    place = f"{folder(stop.project)} on {stop.host}" if stop.host else folder(stop.project)
    note = f"{stop.times}×, risky" if stop.risky else f"{stop.times}×"
    yield f"• {place}: {shorten(stop.example, 60)} ({note})"
    if stop.unless_held:
        yield "  It waits only if no checkpoint holds what it destroys, such as ignored files."
    if stop.rules:
        yield f"  allow = {json.dumps(stop.rules, ensure_ascii=False)}"
    elif not stop.unless_held:
        yield f"  {shorten(stop.reason, 100)}"
