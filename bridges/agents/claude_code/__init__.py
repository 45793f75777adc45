"""The bridge to Claude Code. docs/claude-code.md says what it lets nightdesk see and do."""

from bridges.agents.claude_code.calls import to_call
from bridges.agents.claude_code.hooks import Hooks
from bridges.agents.claude_code.runner import Turn
from bridges.agents.claude_code.settings import PROGRAM, Settings
from bridges.agents.claude_code.usage import TRANSCRIPT
from daemon.plugin import AgentBridge, Context

__all__ = ["Settings", "setup"]


async def setup(context: Context[Settings]) -> None:
    context.serve_agent(
        AgentBridge(program=PROGRAM, to_call=to_call, hooks=Hooks, turn=Turn, transcript=TRANSCRIPT)
    )
