"""One hook request: its payload, and what the hook command tells of the session."""

from dataclasses import dataclass
from typing import Literal

from bridges.agents.claude_code.calls import Json, text
from bridges.agents.claude_code.settings import CONFIG_DIR, NAME
from daemon.gate.model import HookConnection
from daemon.plugin import Call, Request, SessionRef

PASSED_ENV = (
    "CLAUDE_PID",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SESSION_ATTENDED",
    "CLAUDE_PROJECT_DIR",
    CONFIG_DIR,
)

# unknown: an editor, a program built on the SDK, or a plain HTTP hook.
Seat = Literal["terminal", "headless", "unknown"]


@dataclass(frozen=True, kw_only=True)
class Report:
    event: str
    payload: Json
    call: Call  # of the events that are about one
    speaker: SessionRef
    line: HookConnection
    seat: Seat
    project: str
    config_folder: str

    def text(self, key: str) -> str:
        return text(self.payload, key)


def read_report(request: Request, payload: Json, call: Call) -> Report:
    host, pid = request.principal.host, request.hook_env("CLAUDE_PID")
    return Report(
        event=text(payload, "hook_event_name"),
        payload=payload,
        call=call,
        speaker=SessionRef(
            agent=NAME,
            session=text(payload, "session_id"),
            cwd=text(payload, "cwd"),
            host=host,
            run=request.run,
            actor=text(payload, "agent_id"),
            pid=int(pid) if pid.isdecimal() and len(pid) < 10 and not host else None,
        ),
        line=request.line,
        seat=_seat(request),
        project=request.hook_env("CLAUDE_PROJECT_DIR"),
        config_folder=request.hook_env(CONFIG_DIR),
    )


def _seat(request: Request) -> Seat:
    entry = request.hook_env("CLAUDE_CODE_ENTRYPOINT")
    if request.run or entry == "sdk-cli":
        return "headless"
    attended = request.hook_env("CLAUDE_CODE_SESSION_ATTENDED") != "0"
    return "terminal" if entry == "cli" and attended else "unknown"
