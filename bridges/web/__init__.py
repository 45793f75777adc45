"""The page. It acts through the owner's ordinary routes, and adds only what it needs to draw."""

from bridges.web import conversation, failures, pending, prose, search, spend, timeline
from bridges.web.settings import Settings
from bridges.web.site import Site
from daemon.plugin import Context

__all__ = ["Settings", "setup"]


async def setup(context: Context[Settings]) -> None:
    context.keep_running_on_new_settings()
    context.migrate(
        """
        CREATE TABLE web_links (digest TEXT PRIMARY KEY, expires REAL NOT NULL) WITHOUT ROWID;
        CREATE TABLE web_sessions (
            cookie TEXT PRIMARY KEY, key TEXT NOT NULL, expires REAL NOT NULL
        ) WITHOUT ROWID;
        CREATE TABLE web_dismissed (notice INT PRIMARY KEY, revision INT NOT NULL)
        """
    )
    Site(context).register()
    for part in (pending, timeline, failures, conversation, prose, spend, search):
        part.register(context)
