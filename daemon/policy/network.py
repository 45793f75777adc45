"""Judges an address that is fetched. Even a plain GET carries its URL to whoever runs the host."""

import re
from urllib.parse import unquote, urlsplit

from daemon.policy import known
from daemon.policy.concerns import Concerns
from daemon.policy.scope import Scope

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def _is_sensitive(route: str) -> bool:
    """Whether a local server's path hints at secrets or changes, or is a pattern for several."""
    if re.search(r"[{\[]", route):
        return True
    words = re.split(r"[/._-]", unquote(route).lower())
    return any(known.listed("sensitive_routes", word) for word in words)


def check_url(url: str, scope: Scope, concerns: Concerns) -> None:
    rules = len(scope.allow.hosts) + len(scope.ask.hosts) + len(scope.deny.hosts)
    concerns.work.spend(40 + 2 * len(url) + 3 * rules)
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        host = (parts.hostname or "").rstrip(".")
        port = parts.port
    except ValueError:
        concerns.add_known("risky", f"{url} is not a clear address")
        return
    address = (host, port or (443 if parts.scheme == "https" else 80), parts.path)
    if port == scope.port:
        concerns.add_known("firm", f"{url} may be nightdesk's own port")
    if rule := scope.deny.on_address(*address):
        concerns.add_for_owner("deny", f"your rule denies it: {rule.text}")
    elif rule := scope.ask.on_address(*address):
        concerns.add_for_owner("firm", f"your rule asks for it: {rule.text}")
    elif port == scope.port:
        return
    elif parts.scheme not in ("http", "https") or re.search(r"[@\\{\s]", parts.netloc) or not host:
        concerns.add_known("risky", f"{url} is not a plain web address")
    elif rule := scope.allow.on_address(*address):
        concerns.allowed_by = rule.text
    elif host in _LOOPBACK and not parts.query and not _is_sensitive(parts.path):
        concerns.add_known(
            "test",
            f"it calls a local server at {parts.netloc}",
            f"Fetch({host})",
            wildcard_answers=True,
        )
    elif not known.listed("documentation_hosts", host) or parts.query or port:
        suggestion = f"Fetch({host})" if re.fullmatch(r"[\w.-]+", host) else ""
        concerns.add_known(
            "ask", f"it sends a request to {host}", suggestion, wildcard_answers=True
        )
