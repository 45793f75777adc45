"""What the translations of all agents' tool calls have in common."""

import re
from collections.abc import Callable

from daemon.agents.fields import Json, filled, text
from daemon.base.calls import Call, Question
from daemon.base.masking import excerpt

# Not `mcp__nightdesk__shop__drop`, which is a tool of a server named `nightdesk__shop`.
_OUR_TOOL = re.compile(r"mcp__nightdesk__[a-z]+(?:_[a-z]+)*")


def translate(payload: Json, understand: Callable[[Call, Json], Call]) -> Call:
    """The call in a payload's `tool_name`, `tool_input` and `cwd`.

    `understand` is given it as of kind "other", which no profile allows, and returns what it really
    is. It may take the arguments' shape for granted: if it trips over them, the call stays "other".
    """
    given = payload.get("tool_input")
    unknown = Call(
        kind="other",
        tool=text(payload, "tool_name") or "unknown",
        cwd=text(payload, "cwd"),
        arguments=given if isinstance(given, dict) else {"input": given},
    )
    try:
        return understand(unknown, payload)
    except (LookupError, TypeError, AttributeError):
        return unknown


def is_our_tool(name: str) -> bool:
    """Whether it is one of nightdesk's MCP tools, for agents that write `mcp__SERVER__TOOL`."""
    return bool(_OUR_TOOL.fullmatch(name))


def multiple_choice(asked: Json) -> Question:
    """From `{question, options: [{label, description}], multiSelect}`."""
    options = asked.get("options") or ()
    return Question(
        text=filled(asked["question"]),
        options=tuple(filled(option["label"]) for option in options),
        notes=tuple(text(option, "description") for option in options),
        multiple=asked.get("multiSelect") is True,
    )


def one_line(call: Call) -> str:
    """How a refused call is listed in the result of a turn."""
    # Masked while it still has its lines, since they say where a secret's value ends.
    masked = excerpt(call.summary, 2000)
    return excerpt(" ".join(masked.split()), 200)
