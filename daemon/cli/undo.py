"""Seeing and taking back what an agent has changed."""

import os
import sys
from collections.abc import Container, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from daemon.base.client import Client, segment
from daemon.base.errors import Invalid, Refusal
from daemon.base.text import count
from daemon.checkpoints.model import on_one_line
from daemon.cli.output import local_time, prompt, say, show, table

PATIENCE = 3600.0  # the first checkpoint of a large project may be ahead in the queue
MOST_SHOWN = 30
_TO_DO = {"added": "bring back", "modified": "change back", "deleted": "remove"}
_DONE = {"added": "brought back", "modified": "changed back", "deleted": "removed"}

Reply = dict[str, Any]


def checkpoints(*, cwd: Path | None = None, all: bool = False, json: bool = False) -> None:
    """List a project's checkpoints, newest first.

    Args:
        cwd: A folder in the project. Default: this one or, if it has none, every project.
        all: Show more than the newest 30. With --json, all are shown.
    """
    client = Client.owner()
    limit = {} if all or json else {"limit": MOST_SHOWN + 1}
    folder = (cwd or Path()).expanduser().absolute()
    reply = client.get(f"/checkpoints?{urlencode({'cwd': os.fsencode(folder), **limit})}")
    if not reply["checkpoints"] and cwd is None:
        reply = client.get(f"/checkpoints?{urlencode(limit)}")
    found = reply["checkpoints"]
    if not found and cwd and not folder.is_dir():
        raise Invalid(f"{cwd} is not a folder")
    rows = [
        (
            *(one["id"], local_time(one["at"]), os.path.basename(one["checkout"])),
            *(one["conversation"], one["turn"], f"{one['why']} {one['about']}"),
        )
        for one in (found if all else found[:MOST_SHOWN])
    ]
    lines = table(("ID", "AT", "PROJECT", "CONVERSATION", "TURN", "WHY"), rows)
    if len(rows) < len(found):
        lines.append("--all shows the older ones.")
    show(reply, json, *(lines if found else ["There are no checkpoints."]))


def changes(
    conversation: str, /, *, turn: int | None = None, diff: bool = False, json: bool = False
) -> None:
    """Show what a conversation has changed, in the shell too.

    Args:
        conversation: Its id from `status`, its run's id, or the agent's own session id.
        turn: Only this turn, counted from 1.
        diff: Show the lines too.
    """
    query = urlencode({"diff": int(diff)} | ({} if turn is None else {"turn": turn}))
    path = f"/conversations/{segment(conversation)}/changes?{query}"
    reply = Client.owner().get(path, timeout=PATIENCE)
    undone = set(reply["undone"])
    lines = [
        f"{file['change']:9}{on_one_line(file['path'])}"
        f"{'  (undone)' if file['path'] in undone else ''}"
        for file in reply["files"]
    ]
    lines += [reply["diffstat"], *_caveats(reply)]
    if reply["diff"]:
        lines += ["", reply["diff"].removesuffix("\n")]
    show(reply, json, *lines)


def undo(
    *what: str,
    to: str | None = None,
    redo: str | None = None,
    turn: int | None = None,
    dry_run: bool = False,
    unattributed: bool = False,
    force: bool = False,
    json: bool = False,
) -> int:
    """Take back a conversation's changes, or go back to a checkpoint. Exit 1 on conflicts.

    Args:
        what: A conversation's, run's or session's id. With --to: paths, or none for all.
        to: Put the checkout back as it was at this checkpoint, whoever has changed it since.
        redo: Undo the undo that named this checkpoint, and keep what was done since.
        turn: Only this turn, counted from 1.
        dry_run: Show what it would do, and change nothing.
        unattributed: Also take back what changed meanwhile and may be someone else's.
        force: Go ahead although the agent seems to be in the middle of a call.
    """
    order: dict[str, object] = {"force": force}
    if redo is not None:
        if what or to is not None or turn is not None or unattributed:
            raise Invalid("--redo goes with no conversation, path, --to, --turn or --unattributed")
        path = f"/checkpoints/{segment(redo) or '-'}/redo"
    elif to is not None:
        if turn is not None or unattributed:
            raise Invalid("--turn and --unattributed go with a conversation, and not with --to")
        path = f"/checkpoints/{segment(to) or '-'}/restore"
        order |= {"paths": what, "cwd": os.getcwd()}
    elif len(what) == 1:
        path = f"/conversations/{segment(what[0]) or '-'}/undo"
        order |= {"turn": turn, "unattributed": unattributed}
    else:
        raise Invalid("name one conversation or run, or a checkpoint with --to")

    client = Client.owner()
    if dry_run or (sys.stdin.isatty() and not json):
        preview = _send(client, path, order | {"dryRun": True})
        show(preview, json, *_outcome(preview))
        if dry_run or not (preview["files"] or preview["folders"]):
            return 1 if preview["conflicts"] else 0
        if prompt("Undo? [y/N] ").lower() not in ("y", "yes"):
            say("Nothing was changed.")
            return 1
        order["plan"] = preview["plan"]
    reply = _send(client, path, order)
    show(reply, json, *_outcome(reply))
    return 1 if reply["conflicts"] else 0


def _send(client: Client, path: str, order: dict[str, object]) -> Reply:
    try:
        reply: Reply = client.post(path, order, timeout=PATIENCE)
    except Refusal as refusal:
        if refusal.code == "BUSY":
            raise Refusal(f"{refusal} Or add --force.", code=refusal.code) from None
        raise
    return reply


def _outcome(reply: Reply) -> Iterator[str]:
    is_done = reply["checkpoint"] is not None
    verbs = _DONE if is_done else _TO_DO
    steps = [(file["path"], file["change"]) for file in reply["files"]]
    steps += [(f"{folder['path']}/", folder["change"]) for folder in reply["folders"]]
    if steps:
        yield f"In {reply['checkout']}:" if is_done else f"In {reply['checkout']}, it would:"
    elif not reply["conflicts"]:
        yield "There is nothing to take back."
    for path, change in sorted(steps):
        yield f"  {verbs[change]:14}{on_one_line(path)}"
    if reply["conflicts"]:
        yield f"Left unchanged, with {count(len(reply['conflicts']), 'conflict')}:"
    for path, why in reply["reasons"].items():
        yield f"  {on_one_line(path)}: {why}."
    if reply["inPart"]:
        yield "Taken back only in part:"
        yield from (f"  {on_one_line(one['path'])}: {one['why']}." for one in reply["inPart"])
    yield from _caveats(reply, apart_from=reply["reasons"])
    if is_done and steps:
        yield f"To undo this undo: nightdesk undo --redo {reply['checkpoint']}"


def _caveats(reply: Reply, apart_from: Container[str] = ()) -> Iterator[str]:
    if reply["firstTurn"] > 1:
        yield f"This begins at turn {reply['firstTurn']}: earlier turns have no checkpoints."
    headings = {
        "unattributed": "Not known to be its work, so only `undo --unattributed` takes these back:",
        "leftOut": "No checkpoint holds these, so they cannot be taken back:",
    }
    for key, heading in headings.items():
        if files := [file for file in reply[key] if file["path"] not in apart_from]:
            yield heading
            yield from (
                f"  {one['change']:9}{on_one_line(one['path'])}: {one['why']}." for one in files
            )
    for commits in reply["commits"]:
        where = f" in {on_one_line(commits['repository'])}" if commits["repository"] else ""
        did = f"made {count(len(commits['made']), 'commit')}" if commits["made"] else "moved HEAD"
        yield f"It {did}{where}. An undo leaves history as it is."
        yield from (f"  {commit['id'][:10]} {commit['subject']}" for commit in commits["made"])
        yield f"  {commits['wayBack']}"
