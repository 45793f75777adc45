"""The bridge to Codex CLI. docs/codex.md says what Codex lets nightdesk see and do."""

from bridges.agents.codex.hooks import Hooks
from bridges.agents.codex.runner import Runner
from bridges.agents.codex.settings import AGENT, Settings
from bridges.agents.codex.usage import TRANSCRIPT
from daemon.plugin import AgentRunner, Context

__all__ = ["Settings", "setup"]


async def setup(context: Context) -> None:
    context.keep_running_on_new_settings()
    hooks = Hooks(context)
    runner: AgentRunner = Runner(context, hooks.turns)
    context.hook_route(hooks.handle)
    context.usage_route(TRANSCRIPT)
    context.provide(AgentRunner, AGENT, runner)
    context.status_section(AGENT, lambda: {"problem": runner.problem()}, list)
