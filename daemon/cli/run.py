"""`nightdesk run`."""

from daemon import app
from daemon.home import Home


def run() -> None:
    """Run the daemon in the foreground. SIGTERM or Ctrl-C stops it."""
    app.run(Home.locate())
