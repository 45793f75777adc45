"""`nightdesk backup`."""

import sqlite3
import time
from pathlib import Path

from daemon.base.errors import Refusal
from daemon.base.home import Home
from daemon.cli.output import show
from daemon.store.database import copy_database


def backup(target: Path | None = None, /, *, json: bool = False) -> None:
    """Take a consistent copy of state.db, also while the daemon runs.

    Args:
        target: A new file, or a folder. The default is backups/ in the home.
    """
    home = Home.locate()
    if target is None or target.is_dir():
        target = (target or home.root / "backups") / time.strftime("state-%Y%m%d-%H%M%S.db")
    try:
        copy_database(home.database, target)
    except sqlite3.Error as error:
        raise Refusal(f"{home.database} could not be copied: {error}") from None
    show({"path": str(target.absolute())}, json, str(target))
