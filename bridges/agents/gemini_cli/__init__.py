"""The bridge to Gemini CLI. docs/gemini-cli.md says what its hooks can and cannot do."""

from pydantic import Field

from bridges.agents.gemini_cli.hooks import Hooks
from bridges.agents.gemini_cli.runner import Runner
from bridges.agents.gemini_cli.settings_file import STATUS_KEY
from bridges.agents.gemini_cli.usage import FORMAT
from daemon.plugin import AgentRunner, Context, Table


class Settings(Table):
    command: str = Field("gemini", min_length=1)
    env: dict[str, str] = Field(default_factory=dict)


async def setup(context: Context) -> None:
    context.keep_running_on_new_settings()
    hooks = Hooks(context)
    runner: AgentRunner = Runner(context, hooks)
    context.hook_route(hooks.handle)
    context.usage_route(FORMAT)
    context.provide(AgentRunner, context.name, runner)
    context.status_section(STATUS_KEY, lambda: {"problem": runner.problem()}, list)
