"""What a service keeps of the shell that installs it. By itself it starts with next to nothing."""

import re
from collections.abc import Iterable, Mapping

_KEPT = re.compile(
    r"PATH|LANG|LANGUAGE|LC_\w+|TZ"
    r"|(?i:(https?|all|no)_proxy)"
    r"|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|NODE_EXTRA_CA_CERTS|NODE_USE_SYSTEM_CA"
    r"|SSH_AUTH_SOCK|GIT_(SSH|SSH_COMMAND|CONFIG_GLOBAL)|GH_(HOST|CONFIG_DIR)|XDG_CONFIG_HOME"
)
# An SSH agent's socket in there ends with the login, and would hide the service manager's own.
_TEMPORARY = ("/tmp/", "/private/", "/var/folders/", "/var/run/com.apple.")


def kept(shell: Mapping[str, str], named_by_plugins: Iterable[str]) -> dict[str, str]:
    named = set(named_by_plugins)
    return {
        name: value
        for name, value in sorted(shell.items())
        if value and (name in named or _KEPT.fullmatch(name))
        if not (name == "SSH_AUTH_SOCK" and value.startswith(_TEMPORARY))
    }


def with_logins(environment: Mapping[str, str]) -> dict[str, str]:
    """The proxies whose address holds a user's name or password."""
    return {
        name: value
        for name, value in environment.items()
        if name.lower().endswith("_proxy") and "@" in value
    }
