"""Asking and answering at a terminal."""

import contextlib
import os
import time
from datetime import datetime
from typing import Any, Literal

from daemon.base.client import Client, segment
from daemon.base.errors import Refusal, Unreachable
from daemon.base.text import span
from daemon.cli.output import complain, show


def pending(*, json: bool = False) -> None:
    """Show what waits for you."""
    reply = Client.owner().get("/approvals?status=pending")
    blocks = ["\n".join(_describe(approval)) for approval in reply["approvals"]]
    show(reply, json, "\n\n".join(blocks) or "Nothing is waiting.")


def _describe(approval: dict[str, Any]) -> list[str]:
    lines = [f"{approval['id']}  {approval['title']}"]
    if approval["command"]:
        lines += [f"  │ {line}" for line in approval["command"].split("\n")]
    if approval["agentsReason"]:
        lines.append(f"  the agent says: “{approval['agentsReason']}”")
    for paragraph in (*approval["stakes"], approval["note"]):
        lines += [f"  {line}" for line in paragraph.splitlines()]
    facts = {"why": approval["whyInWords"], "cwd": approval["cwd"], "caution": approval["caution"]}
    lines += [f"  {name}: {text}" for name, text in facts.items() if text]
    lines += [f"  --choice {each['name']}: {each['label']}" for each in approval["choices"]]
    lines += [f"  --remember would add: {rule}" for rule in approval["rules"]]
    lines += [f"  {q['text']} [{' | '.join(q['options'])}]" for q in approval["questions"]]
    what = "is put off" if approval["putOffAt"] else "expires"
    deadline = datetime.fromisoformat(approval["putOffAt"] or approval["expires"])
    return [*lines, f"  {what} in {span(max(deadline.timestamp() - time.time(), 0))}"]


def approve(
    id: str,
    /,
    *,
    remember: Literal["conversation", "project"] | None = None,
    answer: list[str] | None = None,
    choice: str | None = None,
    json: bool = False,
) -> None:
    """Allow a call, or answer a question.

    Args:
        remember: Also allow calls of this kind from now on.
        answer: The answer to an agent's question; once for each of its questions.
        choice: One of the ways to allow it that `pending` lists. The default is the first.
    """
    _decide(id, {"allow": True, "remember": remember, "answers": answer, "choice": choice}, json)


def deny(id: str, /, reason: str | None = None, *, json: bool = False) -> None:
    """Deny a call.

    Args:
        reason: What the agent is told.
    """
    _decide(id, {"allow": False, "reason": reason}, json)


def later(id: str, /, *, json: bool = False) -> None:
    """Put a call or question off: the agent goes on, and you can still answer."""
    reply = Client.owner().post(f"/approvals/{segment(id)}/later", {})
    show(reply, json, f"{reply['id']} put off")


def _decide(approval_id: str, decision: dict[str, object], as_json: bool) -> None:
    reply = Client.owner().post(f"/approvals/{segment(approval_id)}/decision", decision)
    show(reply, as_json, f"{reply['id']} {reply['status']}")


def ask(text: str, /, *, timeout: str | None = None, json: bool = False) -> int:
    """Ask the owner and wait. Exit 0 if allowed, 1 if not.

    Args:
        timeout: How long to wait, such as 10m. The default is the config's approvals.timeout.
    """
    body = {"tool": "ask", "text": text, "cwd": os.getcwd(), "timeout": timeout, "waits": True}
    approval = Client.agent().post("/approvals", body)
    path = f"/approvals/{approval['id']}"
    complain(f"waiting for an answer: `nightdesk approve {approval['id']}`, or `deny`")
    try:
        while approval["status"] == "pending":
            try:
                approval = Client.agent().get(f"{path}?wait=25", timeout=45)
            except Unreachable:  # the approval outlives a restart
                if time.time() > datetime.fromisoformat(approval["expires"]).timestamp():
                    raise
                time.sleep(0.5)
    except KeyboardInterrupt:
        with contextlib.suppress(Refusal):
            Client.agent().delete(path)
        raise
    show(approval, json, ": ".join(filter(None, (approval["status"], approval["reason"]))))
    return 0 if approval["status"] == "allowed" else 1
