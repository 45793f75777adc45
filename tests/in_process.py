"""The real core on a real database, in the test's process, so that the test holds the clock."""

from datetime import UTC, datetime

from daemon.base.home import Home
from daemon.config.model import Config, CoreSettings
from daemon.conversations.model import SessionRef
from daemon.runtime.wiring import Core
from daemon.store.database import Store

WEDNESDAY_NOON = datetime(2027, 1, 6, 12, tzinfo=UTC).timestamp()


class Bench:
    """A core that serves nothing and runs no chore. Time passes when the test adds to `now`."""

    def __init__(self, folder):
        self.home = Home(folder / "home")
        self.now = WEDNESDAY_NOON
        self.home.create()
        self.ref = SessionRef(agent="robot", session="s", cwd=str(folder / "shop"))
        self.restart()

    def restart(self):
        store = Store(self.home.database)
        store.prepare()
        self.core = Core(self.home, {}, self._config(), store, lambda: self.now)

    def configure(self, jobs=None, **tables):
        self.core.live.current = self._config(jobs, **tables)

    def _config(self, jobs=None, **tables):
        return Config(
            CoreSettings.model_validate({"timezone": "UTC", **tables}), {}, {}, jobs or {}
        )

    def titles(self):
        """Of every notice so far, oldest first."""
        return [notice.title for _, _, notice in sorted(self.core.notices.recent(0))]
