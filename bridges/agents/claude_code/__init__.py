"""Connects Claude Code: its hooks, its usage, and headless turns."""

from bridges.agents.claude_code.hooks import Hooks
from bridges.agents.claude_code.settings import Settings
from bridges.agents.claude_code.usage import Follower
from daemon.plugin import Context

__all__ = ["Settings", "setup"]


async def setup(context: Context) -> None:
    context.keep_running_on_new_settings()
    context.hook_route(Hooks(context, Follower(context)).handle)
