from collections.abc import Iterator

from cyclopts import App

from daemon.cli.local import Check
from daemon.home import Home

app = App(name="service")


def checks(home: Home) -> Iterator[Check]:
    yield from ()
