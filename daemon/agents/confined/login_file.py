"""The owner's subscription login, which the daemon uses and renews in a confined run's stead."""

import asyncio
import contextlib
import errno
import json
import tempfile
import weakref
from abc import ABC, abstractmethod
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path

from daemon.agents.fields import Json, merged
from daemon.base.errors import ConfigError, Refusal, Unreachable
from daemon.base.files import read_text
from daemon.base.home import write_file
from daemon.base.masking import remember_secret
from daemon.base.tasks import despite_cancellation

MARGIN = 60.0  # a token is renewed this long before it expires
_WRITERS_PATIENCE = 2.0
_TORN_READS = (0.05, 0.25)  # pauses, for an agent that writes the file in place

_renewing: weakref.WeakValueDictionary[Path, asyncio.Lock] = weakref.WeakValueDictionary()
# By file: renewals that could not be written, and the refresh token that the file still holds.
_unsaved: dict[Path, tuple[str, Json]] = {}


class LoggedOut(Refusal):
    """Only a new login helps."""

    status = 401


@dataclass(frozen=True, kw_only=True)
class Tokens:
    access: str = field(repr=False)
    refresh: str = field(repr=False)  # empty if it cannot be renewed
    expires_at: float | None = None

    def lasts_until(self, moment: float) -> bool:
        return bool(self.access) and (self.expires_at is None or self.expires_at > moment)


class LoginFile(ABC):
    """A JSON file with tokens. A refresh token may be good for one use, so none is ever lost."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @abstractmethod
    def tokens(self, content: Json) -> Tokens:
        """Both are empty if the file holds no login."""

    @abstractmethod
    async def renew(self, content: Json) -> Json:
        """Ask the vendor, and return the fields that change. It is never cancelled.

        Raises LoggedOut if the vendor refuses for good, and Unreachable if a retry may help.
        """

    def lock(self) -> AbstractAsyncContextManager[object]:
        """The one that the agent's own sessions hold while they renew. Raises Unreachable."""
        return contextlib.nullcontext()

    def write_lock(self) -> AbstractAsyncContextManager[object]:
        """The one that they hold while they change any field of the file."""
        return contextlib.nullcontext()

    async def current(self, now: float, rejected: str = "") -> Json:
        """The file's content, with an access token that is not expired and not `rejected`.

        Raises LoggedOut, Unreachable or ConfigError.
        """
        content = await self.read()
        seen = self.tokens(content)
        is_good = seen.access != rejected
        if is_good and seen.lasts_until(now + MARGIN):
            return content
        try:
            async with _renewing.setdefault(self.path.resolve(), asyncio.Lock()), self.lock():
                await despite_cancellation(self._renew_unless_done(seen, now))
        except Refusal:
            # A session that takes no lock may have renewed it first, or the old one may still do.
            latest = self.tokens(await self.read())
            if latest.access == rejected or not latest.lasts_until(now):
                raise
        return await self.read()

    async def _renew_unless_done(self, seen: Tokens, now: float) -> None:
        content = await self.read()
        tokens = self.tokens(content)
        if tokens.access != seen.access and tokens.lasts_until(now):
            return
        if not tokens.refresh:
            raise LoggedOut(f"{self.path} holds no login that can be renewed")
        await asyncio.to_thread(self._check_room)
        changes = await self.renew(content)
        stored, earlier = _unsaved.get(self.path, (tokens.refresh, {}))
        _unsaved[self.path] = (stored, merged(earlier, changes))
        async with contextlib.AsyncExitStack() as locks:
            with contextlib.suppress(Refusal, TimeoutError):  # the tokens are saved regardless
                async with asyncio.timeout(_WRITERS_PATIENCE):
                    await locks.enter_async_context(self.write_lock())
            await self.read()

    def _check_room(self) -> None:
        """A renewal that could not be saved would void the owner's login."""
        try:
            with tempfile.TemporaryFile(dir=self.path.resolve().parent, buffering=0) as probe:
                probe.write(bytes(2 * self.path.stat().st_size))
        except OSError as error:
            cause = f"a new one could not be saved in {self.path}: {error.strerror}"
            raise LoggedOut(f"the login has expired, and {cause}") from None

    async def read(self) -> Json:
        """The file as it is now. A renewal that it lacks is first written into it."""
        content = await self._stored()
        if self.path in _unsaved:
            content = self._with_renewal(content)
        tokens = self.tokens(content)
        for secret in (tokens.access, tokens.refresh):
            remember_secret(secret)
        return content

    def _with_renewal(self, content: Json) -> Json:
        """It blocks for the length of one small write, so that nothing comes in between."""
        with contextlib.suppress(ConfigError):
            content = self._parse()
        replaces, changes = _unsaved[self.path]
        # Otherwise the owner has logged out, or in anew.
        if self.tokens(content).refresh == replaces:
            content = merged(content, changes)
            try:
                self._write(json.dumps(content, indent=2))
            except OSError:
                return content  # as on a full disk. The next request tries again
        del _unsaved[self.path]
        return content

    def _write(self, content: str) -> None:
        try:
            write_file(self.path, content)
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise
            self.path.write_text(content)  # it is mounted into a container, and cannot be replaced

    async def _stored(self) -> Json:
        for pause in _TORN_READS:
            with contextlib.suppress(ConfigError):
                return self._parse()
            await asyncio.sleep(pause)
        return self._parse()

    def _parse(self) -> Json:
        if not self.path.exists():
            return {}
        with contextlib.suppress(ValueError):
            if isinstance(content := json.loads(read_text(self.path)), dict):
                return content
        raise ConfigError(f"{self.path} is not a JSON object")


def renewal_failure(status: int) -> Refusal:
    """For a login server's answer with no new token. Its words may quote the old one."""
    if status in (400, 401, 403):
        return LoggedOut(f"the login has expired, and its renewal was refused ({status})")
    return Unreachable(f"the login could not be renewed just now ({status})")
