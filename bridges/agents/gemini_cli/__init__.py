"""The bridge to Gemini CLI. docs/gemini-cli.md says what its hooks can and cannot do."""

from pydantic import Field

from bridges.agents.gemini_cli.hooks import Hooks
from daemon.plugin import Context, Table


class Settings(Table):
    command: str = "gemini"
    env: dict[str, str] = Field(default_factory=dict)


async def setup(context: Context) -> None:
    context.keep_running_on_new_settings()
    context.hook_route(Hooks(context).handle)
