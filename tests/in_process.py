"""The real core on a real database, in the test's process, so that the test holds the clock."""

from datetime import UTC, datetime

from daemon.config.model import Config
from daemon.config.model import Core as Settings
from daemon.conversations.model import Speaker
from daemon.core import Core
from daemon.home import Home
from daemon.store.database import Store

WEDNESDAY_NOON = datetime(2027, 1, 6, 12, tzinfo=UTC).timestamp()


class Bench:
    def __init__(self, folder):
        self.home, self.now = Home(folder / "home"), WEDNESDAY_NOON
        self.home.create()
        self.speaker = Speaker(agent="robot", session="s", cwd=str(folder / "shop"))
        self.restart()

    def restart(self):
        store = Store(self.home.database)
        store.prepare()
        self.core = Core(self.home, {}, self._config(), store, lambda: self.now)

    def configure(self, jobs=None, **tables):
        self.core.live.current = self._config(jobs, **tables)

    def _config(self, jobs=None, **tables):
        return Config(Settings.model_validate({"timezone": "UTC", **tables}), {}, {}, jobs or {})

    def titles(self):
        return [notice.title for _, _, notice in sorted(self.core.notices.recent(0))]
