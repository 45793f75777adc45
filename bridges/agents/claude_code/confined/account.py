"""Which credential a confined turn uses, who pays for it, and what the cell gets in its place."""

from dataclasses import dataclass, field

from bridges.agents.claude_code.confined.login import ENTRY, Login
from bridges.agents.claude_code.confined.owner import Owner
from daemon.agents.confined.model_door import PLACEHOLDER
from daemon.agents.confined.uplink import Uplink
from daemon.agents.fields import text
from daemon.agents.runner import Billing

KEY = "ANTHROPIC_API_KEY"
GATEWAY_TOKEN = "ANTHROPIC_AUTH_TOKEN"
SUBSCRIPTION_TOKEN = "CLAUDE_CODE_OAUTH_TOKEN"
# Any other plan, as an enterprise's or a new one, may be billed by use.
_FLAT_RATE_PLANS = ("", "pro", "max", "team")


@dataclass(frozen=True, kw_only=True)
class Account:
    billing: Billing
    stand_ins: dict[str, str]  # variables for the cell
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    login: Login | None = None  # gives the Authorization header


async def find_account(owner: Owner, uplink: Uplink) -> Account | None:
    """In Claude Code's order of precedence. Raises ConfigError."""
    given = {name: owner.env.get(name, "").strip() for name in (KEY, GATEWAY_TOKEN)}
    if any(given.values()):
        return _with_secrets("api", {name: value for name, value in given.items() if value})
    if token := owner.env.get(SUBSCRIPTION_TOKEN, "").strip():
        return _with_secrets("subscription", {SUBSCRIPTION_TOKEN: token})
    login = Login(owner.login_folder, owner.env, uplink)
    content = await login.read()
    key = text(owner.state, "primaryApiKey")  # made by a login to the Console
    if login.tokens(content).access:
        entry = content[ENTRY]
        if not key or "user:inference" in (entry.get("scopes") or ()):
            plan = text(entry, "subscriptionType")
            stand_ins = {  # the plan decides the default model
                SUBSCRIPTION_TOKEN: PLACEHOLDER,
                "CLAUDE_CODE_SUBSCRIPTION_TYPE": plan,
                "CLAUDE_CODE_RATE_LIMIT_TIER": text(entry, "rateLimitTier"),
            }
            billing: Billing = "subscription" if plan in _FLAT_RATE_PLANS else "api"
            return Account(billing=billing, stand_ins=stand_ins, login=login)
    return _with_secrets("api", {KEY: key}) if key else None


def _with_secrets(billing: Billing, secrets: dict[str, str]) -> Account:
    headers = dict(
        ("x-api-key", value) if name == KEY else ("authorization", f"Bearer {value}")
        for name, value in secrets.items()
    )
    return Account(billing=billing, stand_ins=dict.fromkeys(secrets, PLACEHOLDER), headers=headers)
