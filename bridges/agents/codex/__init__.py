"""The bridge to Codex CLI. docs/codex.md says what it lets nightdesk see and do."""

from bridges.agents.codex.calls import to_call
from bridges.agents.codex.hooks import Hooks
from bridges.agents.codex.runner import Turn
from bridges.agents.codex.settings import PROGRAM, Settings
from bridges.agents.codex.usage import TRANSCRIPT
from daemon.plugin import AgentBridge, Context

__all__ = ["Settings", "setup"]


async def setup(context: Context[Settings]) -> None:
    context.serve_agent(
        AgentBridge(program=PROGRAM, to_call=to_call, hooks=Hooks, turn=Turn, transcript=TRANSCRIPT)
    )
