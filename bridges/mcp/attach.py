"""How an agent starts the tool server."""

import sys

from daemon.plugin import Home


def servers(home: Home) -> dict[str, list[str]]:
    # -I: the agent starts it in a project, which may well have a `daemon` package of its own.
    return {"nightdesk": [sys.executable, "-I", "-m", "daemon", "mcp", "--home", str(home.root)]}
