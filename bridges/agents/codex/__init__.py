"""The bridge to Codex CLI. docs/codex.md says what Codex lets nightdesk see and do."""

from bridges.agents.codex.hooks import Hooks
from bridges.agents.codex.settings import Settings
from daemon.plugin import Context

__all__ = ["Settings", "setup"]


async def setup(context: Context) -> None:
    context.keep_running_on_new_settings()
    context.hook_route(Hooks(context).handle)
