"""Which requests to the Responses API stay between the run and the model.

The vendor's servers can call other hosts for a request, past the run's proxy, and can fill it from
what the account has stored.
"""

from collections.abc import Iterator

from daemon.agents.fields import Json, objects

_OWN_TOOLS = ("function", "custom", "local_shell", "apply_patch")  # the caller carries them out
_REFUSED_OPTIONS = (
    "background",  # its reply tells of no usage
    "prompt",
    "previous_response_id",
    "conversation",
    "mcp_servers",
    "plugins",
    "web_search_options",
)
_STORED_FILES = ("file_id", "file_ids")


def objection(body: Json) -> str:
    """What the request must not have; empty if it may pass."""
    return next(_objections(body), "")


def is_cached_search(options: object) -> bool:
    """A search of the vendor's cache opens no page on another host."""
    return isinstance(options, dict) and options.get("external_web_access") is False


def _objections(body: Json) -> Iterator[str]:
    yield from (f"the option {name}" for name in _REFUSED_OPTIONS if body.get(name))
    if str(body.get("model")).endswith(":online"):
        yield "a model that browses"
    for item in objects(body, "input"):  # one with neither a type nor a role is a reference
        if item.get("type") == "item_reference" or not (item.get("type") or item.get("role")):
            yield "a stored item"
    unseen: list[object] = [body]
    while unseen:
        match unseen.pop():
            case list(values):
                unseen += values
            case dict(values):
                yield from _among_tools(values.get("tools") or [])
                yield from _among_fields(values)
                unseen += (value for key, value in values.items() if key not in ("tools", "schema"))


def _among_tools(tools: object) -> Iterator[str]:
    unseen = [tools]
    while unseen:
        match unseen.pop():
            case list(listed):
                unseen += listed
            case {"type": "namespace", "tools": inner}:
                unseen.append(inner)
            case {"type": "tool_search", "execution": "client"}:
                pass
            case {"type": "web_search"} as search if is_cached_search(search):
                pass
            case {"type": kind}:
                if kind not in _OWN_TOOLS:
                    yield f"the hosted tool {kind!r:.40}"
            case _:
                yield "a tool with no type"


def _among_fields(values: Json) -> Iterator[str]:
    for key, value in values.items():
        if value and key in _STORED_FILES:
            yield "a stored file"
        elif value and key.endswith("_url") and not str(value).startswith("data:"):
            yield f"an address in {key:.40}"
