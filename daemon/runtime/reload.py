"""Keeps the settings in force in step with the files."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path

from daemon.base.errors import ConfigError
from daemon.base.files import read_text
from daemon.base.home import Home
from daemon.config.load import load
from daemon.config.loosening import loosenings, snapshot
from daemon.config.manifest import Manifest
from daemon.config.model import Config, Live
from daemon.events.kinds import ConfigLoosened, ConfigReloaded
from daemon.events.log import Events
from daemon.notices.board import Notices
from daemon.notices.model import Notice
from daemon.store.database import Store

# Polled, not watched: that follows renames, symlinks and network mounts alike, and still works
# when the machine's inotify watches are used up.
POLL = 1.0
SETTLE = 0.15  # an editor's save passes through an empty or missing file


class Reloader:
    """Loads config.toml and .env when they change. Bad ones leave the last good ones in force."""

    def __init__(
        self,
        *,
        home: Home,
        live: Live,
        manifests: Mapping[str, Manifest],
        store: Store,
        events: Events,
        notices: Notices,
    ) -> None:
        self._home = home
        self._live = live
        self._manifests = manifests
        self._store = store
        self._events = events
        self._notices = notices
        self._seen: object = None  # the stamp of the files when they were last read
        self._lock = asyncio.Lock()
        self.error = ""
        self.listeners: list[Callable[[], Awaitable[None]]] = []  # awaited after each good load

    def request(self) -> None:
        """Read the files at the next poll, changed or not."""
        self._seen = None

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(POLL)
            if (stamp := self._stamp()) != self._seen:
                await asyncio.sleep(SETTLE)
                if stamp == self._stamp():
                    await self.reload()

    async def reload(self) -> None:
        async with self._lock:
            stamp = self._stamp()
            try:
                self.check_files()
                config = load(self._home, self._manifests)
            except ConfigError as error:
                self.error = str(error)
                title = "The config was not loaded"
                text = f"{error}\nThe last good settings stay in force."
                self._notices.incident("config", "rejected", title, text, after_an_edit=True)
            else:
                if stamp != self._stamp():
                    return  # it was being written; the next poll reads it again
                await self._put_in_force(config)
            self._seen = stamp

    async def _put_in_force(self, config: Config) -> None:
        self.error = ""
        self._notices.recovered("config", "rejected")
        if config != self._live.current:
            self._events.emit("config", ConfigReloaded(), "config.toml")
            self._live.current = config
        self.announce()
        self.note_files()
        for listener in self.listeners:
            await listener()

    def check_files(self) -> None:
        """A file that had settings and is now missing or empty is an accident, not a wish.

        Saving, syncing and switching branches all pass through that state. Raises ConfigError.
        """
        emptied = set(self._store.get("filled") or ()) - set(self._filled())
        if emptied:
            raise ConfigError(
                f"{self._home.root / emptied.pop()} is missing or empty. If you mean to do "
                "without its settings, save it with only a comment in it."
            )

    def note_files(self) -> None:
        """Remember which files have settings, for `check_files`."""
        if (filled := self._filled()) != self._store.get("filled"):
            self._store.put("filled", filled)

    def _filled(self) -> list[str]:
        files = (self._home.config, self._home.env)
        return [path.name for path in files if read_text(path).strip()]

    def announce(self) -> None:
        """Tell the owner of whatever is looser than at the last look, even across a restart."""
        old = self._store.get("guarded")
        new = snapshot(self._live.current, self._manifests)
        if old == new:
            return
        with self._store.transaction():
            self._store.put("guarded", new)
            if old is not None and (changes := tuple(loosenings(old, new))):
                self._events.emit("config", ConfigLoosened(changes=changes), "config.toml")
                title = "The settings were loosened"
                notice = Notice(title=title, block="\n".join(changes), priority="important")
                self._notices.post("config", notice)

    def _stamp(self) -> object:
        return _identity(self._home.config), _identity(self._home.env)


def _identity(path: Path) -> object:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
