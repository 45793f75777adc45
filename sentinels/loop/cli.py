"""`nightdesk loop`."""

import os
import shlex
import sys
import time
from pathlib import Path
from typing import Any

from cyclopts import App

from daemon.base.client import segment
from daemon.base.errors import Unreachable
from daemon.base.text import shorten, span
from daemon.cli import output
from daemon.cli.output import complain, local_time, say, table
from daemon.config.model import Profile
from daemon.plugin import Client, Invalid
from sentinels.loop.cards import confinement_in_words, count_turns

POLL = 0.5
RESTART_PATIENCE = 60.0

app = App(name="loop", help="Hand a goal to an agent, and follow or stop the run.")


@app.command
def start(
    goal: str | None = None,
    /,
    *,
    agent: str | None = None,
    cwd: Path = Path(),
    check: str | None = None,
    worktree: bool = False,
    setup: str | None = None,
    model: str | None = None,
    profile: Profile | None = None,
    max_turns: int | None = None,
    max_usd: float | None = None,
    follow: bool = False,
    json: bool = False,
) -> int:
    """Start a run.

    Args:
        goal: What to achieve. If left out, it is read from standard input.
        agent: claude-code, codex or gemini-cli. The default is `agent` in the loop's settings.
        cwd: The directory to work in.
        check: A shell command. The run is done when it passes.
        worktree: Work in a new git worktree and branch, with a commit after each turn.
        setup: A shell command that runs once before the first turn, such as `npm ci`.
        model: The agent's own name for a model.
        profile: What the policy allows without asking.
        max_turns: End after this many turns. It can only lower the config's cap.
        max_usd: End once the run has cost this much.
        follow: Show progress until the run ends, and exit 1 unless it is done.
    """
    try:
        if goal is None:
            goal = "" if sys.stdin.isatty() else sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Invalid("the goal on standard input is not UTF-8 text") from None
    body = {
        "goal": goal.replace("\r\n", "\n"),
        "agent": agent,
        "cwd": os.path.abspath(os.path.expanduser(cwd)),
        "check": check,
        "worktree": worktree,
        "setup": setup,
        "model": model,
        "profile": profile,
        "maxTurns": max_turns,
        "maxUsd": max_usd,
    }
    reply = Client.owner().post("/loop/runs", body)
    if follow:
        return _follow(reply["runId"], json)
    hint = f"`nightdesk loop show {reply['runId']} --follow` shows its progress."
    output.show(reply, json, f"Started run {reply['runId']}. {hint}")
    return 0


@app.command(name="list")
def list_(*, json: bool = False) -> None:
    """List the runs, newest first."""
    reply = Client.owner().get("/loop/runs")
    header = ("run", "started", "agent", "state", "turns", "cost", "goal")
    rows = [_row(run) for run in reply["runs"]]
    output.show(reply, json, *(table(header, rows) if rows else ["No runs yet."]))


@app.command
def show(run: str, /, *, follow: bool = False, diff: bool = False, json: bool = False) -> int:
    """Show a run and its turns.

    Args:
        follow: Show progress until the run ends, and exit 1 unless it is done.
        diff: Show what it has changed instead.
    """
    if diff:
        reply = Client.owner().get(f"{_path(run)}/diff")
        output.show(reply, json, reply["diff"].rstrip("\n") or "No changes are known.")
    elif follow:
        return _follow(run, json)
    else:
        reply = Client.owner().get(_path(run))
        turns = [line for turn in reply["history"] for line in _turn(turn)]
        output.show(reply, json, *_heading(reply), *turns, *_summary(reply))
    return 0


@app.command
def stop(run: str, /, *, json: bool = False) -> None:
    """Stop a run at once. Its work so far is kept."""
    reply = Client.owner().delete(_path(run))
    output.show(reply, json, *_summary(reply))


@app.command
def steer(run: str, text: str, /, *, json: bool = False) -> None:
    """Add your words to a run's next turn."""
    reply = Client.owner().post(f"{_path(run)}/steer", {"text": text})
    output.show(reply, json, f"Run {reply['runId']} gets this with its next turn.")


@app.command
def hosts(*, remove: str | None = None, json: bool = False) -> None:
    """List the hosts that you have allowed for a project, or take one back.

    Args:
        remove: An id from the list, or a host, which is then taken back for every project.
    """
    if remove is not None:
        reply = Client.owner().delete(f"/loop/hosts/{segment(remove)}")
        gone = (f"{each['host']} is taken back for {each['project']}." for each in reply["hosts"])
        output.show(reply, json, *gone)
        return
    reply = Client.owner().get("/loop/hosts")
    rows = [(h["id"], h["host"], h["project"], local_time(h["added"])) for h in reply["hosts"]]
    lines = table(("id", "host", "project", "allowed"), rows)
    output.show(reply, json, *(lines if rows else ["No card has allowed a host for a project."]))


def _path(run: str) -> str:
    return f"/loop/runs/{segment(run)}"


def _row(run: dict[str, Any]) -> tuple[object, ...]:
    return (
        run["runId"],
        local_time(run["started"]),
        run["agent"],
        _ending(run) or run["status"],
        run["turns"],
        f"${run['costUsd']:.2f}",
        shorten(run["goal"], 50),
    )


def _follow(run_id: str, json: bool) -> int:
    run = Client.owner().get(_path(run_id))
    turns_shown = 0
    doing = ""
    lines = _heading(run)
    try:
        while True:
            lines += [line for turn in run["history"][turns_shown:] for line in _turn(turn)]
            if run["status"] == "ended":
                output.show(run, json, *lines, *_summary(run))
                return 0 if run["stopReason"] == "done" else 1
            if run["doing"] != doing:
                lines.append(f"… {run['doing']}")
            if lines and not json:
                say(*lines)
            lines = []
            turns_shown = len(run["history"])
            doing = run["doing"]
            run = _poll(run_id)
    except KeyboardInterrupt:
        complain(f"the run goes on; `nightdesk loop stop {run_id}` stops it")
        raise


def _poll(run_id: str) -> Any:
    """A run outlives a restart of the daemon, and so does following it."""
    give_up = time.monotonic() + RESTART_PATIENCE
    while True:
        time.sleep(POLL)
        try:
            return Client.owner().get(_path(run_id))
        except Unreachable:
            if time.monotonic() > give_up:
                raise


def _heading(run: dict[str, Any]) -> list[str]:
    where = f"{run['agent']} in {run['worktree'] or run['cwd']}, profile {run['profile']}"
    check = [f"Check: {run['check']}"] if run["check"] else []
    why_not = run["unconfinedBecause"] or (None if run["worktree"] else "it has no worktree")
    walls = confinement_in_words(run["confined"], why_not)
    return [f"Run {run['runId']}: {where}", walls, f"Goal: {shorten(run['goal'], 500)}", *check]


def _turn(turn: dict[str, Any]) -> list[str]:
    check = turn["check"]
    facts = [turn["outcome"], span(turn["seconds"]), f"${turn['costUsd']:.2f}"]
    facts.append("files changed" if turn["changed"] else "no file changed")
    if check:
        facts.append("the check passes" if check["passed"] else "the check fails")
    said = [*shorten(turn["reply"], 600).splitlines(), *(turn["error"] or "").splitlines()]
    if check and not check["passed"]:
        said += [f"| {line}" for line in check["output"].splitlines()[-5:]]
    return [f"Turn {turn['turn']}: {', '.join(facts)}", *(f"    {line}" for line in said)]


def _visits(visits: list[dict[str, Any]]) -> list[str]:
    lines = []
    for outcome in ("reached", "failed", "refused"):
        if names := dict.fromkeys(each["host"] for each in visits if each["outcome"] == outcome):
            lines.append(f"Hosts {outcome}: {shorten(', '.join(names), 500)}")
    return lines


def _leaves_out(run: dict[str, Any]) -> bool:
    return any(warning["kind"] == "left-out" for warning in run["warnings"])


def _ending(run: dict[str, Any]) -> str:
    return run["doing"] if run["stopReason"] else ""


def _summary(run: dict[str, Any]) -> list[str]:
    state = f"Ended: {_ending(run)}" if run["stopReason"] else f"Now: {run['doing']}"
    turns = count_turns(run["turns"])
    figures = [state, turns, f"${run['costUsd']:.2f} (billing: {run['billing']})", run["diffstat"]]
    lines = [" · ".join(filter(None, figures)), run["stopDetail"]]
    lines += [warning["text"] for warning in run["warnings"]]
    lines += [f"Denied: {call}" for call in run["denied"]]
    lines += [call["text"] for call in run["putOff"]]
    lines += _visits(run["hosts"])
    if run["branch"] and run["stopReason"]:
        git = f"git -C {shlex.quote(run['project'])}"
        branch = run["branch"]
        remove = f"{git} worktree remove --force {shlex.quote(run['worktree'])}"
        caution = "  # this also deletes what is not on the branch" if _leaves_out(run) else ""
        lines += [
            f"Read:  nightdesk loop show {run['runId']} --diff",
            f"Merge: {git} merge {branch}",
            f"Drop:  {remove} && {git} branch -D {branch}{caution}",
        ]
    for conversation in run["undoable"]:
        lines += [
            f"Read:  nightdesk changes {conversation} --diff",
            f"Undo:  nightdesk undo {conversation}",
        ]
    return list(filter(None, lines))
