"""The login of a Claude subscription, renewed as Claude Code itself renews it."""

import asyncio
import contextlib
import os
import time
from collections.abc import AsyncIterator, Mapping
from pathlib import Path

from daemon.agents.confined.login_file import LoginFile, Tokens, renewal_failure
from daemon.agents.confined.uplink import Uplink
from daemon.agents.fields import Json, nested, text
from daemon.base.errors import ConfigError, Unreachable
from daemon.base.tasks import owned_task

ENTRY = "claudeAiOauth"
SERVER = "https://platform.claude.com"
CLIENT = "9d1c250a-e61b-44d9-88ed-5944d1962f5e"
# Claude Code's locks are folders. The holder touches its own, and others remove one that is stale.
HEARTBEAT = 5.0
STALE = 60.0
_LOOK_AGAIN = 0.1


class Login(LoginFile):
    def __init__(self, folder: Path, env: Mapping[str, str], uplink: Uplink) -> None:
        super().__init__(folder / ".credentials.json")
        self._env = env
        self._uplink = uplink

    def tokens(self, content: Json) -> Tokens:
        entry = content.get(ENTRY)
        expiry = nested(entry, "expiresAt")
        return Tokens(
            access=text(entry, "accessToken"),
            refresh=text(entry, "refreshToken"),
            expires_at=expiry / 1000 if isinstance(expiry, int | float) else None,
        )

    async def renew(self, content: Json) -> Json:
        entry = content[ENTRY]
        server = self._env.get("CLAUDE_CODE_CUSTOM_OAUTH_URL") or SERVER
        client = text(entry, "clientId") or self._env.get("CLAUDE_CODE_OAUTH_CLIENT_ID") or CLIENT
        asked = {
            "grant_type": "refresh_token",
            "refresh_token": entry["refreshToken"],
            "client_id": client,
        }
        if scopes := entry.get("scopes"):
            asked["scope"] = " ".join(scopes)
        status, answer = await self._uplink.post(f"{server.rstrip('/')}/v1/oauth/token", json=asked)
        if status != 200 or not text(answer, "access_token"):
            raise renewal_failure(status)
        return {ENTRY: renewed_entry(answer, time.time())}

    @contextlib.asynccontextmanager
    async def lock(self) -> AsyncIterator[None]:
        folder = self.path.parent
        # Older versions know only the second.
        async with _held(folder / ".oauth_refresh.lock"), _held(Path(f"{folder.resolve()}.lock")):
            yield

    def write_lock(self) -> contextlib.AbstractAsyncContextManager[None]:
        return _held(self.path.with_name(".storage-write.lock"))


def renewed_entry(answer: Json, now: float) -> Json:
    """What an answer changes. Nothing odd in it may cost the new refresh token."""

    def moment(key: str) -> int | None:
        seconds = answer.get(key)
        return int((now + seconds) * 1000) if isinstance(seconds, int | float) else None

    optional = {
        "refreshToken": text(answer, "refresh_token"),
        "refreshTokenExpiresAt": moment("refresh_token_expires_in"),
        "scopes": text(answer, "scope").split(),
    }
    return {
        "accessToken": answer["access_token"],
        "expiresAt": moment("expires_in"),
        **{key: value for key, value in optional.items() if value},
    }


@contextlib.asynccontextmanager
async def _held(lock: Path) -> AsyncIterator[None]:
    give_up = time.monotonic() + STALE + 2 * HEARTBEAT
    try:
        while not _take(lock):
            if time.monotonic() > give_up:
                raise Unreachable(f"another session of Claude Code keeps holding {lock}")
            await asyncio.sleep(_LOOK_AGAIN)
    except OSError as error:
        raise ConfigError(f"the login cannot be renewed: {lock}: {error.strerror}") from None
    try:
        async with owned_task(_keep_fresh(lock)):
            yield
    finally:
        with contextlib.suppress(OSError):
            lock.rmdir()


def _take(lock: Path) -> bool:
    try:
        lock.mkdir()
    except FileExistsError:
        with contextlib.suppress(FileNotFoundError):
            if time.time() - lock.stat().st_mtime > STALE:
                lock.rmdir()
        return False
    return True


async def _keep_fresh(lock: Path) -> None:
    while True:
        await asyncio.sleep(HEARTBEAT)
        with contextlib.suppress(OSError):
            os.utime(lock)
