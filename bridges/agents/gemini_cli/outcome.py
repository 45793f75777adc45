"""What one headless turn printed, and what that makes of it."""

import re
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from bridges.agents.gemini_cli.calls import to_call
from daemon.agents.calls import one_line
from daemon.agents.fields import Json, nested, text
from daemon.agents.headless.process import masked_tail
from daemon.plugin import TurnResult, excerpt

LONGEST_REPLY = 2**20  # characters; the end is kept
CRASHED = 1
BAD_INPUT = 42  # the exit status for a session that cannot be resumed

# An API error exits with its HTTP status modulo 256.
_TOO_MANY_REQUESTS = 429 % 256
_NO_LOGIN = (41, 401 % 256)
_PASSING = tuple(status % 256 for status in (408, 499, 500, 502, 503, 504))
_NOT_STARTED = (126, 127)

_LOG_IN = (
    "Run `gemini` in a terminal and sign in with Google, or put a working GEMINI_API_KEY in "
    "[agents.gemini-cli] env."
)
_QUOTA_SPENT = re.compile(r"^Error when talking to Gemini API .*?\b(\w+QuotaError):", re.MULTILINE)
_RESET_AFTER = re.compile(r"reset after (?=\d)(?:(\d+)h)?(?:(\d+)m(?!s))?(?:([\d.]+)s)?")
_NO_NETWORK = re.compile(r"fetch failed|ECONN|ETIMEDOUT|ENOTFOUND|EAI_AGAIN|ENETUNREACH")


@dataclass
class Stream:
    """Is shown each row that a headless turn prints, and keeps what decides its outcome."""

    session: str = ""
    reply: str = ""  # what the model said after its last call
    denied: list[str] = field(default_factory=list)
    complaint: str = ""
    result: Json | None = None
    status: int | None = None
    _calls: dict[str, str] = field(default_factory=dict)

    def see(self, event: Json) -> None:
        match event.get("type"):
            case "init":
                self.session = text(event, "session_id")
            case "message" if event.get("role") == "assistant":
                self.reply = (self.reply + text(event, "content"))[-LONGEST_REPLY:]
            case "tool_use":
                call = {"tool_name": event.get("tool_name"), "tool_input": event.get("parameters")}
                self._calls[text(event, "tool_id")] = one_line(to_call(call))
            case "tool_result":
                self.reply = ""
                summary = self._calls.pop(text(event, "tool_id"), "a call")
                if text(event.get("error"), "type") == "policy_violation":
                    self.denied.append(summary)
            case "error" if event.get("severity") == "error":
                self.complaint = text(event, "message")
            case "result":
                self.result = event


def outcome(stream: Stream, stderr: str, now: float) -> TurnResult:
    """Decided by the exit status and the API's own error, never by what a model or tool said."""
    status = stream.status
    if status == 0 and text(stream.result, "status") == "success" and not stream.complaint:
        return TurnResult(reply=stream.reply)
    message = text(nested(stream.result, "error"), "message")
    cause = message or stream.complaint or masked_tail(stderr, 1000)
    error = excerpt(cause or "it ended without a result", 1000)
    if status in _NOT_STARTED and not stream.session:
        return TurnResult(failure="spawn", error=error)
    if status in _NO_LOGIN or re.search(r"API_KEY_INVALID|invalid_grant", message):
        return TurnResult(failure="login", error=f"Gemini CLI is not logged in. {_LOG_IN}\n{error}")
    if status == _TOO_MANY_REQUESTS:
        quota_errors = _QUOTA_SPENT.findall(stderr)
        if quota_errors and quota_errors[-1] == "TerminalQuotaError":
            return TurnResult(failure="rate-limit", error=error, resets_at=_reset(message, now))
        return TurnResult(failure="transient", error=error)
    if status in _PASSING or _NO_NETWORK.search(message):
        return TurnResult(failure="transient", error=error)
    return TurnResult(failure="error", error=error, reply=stream.reply)


def _reset(message: str, now: float) -> float | None:
    if after := _RESET_AFTER.search(message):
        hours, minutes, seconds = (float(part or 0) for part in after.groups())
        return now + 3600 * hours + 60 * minutes + seconds
    if "daily" in message:
        zone = ZoneInfo("America/Los_Angeles")  # Google's daily quotas turn over at its midnight
        tomorrow = datetime.fromtimestamp(now, zone).date() + timedelta(days=1)
        return datetime.combine(tomorrow, time(), zone).timestamp()
    return None
