"""One-time links, and the logins that they are exchanged for. Only digests are stored."""

import hashlib
import secrets
from dataclasses import dataclass

from bridges.web.kinds import LoggedIn, LoggedOut
from daemon.plugin import Context

LINK_LIFE = 15 * 60
SESSION_LIFE = 30 * 86400


@dataclass(frozen=True)
class Login:
    """The two secrets of a browser that is logged in.

    A browser sends a cookie to every port of a host, so any development server that the owner
    visits receives it. The key stays in the page's own storage, and all data needs both.
    """

    cookie: str
    key: str


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class Sessions:
    """Hands out the codes of links, exchanges each once for a login, and recognises logins."""

    def __init__(self, context: Context) -> None:
        self._store = context.store
        self._now = context.now
        self._emit = context.emit

    def new_code(self) -> str:
        code = secrets.token_urlsafe(24)
        now = self._now()
        with self._store.transaction():
            self._store.execute("DELETE FROM web_links WHERE expires <= ?", (now,))
            self._store.execute("DELETE FROM web_sessions WHERE expires <= ?", (now,))
            self._store.insert("web_links", digest=_digest(code), expires=now + LINK_LIFE)
        return code

    def redeem(self, code: str) -> Login | None:
        digest = _digest(code)
        sql = "SELECT 1 FROM web_links WHERE digest = ? AND expires > ?"
        if not self._store.one(sql, (digest, self._now())):
            return None
        login = Login(secrets.token_urlsafe(32), secrets.token_urlsafe(32))
        with self._store.transaction(durable=True):
            self._store.execute("DELETE FROM web_links WHERE digest = ?", (digest,))
            self._store.insert(
                "web_sessions",
                cookie=_digest(login.cookie),
                key=_digest(login.key),
                expires=self._now() + SESSION_LIFE,
            )
            self._emit(LoggedIn(), "web")
        return login

    def knows(self, cookie: str, key: str | None) -> bool:
        """With None for the key, only the cookie is checked."""
        stored = self._store.value(
            "SELECT key FROM web_sessions WHERE cookie = ? AND expires > ?",
            (_digest(cookie), self._now()),
        )
        return stored is not None and (key is None or stored == _digest(key))

    def end(self, key: str, by: str) -> int:
        return self._end("key = ?", (_digest(key),), by)

    def end_all(self, by: str) -> int:
        with self._store.transaction():
            self._store.execute("DELETE FROM web_links")
            return self._end("expires > ?", (self._now(),), by)

    def _end(self, test: str, values: tuple[object, ...], by: str) -> int:
        with self._store.transaction(durable=True):
            count = self._store.execute(f"DELETE FROM web_sessions WHERE {test}", values).rowcount
            self._emit(LoggedOut(browsers=count, by=by), "web")
        return count
