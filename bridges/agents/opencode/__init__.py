"""The bridge to OpenCode. docs/opencode.md says what it lets nightdesk see and do."""

from bridges.agents.opencode.calls import to_call
from bridges.agents.opencode.hooks import Hooks
from bridges.agents.opencode.runner import Turn
from bridges.agents.opencode.settings import PROGRAM, Settings
from bridges.agents.opencode.usage import TRANSCRIPT
from daemon.plugin import AgentBridge, Context

__all__ = ["Settings", "setup"]


async def setup(context: Context[Settings]) -> None:
    context.serve_agent(
        AgentBridge(program=PROGRAM, to_call=to_call, hooks=Hooks, turn=Turn, transcript=TRANSCRIPT)
    )
