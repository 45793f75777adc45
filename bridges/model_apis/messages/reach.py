"""Finds what in a request would have Anthropic's servers, or a gateway, reach somewhere else."""

import re

from daemon.agents.fields import Json, text

_FIELDS = re.compile(
    r"mcp_servers|container|api_(base|key)|.*(url|endpoint|webhook|callback).*|extra_(headers|body)"
    r"|user_config|(litellm|mock)_.*",
    re.IGNORECASE,
)
# A kind of tool has a date in its name. These run in the cell, or search, or ask another model.
_CONTAINED_TOOL = re.compile(
    r"|custom|(web_search|tool_search|advisor|bash|text_editor|computer|memory)_\w+"
)
_HOSTED_TOOL = re.compile(r"mcp(_toolset)?|(web_fetch|code_execution)(_\d+)?")
_INLINE_SOURCES = ("base64", "text", "content")
_FREE_FORM = ("input", "input_schema", "input_examples", "schema")  # the server only passes them on


def reach_of(body: Json) -> str:
    """The name of the first such thing; empty if there is none."""
    for name, value in body.items():
        if not (name.isascii() and name.islower()) or (value and _FIELDS.fullmatch(name)):
            return name  # some servers read a name in any case
    tools = body.get("tools") or []
    for tool in tools if isinstance(tools, list) else [tools]:
        if not _CONTAINED_TOOL.fullmatch(kind := text(tool, "type")):
            return kind
    unseen: list[object] = [body]
    while unseen:
        part = unseen.pop()
        if isinstance(part, list):
            unseen += part
        elif isinstance(part, dict):
            if found := _reach_of_block(part):
                return found
            unseen += (value for key, value in part.items() if key not in _FREE_FORM)
    return ""


def _reach_of_block(block: Json) -> str:
    """A message can add tools too, and can name a picture or a document by its address."""
    for key, value in block.items():
        match key.casefold(), value:
            case "type", str() if _HOSTED_TOOL.fullmatch(value):
                return value
            case "source", dict() if value.get("type") not in _INLINE_SOURCES or "url" in value:
                return "a source that is not in the request"
            case "image_url" | "file_url" | "file_id" | "server_url" | "mcp_servers", _:
                return key
    return ""
