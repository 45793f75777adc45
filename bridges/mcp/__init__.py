"""Tools for agents, in two halves.

`nightdesk mcp` runs beside the agent (command.py, session.py, mail.py), and only it loads the MCP
SDK. It calls the routes that this plug-in serves in the daemon (routes.py), where the limits are.
"""

from bridges.mcp.settings import Settings
from daemon.plugin import Context

__all__ = ["Settings", "setup"]


async def setup(context: Context[Settings]) -> None:
    from bridges.mcp.routes import serve

    serve(context)
