"""One agent's use of the tools, carried out through the daemon's HTTP API. It blocks."""

import contextlib
import os
import uuid
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from bridges.mcp import mail
from bridges.mcp.tools import TOOLS, FleetStatus, MailInbox, MailSend
from daemon.base.errors import Unreachable
from daemon.plugin import Client, Home, Invalid, Local, Refusal

Json = dict[str, Any]

LONGEST_WAIT = 660


def _stated_session(meta: Mapping[str, Any]) -> str:
    """Codex names its session in each call."""
    turn = meta.get("x-codex-turn-metadata")
    return str(turn.get("session_id") or "") if isinstance(turn, dict) else ""


class ToolSession:
    """What one `nightdesk mcp` process knows: an id of its own, and who made its last call."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._own_id = str(uuid.uuid4())
        self._last_caller = ""

    @property
    def _daemon(self) -> Client:
        return Client.agent(self._home)  # read anew: a restart may have moved it

    def tools(self) -> list[str]:
        """The names of the tools that can be used now."""
        plugins = self._plugins_on()
        if "mcp" not in plugins:
            return []
        available = {"mcp": True, "mailbox": "mailbox" in plugins, "chat": self._has_chat(plugins)}
        return [name for name, tool in TOOLS.items() if available[tool.needs]]

    def _plugins_on(self) -> list[str]:
        with contextlib.suppress(Refusal):
            return list(self._daemon.get("/whoami", timeout=5)["features"])
        # An agent asks once, as it starts, and the daemon may be back before the first call.
        with contextlib.suppress(Refusal):
            modes = Local(self._home).config().modes
            return [name for name, mode in modes.items() if mode == "on"]
        return []

    def _has_chat(self, plugins: list[str]) -> bool:
        # A manifest also tells while the chat or the daemon is down, but not every channel's does.
        manifests = Local(self._home).manifests
        if any(manifests[name].channel for name in plugins if name in manifests):
            return True
        with contextlib.suppress(Refusal):
            return bool(self._daemon.get("/mcp/channels", timeout=5)["channels"])
        return False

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
            "own": self._own_id,
            "stated": _stated_session(meta),
            "inherited": os.environ.get("CLAUDE_CODE_SESSION_ID", ""),
            "previous": self._last_caller,
        }
        caller = self._daemon.post("/mcp/caller", clues)
        self._last_caller = caller["id"]
        match given:
            case MailSend():
                return mail.send(self._daemon, caller, given)
            case MailInbox():
                return mail.inbox(self._daemon, caller, given)
            case FleetStatus():
                return mail.fleet_status(self._daemon, caller, given)
        body = given.model_dump(by_alias=True, exclude_none=True)
        if tool == "telegram_approve":
            return self._approve(caller, body)
        return self._forward(caller, tool, body)

    def close(self) -> None:
        if self._last_caller:
            with contextlib.suppress(Refusal):
                self._daemon.request("DELETE", f"/mcp/sessions/{self._own_id}", timeout=2)

    def _forward(self, caller: Json, tool: str, body: Json, timeout: float = 30) -> Json:
        path = f"/mcp/conversations/{caller['id']}/{tool}"
        return dict(self._daemon.post(path, body, timeout=timeout))

    def _approve(self, caller: Json, body: Json) -> Json:
        """Asking and waiting are two requests, so that a broken wait does not lose the id."""
        tool = "telegram_approve"
        approval_id = body["approval_id"] or self._forward(caller, tool, body)["approval_id"]
        try:
            return self._forward(caller, tool, {"approval_id": approval_id}, LONGEST_WAIT)
        except Unreachable as error:
            pending = {"approved": False, "status": "pending", "approval_id": approval_id}
            return pending | {"reason": str(error)}
