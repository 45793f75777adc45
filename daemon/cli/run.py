"""`nightdesk run`."""

from daemon.base.errors import ConfigError
from daemon.base.home import Home
from daemon.cli.output import complain
from daemon.runtime import app


def run(*, launchd: bool = False) -> None:
    """Run the daemon in the foreground. SIGTERM or Ctrl-C stops it.

    Args:
        launchd: Exit 0 on a broken config, since launchd retries every other status.
    """
    try:
        app.run(Home.locate())
    except ConfigError as error:
        if not launchd:
            raise
        complain(str(error))
