"""`nightdesk mcp`: the tools, served over standard input and output."""

import json
import os
import signal
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

import anyio
from anyio import to_thread
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from bridges.mcp.session import ToolSession
from bridges.mcp.tools import TOOLS
from daemon.plugin import Home, Refusal

# An agent that loads tools on demand sees only this at first.
PURPOSE = "Timers, file watches, and messages to your owner's phone and to other agents."


class _Terse(GenerateJsonSchema):
    """Every word of a schema is paid for in each of the agent's turns."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def nullable_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        described = super().default_schema(schema)
        return {key: value for key, value in described.items() if value not in (None, "")}


def _describe(name: str) -> types.Tool:
    tool = TOOLS[name]
    schema = tool.input.model_json_schema(schema_generator=_Terse)
    del schema["title"]
    return types.Tool(
        name=name,
        description=tool.description,
        input_schema=schema,
        annotations=types.ToolAnnotations(read_only_hint=True) if tool.only_reads else None,
    )


def _result(value: dict[str, Any]) -> types.CallToolResult:
    text = types.TextContent(type="text", text=json.dumps(value, ensure_ascii=False))
    return types.CallToolResult(content=[text], structured_content=value)


def _failure(cause: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(type="text", text=cause)], is_error=True)


async def _serve(session: ToolSession) -> None:
    async def list_tools(*_: object) -> types.ListToolsResult:
        names = await to_thread.run_sync(session.tools)
        return types.ListToolsResult(tools=[_describe(name) for name in names])

    async def call_tool(
        context: ServerRequestContext[Any], call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if call.name not in TOOLS:
            return _failure(f"there is no tool {call.name!r}")
        work = partial(session.call, call.name, call.arguments or {}, context.meta or {})
        try:
            return _result(await to_thread.run_sync(work, abandon_on_cancel=True))
        except Refusal as refusal:
            # WrongStack's phone tools fail as MCP errors, and its other tools in their result.
            if TOOLS[call.name].needs == "chat":
                return _failure(str(refusal))
            return _result({"ok": False, "error": str(refusal)})

    server = Server(
        "nightdesk",
        version=metadata.version("nightdesk"),
        instructions=PURPOSE,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


def mcp(*, home: Path | None = None) -> None:
    """Serve nightdesk's tools to an agent, over standard input and output.

    Args:
        home: nightdesk's home, for an agent that does not pass NIGHTDESK_HOME on.
    """
    session = ToolSession(Home(home.expanduser().absolute()) if home else Home.locate())

    def stop(*_: object) -> None:
        session.close()
        os._exit(0)  # an orderly exit would wait for the thread that reads standard input

    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, stop)
    try:
        anyio.run(_serve, session)
    finally:
        session.close()
