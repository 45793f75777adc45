"""Connects Claude Code: its hooks, its usage, and headless turns."""

from bridges.agents.claude_code.hooks import Hooks
from bridges.agents.claude_code.meter import Meter
from bridges.agents.claude_code.runner import Runner
from bridges.agents.claude_code.settings import NAME, Settings
from bridges.agents.claude_code.usage import TRANSCRIPT, Follower
from daemon.plugin import AgentRunner, Context

__all__ = ["Settings", "setup"]


async def setup(context: Context) -> None:
    context.keep_running_on_new_settings()
    meters: dict[str, Meter] = {}  # by run, while one of its turns goes on
    follower = Follower(context)
    runner: AgentRunner = Runner(context, meters)
    context.hook_route(Hooks(context, follower, meters).handle)
    context.usage_route(TRANSCRIPT)
    context.provide(AgentRunner, NAME, runner)
    context.status_section("claudeCode", lambda: {"problem": runner.problem()}, list)
    context.spawn(follower.make_up_for_downtime())
