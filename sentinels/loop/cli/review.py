"""A run's JSON in words, for the terminal."""

from typing import Any

from daemon.base.backlog import WEAKENED
from daemon.base.text import count, shorten, span
from sentinels.loop.cards import (
    UNDER_WAY,
    check_in_words,
    confinement_in_words,
    failure_lines,
    handed_over_in_words,
)
from sentinels.loop.model import STILL_FAILS

Run = dict[str, Any]

# What follows the run's id in the command for an offer.
_ARGUMENTS = {"continue": ' "WHAT TO DO NEXT"', "move": " first"}


def title(run: Run) -> str:
    return shorten(" ".join(run["goal"].split()), 50)


def state(run: Run) -> str:
    now = UNDER_WAY.get(run["landing"]) or run["landed"]
    now = now or (run["refusal"] and f"{run['refusal']['action']} refused")
    doing: str = run["outcome"] or run["doing"]
    return f"{doing}; {now}" if now else doing


def warnings(run: Run) -> list[str]:
    return list(map(_warning, run["warnings"]))


def weakenings(run: Run) -> list[str]:
    return [_warning(warning) for warning in run["warnings"] if warning["kind"] == WEAKENED]


def is_plainly_done(run: Run) -> bool:
    return run["stopReason"] == "done" and not weakenings(run)


def heading(run: Run) -> list[str]:
    is_gone = run["landed"] in ("merged", "dropped") or run["status"] == "queued"
    folder = run["cwd"] if is_gone else run["worktree"] or run["cwd"]
    why_not = run["unconfinedBecause"] or (None if run["worktree"] else "it has no worktree")
    lines = [
        f"Run {run['runId']}: {run['agent']} in {folder}, profile {run['profile']}",
        confinement_in_words(run["confined"], why_not),
        f"Goal: {_indented(run['goal'])}",
        run["check"] and f"Check: {_indented(run['check'])}",
        run["branch"] and f"Branch: {run['branch']}, for {run['base'] or 'no base'}",
        run["after"] and f"After: {run['after']}",
        run["from"] and f"From the conversation {run['from']}",
        handed_over_in_words(run["handedOverFiles"]),
    ]
    return list(filter(None, lines))


def turns(run: Run, shown: int = 0) -> list[str]:
    """Those after the first `shown`. The last reply is left to the summary, if that has it."""
    history = run["history"][shown:]
    if history and run["account"]:
        history[-1] = history[-1] | {"reply": ""}
    return [line for turn in history for line in _turn(turn)]


def summary(run: Run) -> list[str]:
    now = f"{'Ended' if run['stopReason'] else 'Now'}: {state(run)}"
    cost = f"${run['costUsd']:.2f} (billing: {run['billing']})"
    figures = [now, count(run["turns"], "turn"), cost, run["diffstat"]]
    refusal = run["refusal"]
    lines = [
        run["account"] and f"The agent's own account:\n    {_indented(run['account'])}",
        " · ".join(filter(None, figures)),
        run["stopDetail"] != STILL_FAILS and run["detailInWords"],
        _check(run),
        *warnings(run),
        *(f"Denied: {call}" for call in run["deniedInWords"]),
        *(call["text"] for call in run["putOff"]),
        *_visits(run["hosts"]),
        run["advice"],
        refusal and f"The last {refusal['action']} was refused: {_indented(refusal['text'])}",
        run["landedNote"],
        *commands(run),
    ]
    return list(filter(None, lines))


def commands(run: Run) -> list[str]:
    """What can be done with it now."""
    run_id = run["runId"]
    found = []
    if run["branch"] and run["stopReason"]:
        found.append(("read", f"loop show {run_id} --diff"))
    for offer in run["offers"]:
        found.append((offer, f"loop {offer} {run_id}{_ARGUMENTS.get(offer, '')}"))
    for conversation in run["undoable"]:
        found += [("read", f"changes {conversation} --diff"), ("undo", f"undo {conversation}")]
    lines = {f"{f'{name.title()}:':<10}nightdesk {command}": name for name, command in found}
    leaves_out = any(warning["kind"] == "left-out" for warning in run["warnings"])
    caution = "  # this also deletes what is not on the branch"
    return [
        line + caution if leaves_out and name in ("merge", "drop") else line
        for line, name in lines.items()
    ]


def _indented(text: str) -> str:
    """So that no line of it passes for one of nightdesk's."""
    return "\n    ".join(text.splitlines())


def _check(run: Run) -> str:
    if not (run["stopReason"] and run["turns"]):
        return ""
    return check_in_words(run["checkPassed"], weakened=bool(weakenings(run)))


def _warning(warning: dict[str, Any]) -> str:
    return f"Warning ({warning['kind']}): {_indented(warning['text'])}"


def _turn(turn: dict[str, Any]) -> list[str]:
    check = turn["check"]
    facts = [turn["outcome"], span(turn["seconds"]), f"${turn['costUsd']:.2f}"]
    facts.append("files changed" if turn["changed"] else "no file changed")
    if check:
        facts.append("the check passes" if check["passed"] else "the check fails")
    said = [*shorten(turn["reply"], 600).splitlines(), *(turn["error"] or "").splitlines()]
    if check and not check["passed"]:
        said += failure_lines(check["output"], 9)
    return [f"Turn {turn['turn']}: {', '.join(facts)}", *(f"    {line}" for line in said)]


def _visits(visits: list[dict[str, Any]]) -> list[str]:
    lines = []
    for outcome in ("reached", "failed", "refused"):
        if names := dict.fromkeys(each["host"] for each in visits if each["outcome"] == outcome):
            lines.append(f"Hosts {outcome}: {shorten(', '.join(names), 500)}")
    return lines
