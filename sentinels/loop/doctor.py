"""The loop's line in `nightdesk doctor`."""

from daemon.agents.outlook import outlook
from daemon.execution.host import sandbox_obstacle
from daemon.plugin import Check, Client, Local, Refusal


def checks(local: Local) -> list[Check]:
    """The daemon is asked if it runs, since its PATH and its agents are what counts."""
    try:
        return [
            Check(**line) for line in Client.owner(local.home).get("/loop/confinement")["checks"]
        ]
    except Refusal:
        return outlook(local.settings("loop").confine, sandbox_obstacle(), {})
