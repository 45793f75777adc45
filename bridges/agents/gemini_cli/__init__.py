"""The bridge to Gemini CLI. docs/gemini-cli.md says what it lets nightdesk see and do."""

from bridges.agents.gemini_cli.calls import to_call
from bridges.agents.gemini_cli.hooks import Hooks
from bridges.agents.gemini_cli.runner import Turn
from bridges.agents.gemini_cli.settings import PROGRAM, Settings
from bridges.agents.gemini_cli.usage import TRANSCRIPT
from daemon.plugin import AgentBridge, Context

__all__ = ["Settings", "setup"]


async def setup(context: Context[Settings]) -> None:
    context.serve_agent(
        AgentBridge(program=PROGRAM, to_call=to_call, hooks=Hooks, turn=Turn, transcript=TRANSCRIPT)
    )
