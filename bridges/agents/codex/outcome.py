"""Who pays for a turn, and why it failed. Codes decide that, never the wording of an error."""

from collections.abc import Sequence
from typing import Literal

from daemon.agents.fields import Json, nested, text
from daemon.agents.runner import Billing
from daemon.agents.usage import reset_time
from daemon.plugin import Quota, TurnResult, excerpt

Failure = Literal["spawn", "login", "rate-limit", "transient", "error"]

NOT_LOGGED_IN = "Codex is not logged in."
LOG_IN = "Run `codex login` as the user that nightdesk runs as."
# Any other plan, as an enterprise's or a new one, may be billed by use.
_FLAT_RATE_PLANS = ("free", "go", "plus", "pro", "prolite", "promax", "team")
_BY_CODE: dict[str, Failure] = {
    "usagelimitexceeded": "rate-limit",
    "unauthorized": "login",
    "ratelimitexceeded": "transient",
    "serveroverloaded": "transient",
    "flexunavailable": "transient",
    "policycapacityunavailable": "transient",
    "internalservererror": "transient",
}
_CONNECTION_CODES = (
    "httpconnectionfailed",
    "responsestreamconnectionfailed",
    "responsestreamdisconnected",
    "responsetoomanyfailedattempts",
)


def classify(info: object) -> Failure:
    """`info` is a code, or {code: {status}}: camelCase from the app server, else snake_case."""
    code = next(iter(info), None) if isinstance(info, dict) else info
    name = str(code).replace("_", "").lower()
    if name not in _CONNECTION_CODES:
        return _BY_CODE.get(name, "error")
    detail = nested(info, str(code))
    status = nested(detail, "httpStatusCode") or nested(detail, "http_status_code")
    if status == 401:
        return "login"
    passing = not isinstance(status, int) or status in (408, 429) or not 400 <= status < 500
    return "transient" if passing else "error"


def failed(
    failure: Failure, error: str, reply: str = "", quotas: Sequence[Quota] = ()
) -> TurnResult:
    error = excerpt(error, 1000)
    return TurnResult(
        reply=reply,
        failure=failure,
        error=f"{error} {LOG_IN}" if failure == "login" else error,
        resets_at=reset_time(quotas) if failure == "rate-limit" else None,
    )


def billing_of(login: Json, provider: str) -> Billing:
    """From the account, and the provider that the thread really has.

    Another provider may want the ChatGPT login and still bill a key of its own.
    """
    account = login.get("account") or {}
    is_chatgpt = login["requiresOpenaiAuth"] and account.get("type") == "chatgpt"
    return billing(text(account, "planType") if is_chatgpt else "", provider)


def billing(plan: str, provider: str) -> Billing:
    """`plan` is that of a ChatGPT login, and empty for any other."""
    return "subscription" if plan in _FLAT_RATE_PLANS and provider == "openai" else "api"
