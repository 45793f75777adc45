"""`loop start` and `loop add`."""

import os
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from daemon.base.text import count
from daemon.cli import output
from daemon.config.model import Profile
from daemon.plugin import Client, Invalid, Refusal
from sentinels.loop.cards import handed_over_in_words, repeated
from sentinels.loop.cli import review
from sentinels.loop.cli.following import follow, path


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Options:
    """What both commands take.

    Args:
        agent: claude-code, codex, gemini-cli or opencode. By default the project's, or the loop's.
        cwd: The directory to work in. The default is the current one.
        check: A shell command. The run is done when it passes.
        worktree: Work in a new git worktree and branch. A task in the queue always does.
        base: The branch to begin from and merge into, in a worktree. The default is the
            project's, or else the one that is checked out.
        setup: A shell command that runs once before the first turn, such as `npm ci`.
        model: The agent's own name for a model.
        profile: What the policy allows without asking.
        max_turns: End after this many turns. It can only lower the config's cap.
        max_usd: End once the run has cost this much.
        follow: Show progress until the run ends. Exit 1 unless it is done with its tests intact.
    """

    agent: str | None = None
    cwd: Path | None = None
    check: str | None = None
    worktree: bool = False
    base: str | None = None
    setup: str | None = None
    model: str | None = None
    profile: Profile | None = None
    max_turns: int | None = None
    max_usd: float | None = None
    follow: bool = False
    json: bool = False

    def body(self) -> dict[str, Any]:
        return {
            "agent": self.agent,
            "cwd": os.path.abspath(os.path.expanduser(self.cwd or ".")),
            "check": self.check,
            "worktree": self.worktree or self.base is not None,
            "base": self.base,
            "setup": self.setup,
            "model": self.model,
            "profile": self.profile,
            "maxTurns": self.max_turns,
            "maxUsd": self.max_usd,
        }


_DEFAULTS = Options()


def start(goal: str | None = None, /, *, options: Options = _DEFAULTS) -> int:
    """Start a run.

    Args:
        goal: What to achieve. If left out, it is read from standard input.
    """
    reply = Client.owner().post("/loop/runs", {"goal": _goal(goal), **options.body()})
    if options.follow:
        return follow(reply["runId"], options.json)
    hint = f"`nightdesk loop show {reply['runId']} --follow` shows its progress."
    output.show(reply, options.json, f"Started run {reply['runId']}. {hint}")
    return 0


def add(
    goal: str | None = None,
    /,
    *,
    options: Options = _DEFAULTS,
    after: str | None = None,
    from_: Annotated[str | None, Parameter(name="--from")] = None,
    file: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
) -> int:
    """Queue a task, which gets a worktree when its turn comes.

    Args:
        goal: What to achieve. If left out, it is read from standard input, except with --from.
        after: The run from whose result it starts. Without --cwd, it works where that one does.
        from_: A conversation of yours to continue as a run, with its uncommitted work.
        file: A Markdown list, each of whose items is a task. With -, standard input.
    """
    body = options.body() | {"queue": True, "worktree": True, "after": after, "from": from_}
    if options.cwd is None and (after is not None or from_ is not None):
        del body["cwd"]
    if file is None:
        goal = _goal((goal or "") if from_ is not None else goal)
        _refuse_a_file_name(goal, options.cwd)
        reply = _queue("/loop/runs", body | {"goal": goal})
        tasks, lines = [reply], _task_added(reply["runId"])
    elif goal is None:
        reply = _queue("/loop/tasks", body | {"text": _read_list(file)})
        tasks, lines = reply["runs"], _list_added(reply)
    else:
        raise Invalid("give either a goal or --file: each item of the list is a goal")
    if not (options.follow and options.json):
        output.show(reply, options.json, *lines)
    return max(follow(task["runId"], options.json) for task in tasks) if options.follow else 0


def _queue(route: str, body: dict[str, Any]) -> Any:
    """With no time-out: whoever was told that it had failed would add it a second time."""
    return Client.owner().post(route, body, timeout=None)


def _refuse_a_file_name(goal: str, cwd: Path | None) -> None:
    name = goal.strip()
    if name.lower().endswith((".md", ".txt")):
        for folder in ("", os.path.expanduser(cwd or "")):
            if os.path.isfile(file := os.path.join(folder, os.path.expanduser(name))):
                hint = f"nightdesk loop add --file {shlex.quote(file)}"
                raise Invalid(f"{name} is a file, not a goal. To queue the tasks in it: {hint}")


def _look_up(route: str) -> Any:
    """The tasks are queued by now, so a failure here must not pass for a failure to add them."""
    try:
        return Client.owner().get(route)
    except Refusal:
        return {}


def _task_added(run_id: str) -> list[str]:
    hint = "`nightdesk loop list` shows the queue."
    if not (task := _look_up(path(run_id))):
        return [f"Queued task {run_id}. {hint}"]
    into = [f"It is to merge into {task['base']}."] if task["base"] else []
    return [f"Queued task {run_id}: {review.title(task)}", *_remarks(task), " ".join([*into, hint])]


def _list_added(reply: dict[str, Any]) -> list[str]:
    known = {run["runId"]: run for run in _look_up("/loop/runs").get("runs", ())}
    base = known.get(reply["runs"][0]["runId"], {}).get("base")
    into = f", to merge into {base}" if base else ""
    lines = [f"Queued {count(len(reply['runs']), 'task')}{into}:"]
    for task in reply["runs"]:
        lines.append(f"  {task['runId']}  {review.title(task)}")
        if task["runId"] in known:
            lines += [f"    {remark}" for remark in _remarks(known[task["runId"]])]
    return lines + [f"Skipped line {s['line']} ({s['why']}): {s['text']}" for s in reply["skipped"]]


def _remarks(task: review.Run) -> list[str]:
    lines = [handed_over_in_words(task["handedOverFiles"]), *review.warnings(task)]
    return list(filter(None, [*lines, task["sameAs"] and repeated(task["sameAs"])]))


def _goal(given: str | None) -> str:
    if given is None and not sys.stdin.isatty():
        given = _decoded(sys.stdin.buffer.read(), "the goal on standard input")
    return (given or "").replace("\r\n", "\n")


def _read_list(file: str) -> str:
    if file == "-":
        return _decoded(sys.stdin.buffer.read(), "the list on standard input")
    try:
        return _decoded(Path(os.path.expanduser(file)).read_bytes(), file)
    except OSError as error:
        raise Invalid(f"{file} cannot be read: {error.strerror}") from None


def _decoded(content: bytes, what: str) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Invalid(f"{what} is not UTF-8 text") from None
