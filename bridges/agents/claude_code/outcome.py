"""What a turn came to, read from the structured fields of its output or its transcript alone."""

import contextlib
from dataclasses import dataclass, field, replace
from typing import Literal

from bridges.agents.claude_code.calls import to_call
from daemon.agents.calls import one_line
from daemon.agents.fields import Json, text
from daemon.agents.headless.process import masked_tail
from daemon.agents.runner import Billing
from daemon.agents.transcripts import last_rows, time_of
from daemon.plugin import TurnResult, excerpt

TAIL = 2**18  # bytes of a transcript; only a few short rows of bookkeeping follow an error
LOG_IN = (
    "Run `claude auth login` as the user that nightdesk runs as, or pass CLAUDE_CODE_OAUTH_TOKEN "
    "or ANTHROPIC_API_KEY in [agents.claude-code] env."
)
# No retry helps with these: a person has to see to the account.
ACCOUNT_ERRORS = (
    "authentication_failed",
    "oauth_org_not_allowed",
    "account_on_hold",
    "verification_required",
    "cloud_credential_error",
)
# Any other plan, as an enterprise's or a new one, may be billed by use.
_FLAT_RATE_PLANS = ("Claude Pro", "Claude Max", "Claude Team")
_SUBSCRIPTION_TOKENS = ("claude.ai", "CLAUDE_CODE_OAUTH_TOKEN")
# A command that runs in a subagent starts it before the turn's "init" row is printed.
_OPENINGS = ("init", "task_started")
_INTERRUPTS = ("[Request interrupted by user]", "[Request interrupted by user for tool use]")


def billing_of(account: Json) -> Billing:
    """From Claude Code's answer to "initialize". Only what is plainly a subscription is one.

    The "init" row and `claude auth status` cannot tell a gateway's token from a subscription's.
    """
    if account.get("apiProvider") != "firstParty" or account.get("apiKeySource", "none") != "none":
        return "api"
    if plan := account.get("subscriptionType"):
        return "subscription" if plan in _FLAT_RATE_PLANS else "api"
    if account.get("tokenSource") in _SUBSCRIPTION_TOKENS:
        return "subscription"
    return "unknown" if account.get("tokenSource") == "none" else "api"


def greeting_of(row: Json) -> Json | None:
    """The answer to "initialize", which is the only request that a run makes."""
    if row.get("type") != "control_response":
        return None
    return row["response"].get("response") or {}


def asks_model(row: Json) -> bool:
    return row.get("status") == "requesting" or row.get("subtype") == "task_started"


def failure_of(code: str) -> Literal["rate-limit", "login", "error"]:
    if code == "rate_limit":
        return "rate-limit"
    return "login" if code in ACCOUNT_ERRORS else "error"


def last_error(transcript: str, since: float) -> tuple[str, str] | None:
    """Its code and message, if the main agent's last word is an error of the turn begun `since`."""
    for row in last_rows(transcript, TAIL):
        if row.get("type") != "assistant" or row.get("isSidechain"):
            continue
        with contextlib.suppress(ValueError, TypeError, LookupError):
            if not row.get("isApiErrorMessage") or time_of(row) < since:
                return None
            return text(row, "error"), str(row["message"]["content"][0]["text"])
    return None


def was_interrupted(transcript: str, since: float) -> bool:
    """Whether the last message is the note of an Esc or a No, in the turn begun `since`."""
    for row in last_rows(transcript, TAIL):
        if row.get("type") not in ("user", "assistant") or row.get("isSidechain"):
            continue
        with contextlib.suppress(ValueError, TypeError, LookupError):
            is_note = row["type"] == "user" and row["message"]["content"][0]["text"] in _INTERRUPTS
            return is_note and time_of(row) >= since
        return False
    return False


@dataclass
class Outcome:
    """Is shown each row that a headless turn prints, and then says what the turn came to."""

    handle: str | None = None
    billing: Billing = "unknown"
    _result: Json | None = None
    _api_error: str = ""
    _resets_at: float | None = None
    _denied: dict[str, str] = field(default_factory=dict)

    def see(self, row: Json) -> None:
        match row.get("type"):
            case "control_response":
                self.billing = billing_of((greeting_of(row) or {}).get("account") or {})
            case "system" if row.get("subtype") in _OPENINGS:
                self.handle = self.handle or text(row, "session_id") or None
                if row.get("apiKeySource", "none") != "none":
                    self.billing = "api"
            case "assistant" if not row.get("parent_tool_use_id"):
                self._api_error = text(row, "error")
            case "rate_limit_event":
                # A passing 429 is "rejected" too, but has no time of reset.
                info = row["rate_limit_info"]
                spent = info.get("status") == "rejected" and info.get("resetsAt")
                self._resets_at = float(spent) if spent else None
                if info.get("isUsingOverage"):  # past its quota, the account pays by the token
                    self.billing = "api"
            case "result":  # one more follows for each background subagent that reports back
                self._result = row
                for denial in row.get("permission_denials") or ():
                    summary = one_line(to_call(denial))
                    self._denied[text(denial, "tool_use_id") or summary] = summary

    def conclude(self, status: int | None, stderr: str) -> TurnResult:
        turn = TurnResult(denied=tuple(self._denied.values()))
        row = self._result
        if row is None:
            said = masked_tail(stderr, 4096)
            error = excerpt(f"Claude Code exited with {status} and no result. {said}".strip(), 600)
            started = self.handle or status == 0
            return replace(turn, failure="error" if started else "spawn", error=error)
        if not row.get("is_error") and not row.get("num_turns") and row.get("modelUsage") == {}:
            # One of its own controls, such as /clear, or a prompt that the owner's hook blocked.
            error = excerpt(f"Claude Code gave the model nothing to do. {text(row, 'result')}", 600)
            return replace(turn, failure="spawn", error=error.strip())
        if not row.get("is_error"):
            return replace(turn, reply=text(row, "result"))
        return self._failed(turn, row)

    def _failed(self, turn: TurnResult, row: Json) -> TurnResult:
        said = text(row, "result") or "; ".join(map(str, row.get("errors") or ()))
        turn = replace(turn, error=excerpt(said or text(row, "subtype"), 600))
        http = row.get("api_error_status")
        if http == 401 or self._api_error in ACCOUNT_ERRORS:
            return replace(turn, failure="login", error=f"{turn.error.rstrip('.')}. {LOG_IN}")
        if row.get("api_error") == "usage_limit_reached" or (http == 429 and self._resets_at):
            return replace(turn, failure="rate-limit", resets_at=self._resets_at)
        if isinstance(http, int):
            passing = http in (408, 409, 429) or http >= 500
        else:  # the connection failed, or the reply broke off
            passing = self._api_error in ("server_error", "overloaded", "unknown", "rate_limit")
        return replace(turn, failure="transient" if passing else "error")
