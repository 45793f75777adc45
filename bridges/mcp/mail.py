"""The mail tools. They are a client of the mailbox's public routes, like any other."""

import contextlib
from typing import Any

from bridges.mcp.tools import FleetStatus, MailInbox, MailSend
from daemon.base.text import shorten
from daemon.plugin import Client, Refusal

Json = dict[str, Any]

LONGEST_BODY = 2000

_MAIL_FIELDS = ("id", "from", "to", "type", "subject", "timestamp", "replyTo")
_AGENT_FIELDS = (
    "name",
    "role",
    "status",
    "online",
    "currentTask",
    "currentTool",
    "iterations",
    "toolCalls",
    "lastSeenAt",
)


def send(daemon: Client, caller: Json, given: MailSend) -> Json:
    to = given.to.strip()
    if to.lower() == "@session":
        to = f"@session:{caller['session']}"
    to_many = to.lower() in ("*", "all") or to.startswith("@session:")
    defaults = {"from": caller["id"], "type": "broadcast" if to_many else "note"}
    mail = defaults | given.model_dump(by_alias=True, exclude_none=True) | {"to": to}
    sent = daemon.post("/mailbox/send", mail)
    return {"ok": True, "messageId": sent["id"], "from": sent["from"], "to": sent["to"]}


def inbox(daemon: Client, caller: Json, given: MailInbox) -> Json:
    """Unread mail. Any room that it leaves is filled with what jobs and sentinels have left."""
    body = given.model_dump(by_alias=True, exclude_none=True)
    # The usual hour would hide mail from a conversation that has been busy for longer.
    path = f"/mailbox/check?sinceMs={round(1000 * max(caller['age'], 3600))}"
    reader = {"agentId": caller["id"], "baseId": caller["agent"]}
    mail = daemon.post(path, body | reader)["data"]
    if room := given.limit - len(mail):
        # The mail is marked as read by now, so it must be shown whatever happens here.
        with contextlib.suppress(Refusal):
            path = f"/mcp/conversations/{caller['id']}/mail_inbox"
            mail += daemon.post(path, body | {"limit": room}, timeout=30)["messages"]
    mail.sort(key=lambda message: message["timestamp"], reverse=True)
    messages = [_message_view(message) for message in mail]
    return {"ok": True, "you": caller["id"], "count": len(messages), "messages": messages}


def _message_view(message: Json) -> Json:
    return {key: message[key] for key in _MAIL_FIELDS if key in message} | {
        "audience": message.get("audience", "all"),
        "body": shorten(message["body"], LONGEST_BODY),
    }


def fleet_status(daemon: Client, caller: Json, given: FleetStatus) -> Json:
    agents = [
        {"id": agent["agentId"], "you": agent["agentId"] == caller["id"]}
        | {key: agent[key] for key in _AGENT_FIELDS if key in agent}
        for agent in daemon.get("/mailbox/agents")["data"]
    ]
    online = [agent for agent in agents if agent["online"]]
    shown = online if given.online_only else agents
    return {"ok": True, "you": caller["id"], "onlineCount": len(online), "agents": shown}
