"""The owner's providers, as far as the model's door can stand in for OpenCode. It blocks."""

import contextlib
import json
from dataclasses import replace

from bridges.agents.opencode.owner import Owner
from bridges.agents.opencode.settings import Settings
from bridges.model_apis.providers import PROVIDERS, Provider
from bridges.model_apis.switchboard import Account
from daemon.agents.fields import Json, nested, text
from daemon.plugin import ConfigError

# The clients whose requests the door can read.
_SPOKEN = "anthropic openai openai-compatible google mistral groq cerebras togetherai xai"
_CLIENTS = {"", "@openrouter/ai-sdk-provider", *(f"@ai-sdk/{name}" for name in _SPOKEN.split())}


def confinement_problem(settings: Settings) -> str:
    try:
        owner = Owner(settings)
        return problem(owner, owner.model)
    except (ConfigError, AttributeError, TypeError):  # the latter for a value of the wrong kind
        return ""  # no reason to do without a cell: the turn fails, and names the cause


def problem(owner: Owner, model: str) -> str:
    """With no model named, OpenCode may choose any provider that the owner has."""
    names = [model.partition("/")[0]] if model else _configured(owner)
    cause = "only OpenCode itself can sign in to the model provider {}"
    return next((cause.format(name) for name in names if not _account(owner, name)), "")


def accounts(owner: Owner, model: str) -> dict[str, Account]:
    """Those of subagents too."""
    names = [*filter(None, [model.partition("/")[0]]), *_configured(owner)]
    if not names and not any(name.endswith("_API_KEY") for name in owner.env):
        names = ["opencode"]  # its own service needs no key, and is not for an owner who has one
    allowed = set(owner.config.get("enabled_providers", names))
    allowed -= set(owner.config.get("disabled_providers", ()))
    return {name: found for name in names if name in allowed and (found := _account(owner, name))}


def _configured(owner: Owner) -> list[str]:
    by_key = (name for name, known in PROVIDERS.items() if any(map(owner.env.get, known.variables)))
    return [*owner.config.get("provider", ()), *owner.logins, *by_key]


def _account(owner: Owner, name: str) -> Account | None:
    own = nested(owner.config, "provider", name) or {}
    entry = {**({} if name in PROVIDERS else _listed(owner, name)), **own}
    options, login = own.get("options") or {}, owner.logins.get(name) or {"type": "api"}
    provider = PROVIDERS.get(name, Provider(""))
    if url := text(options, "baseURL") or text(entry, "api"):
        provider = replace(provider, url=url, urls={})
    is_plain = provider.url and "${" not in provider.url and text(login, "type") == "api"
    if not is_plain or text(entry, "npm") not in _CLIENTS:
        return None
    from_env = map(owner.env.get, entry.get("env") or provider.variables)
    keys = [text(options, "apiKey"), text(login, "key"), *from_env, "public" * (name == "opencode")]
    return Account(provider, next(filter(None, keys), ""), options.get("headers") or {})


def _listed(owner: Owner, name: str) -> Json:
    """Its entry in the catalog that OpenCode keeps."""
    with contextlib.suppress(OSError, ValueError):
        return nested(json.loads((owner.cache / "models.json").read_bytes()), name) or {}
    return {}
