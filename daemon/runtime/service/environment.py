"""What a service keeps of the shell that installs it. By itself it starts with next to nothing."""

import re
from collections.abc import Iterable, Mapping

_KEPT = re.compile(
    r"PATH|LANG|LANGUAGE|LC_\w+|TZ"
    r"|(?i:(https?|all|no)_proxy)"
    r"|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|NODE_EXTRA_CA_CERTS|NODE_USE_SYSTEM_CA"
)


def kept(shell: Mapping[str, str], named_by_plugins: Iterable[str]) -> dict[str, str]:
    named = set(named_by_plugins)
    return {
        name: value
        for name, value in sorted(shell.items())
        if value and (name in named or _KEPT.fullmatch(name))
    }


def with_logins(environment: Mapping[str, str]) -> dict[str, str]:
    """The proxies whose address holds a user's name or password."""
    return {
        name: value
        for name, value in environment.items()
        if name.lower().endswith("_proxy") and "@" in value
    }
