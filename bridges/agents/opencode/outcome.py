"""What one headless turn printed, and what that makes of it."""

import re
from dataclasses import dataclass

from bridges.agents.opencode import errors
from daemon.agents.fields import Json, nested, text
from daemon.agents.headless.process import masked_tail
from daemon.plugin import TurnResult, excerpt

LONGEST_RETRY = 120  # seconds. OpenCode would sleep for as long as it is told to, even for days
LOG_IN = "Run `opencode auth login`, or put a working key in [agents.opencode] env."

_COLOUR = re.compile(r"\x1b\[\d+m")
_LOGGED = re.compile(r' ref=\w+ error="(?:\w*Error: )?((?:[^"\\]|\\.)*)"')
# Where a provider has no key, OpenCode suggests the very model that it has not found.
_NO_KEY = re.compile(r"API key not valid|Model not found: [^/]+/(\S+)\. Did you mean: \1[,?]")


@dataclass
class Stream:
    reply: str = ""  # what the model said in its latest step
    ending: str = ""  # why that step ended
    error: Json | None = None

    def see(self, row: Json, now: float) -> TurnResult | None:
        """Gives a result if the turn is to end here."""
        match row:
            case {"type": "step_start"}:  # it gets over some errors, as by compacting
                self.reply, self.ending, self.error = "", "", None
            case {"type": "text", "part": {"text": str(words)}}:
                self.reply = f"{self.reply}\n\n{words}".strip()
            case {"type": "step_finish", "part": {"reason": str(reason)}}:
                self.ending = reason
            case {"type": "error", "error": dict(error)}:
                self.error = self.error or error
            case {"type": "retry", "next": int(due) | float(due)} if (
                due / 1000 > now + LONGEST_RETRY
            ):
                cause = excerpt(text(row, "message"), 1000)
                return TurnResult(failure="rate-limit", error=cause, resets_at=due / 1000)
        return None

    def conclude(self, stderr: str, *, began: bool) -> TurnResult:
        """Its exit status is no guide: it is 0 for some turns that are broken off."""
        if not self.error and self.ending not in ("", "tool-calls", "error", "content-filter"):
            return TurnResult(reply=self.reply)
        details = nested(self.error, "data") or {}
        said = "" if "ref" in details else text(details, "message")  # `ref` points to its log
        cause = excerpt(said or _logged(stderr) or "it ended before its answer", 1000)
        if errors.failure_of(self.error) == "login" or _NO_KEY.search(cause):
            error = f"OpenCode is not logged in. {LOG_IN}\n{cause}"
            return TurnResult(failure="login", error=error)
        if details.get("isRetryable"):
            return TurnResult(failure="transient", error=cause)
        has_run = began and "Model not found" not in cause
        return TurnResult(failure="error" if has_run else "spawn", error=cause, reply=self.reply)


def _logged(stderr: str) -> str:
    causes = _LOGGED.findall(stderr)
    return causes[-1] if causes else masked_tail(_COLOUR.sub("", stderr), 1000)
