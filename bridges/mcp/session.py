"""One agent's use of the tools, carried out through the daemon's HTTP API. It blocks."""

import contextlib
import os
import uuid
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from bridges.mcp.tools import TOOLS, FleetStatus, MailInbox, MailSend
from daemon.base.errors import Unreachable
from daemon.base.text import shorten
from daemon.plugin import Client, Home, Invalid, Local, Refusal

Json = dict[str, Any]

LONGEST_BODY = 2000
LONGEST_WAIT = 660

_MAIL_FIELDS = ("id", "from", "to", "type", "subject", "timestamp", "replyTo")
_AGENT_FIELDS = (
    "name", "role", "status", "online", "currentTask", "currentTool", "iterations", "toolCalls",
    "lastSeenAt",
)  # fmt: skip


def _stated_session(meta: Mapping[str, Any]) -> str:
    turn = meta.get("x-codex-turn-metadata")
    return str(turn.get("session_id") or "") if isinstance(turn, dict) else ""


class Session:
    def __init__(self, home: Home) -> None:
        self._home, self._own, self._previous = home, str(uuid.uuid4()), ""

    @property
    def _daemon(self) -> Client:
        return Client.agent(self._home)  # read anew: a restart may have moved it

    def tools(self) -> list[str]:
        try:
            on = self._daemon.get("/whoami", timeout=5)["features"]
        except Refusal:
            # An agent asks once, as it starts, and the daemon may be back before the first call.
            try:
                on = [name for name, m in Local(self._home).config().modes.items() if m == "on"]
            except Refusal:
                on = []
        return [name for name, tool in TOOLS.items() if "mcp" in on and tool.feature in on]

    def call(self, tool: str, arguments: Json, meta: Mapping[str, Any]) -> Json:
        """Raises Refusal."""
        try:
            given = TOOLS[tool].input.model_validate(
                {key: value for key, value in arguments.items() if value is not None}
            )
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, p['loc']))}: {p['msg']}" for p in error.errors())
            raise Invalid("; ".join(problems)) from None
        clues = {
            "tool": tool,
            "arguments": arguments,
            "cwd": os.getcwd(),
            "own": self._own,
            "stated": _stated_session(meta),
            "inherited": os.environ.get("CLAUDE_CODE_SESSION_ID", ""),
            "previous": self._previous,
        }
        caller = self._daemon.post("/mcp/caller", clues)
        self._previous = caller["id"]
        match given:
            case MailSend():
                return self._mail_send(caller, given)
            case MailInbox():
                return self._mail_inbox(caller, given)
            case FleetStatus():
                return self._fleet_status(caller, given)
        body = given.model_dump(by_alias=True, exclude_none=True)
        if tool == "telegram_approve":
            return self._approve(caller, body)
        return self._forward(caller, tool, body)

    def close(self) -> None:
        if self._previous:
            with contextlib.suppress(Refusal):
                self._daemon.request("DELETE", f"/mcp/sessions/{self._own}", timeout=2)

    def _forward(self, caller: Json, tool: str, body: Json, timeout: float = 30) -> Json:
        path = f"/mcp/conversations/{caller['id']}/{tool}"
        return dict(self._daemon.post(path, body, timeout=timeout))

    def _approve(self, caller: Json, body: Json) -> Json:
        """Asking and waiting are two requests, so that a broken wait does not lose the id."""
        tool, known = "telegram_approve", body["approval_id"]
        known = known or self._forward(caller, tool, body)["approval_id"]
        try:
            return self._forward(caller, tool, {"approval_id": known}, LONGEST_WAIT)
        except Unreachable as error:
            pending = {"approved": False, "status": "pending", "approval_id": known}
            return pending | {"reason": str(error)}

    def _mail_send(self, caller: Json, given: MailSend) -> Json:
        to = given.to.strip()
        to = f"@session:{caller['session']}" if to.lower() == "@session" else to
        crowd = to.lower() in ("*", "all") or to.startswith("@session:")
        mail = {"from": caller["id"], "type": "broadcast" if crowd else "note"}
        mail |= given.model_dump(by_alias=True, exclude_none=True) | {"to": to}
        sent = self._daemon.post("/mailbox/send", mail)
        return {"ok": True, "messageId": sent["id"], "from": sent["from"], "to": sent["to"]}

    def _mail_inbox(self, caller: Json, given: MailInbox) -> Json:
        body = given.model_dump(by_alias=True, exclude_none=True)
        # The usual hour would hide mail from a conversation that has been busy for longer.
        path = f"/mailbox/check?sinceMs={round(1000 * max(caller['age'], 3600))}"
        reader = {"agentId": caller["id"], "baseId": caller["agent"]}
        mail = self._daemon.post(path, body | reader)["data"]
        if room := given.limit - len(mail):
            # The mail is marked as read by now, so it must be shown whatever happens here.
            with contextlib.suppress(Refusal):
                mail += self._forward(caller, "mail_inbox", body | {"limit": room})["messages"]
        messages = [
            {key: message[key] for key in _MAIL_FIELDS if key in message}
            | {
                "audience": message.get("audience", "all"),
                "body": shorten(message["body"], LONGEST_BODY),
            }
            for message in sorted(mail, key=lambda message: message["timestamp"], reverse=True)
        ]
        return {"ok": True, "you": caller["id"], "count": len(messages), "messages": messages}

    def _fleet_status(self, caller: Json, given: FleetStatus) -> Json:
        agents = [
            {"id": agent["agentId"], "you": agent["agentId"] == caller["id"]}
            | {key: agent[key] for key in _AGENT_FIELDS if key in agent}
            for agent in self._daemon.get("/mailbox/agents")["data"]
        ]
        online = [agent for agent in agents if agent["online"]]
        shown = online if given.online_only else agents
        return {"ok": True, "you": caller["id"], "onlineCount": len(online), "agents": shown}
