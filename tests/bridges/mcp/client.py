"""`nightdesk mcp` as `attach` registers it, under the SDK's own client."""

import json
from contextlib import asynccontextmanager

from mcp import Client, StdioServerParameters

from bridges.mcp.attach import servers
from daemon.plugin import Home

JOBS = ["cron_schedule", "cron_cancel", "cron_list", "watch_start", "watch_stop", "watch_list"]
PHONE = ["telegram_send", "telegram_read", "telegram_approve"]
MAIL = ["mail_send", "mail_inbox", "fleet_status"]


class Tools:
    def __init__(self, client):
        self.client = client

    async def names(self):
        return [tool.name for tool in (await self.client.list_tools(cache_mode="bypass")).tools]

    async def __call__(self, tool, /, meta=None, **arguments):
        result = await self.client.call_tool(tool, arguments, meta=meta)
        assert not result.is_error, result.content
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content

    async def raised(self, tool, /, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error, result.content
        return result.content[0].text

    async def refused(self, tool, /, **arguments):
        result = await self(tool, **arguments)
        assert result["ok"] is False, result
        return result["error"]


@asynccontextmanager
async def connected(desk, home=None, cwd=None, mode="auto", **env):
    command, *words = servers(Home(home or desk.home))["nightdesk"]
    env = {"HOME": str(desk.user_home / "elsewhere"), **env}
    server = StdioServerParameters(command=command, args=words, cwd=cwd or desk.project, env=env)
    async with Client(server, mode=mode) as client:
        yield Tools(client)
