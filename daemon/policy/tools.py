"""Judges a call by its tool's name. For a tool with no translation, that is all there is."""

import glob
import re

from daemon.base.calls import Call
from daemon.policy import known
from daemon.policy.concerns import Concerns
from daemon.policy.offers import tool_rule_for
from daemon.policy.publishing import is_outward_tool
from daemon.policy.scope import Scope

_STATEMENT = re.compile(
    r"\s*+(?:select|with|insert|update|delete|drop|alter|create|truncate)\s", re.I
)


def runs_anything(tool: str) -> bool:
    """By its name it takes commands or code, so that a rule for the tool would allow them all."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", tool.rpartition("__")[2]).lower()
    return known.listed("running_tools", f"_{name.replace('-', '_')}_")


def _code_of(call: Call) -> str:
    """The commands, code or SQL among a tool's arguments."""
    texts = (
        str(value)
        for key, value in call.arguments.items()
        if known.listed("code_arguments", key.lower())
        or (key == "query" and _STATEMENT.match(str(value)))
    )
    return "\n".join(texts).strip()


def _names(call: Call) -> tuple[str, str]:
    """A bare `Edit` in a rule is about every agent's way to write a file."""
    return call.tool, f"<{call.kind}>"


def check_refusals(call: Call, scope: Scope, concerns: Concerns) -> None:
    """Apply the deny and ask rules that name the call's tool. This is done for every call."""
    concerns.work.spend(len(call.tool) + len(call.arguments))
    detail = call.detail or _code_of(call)
    concerns.work.spend((len(scope.deny.rules) + len(scope.ask.rules)) * (2 + len(detail) // 200))
    for rule in scope.deny.on_tool(_names(call), detail):
        concerns.add_for_owner("deny", f"your rule denies it: {rule.text}")
    for rule in scope.ask.on_tool(_names(call), detail):
        concerns.add_for_owner("firm", f"your rule asks for it: {rule.text}")


def check_untranslated(call: Call, scope: Scope, concerns: Concerns) -> None:
    """For a tool of which nothing is known, such as an MCP server's: ask, unless a rule allows."""
    concerns.changes.more = True
    concerns.outward = is_outward_tool(call.tool)
    code = _code_of(call)
    detail = call.detail or code
    takes_code = bool(code) or runs_anything(call.tool)
    for rule in scope.allow.on_tool((call.tool,), detail):
        # A card showed one piece of code, so its rule must not allow the tool with any other.
        if rule.detail or not (rule.granted and takes_code):
            concerns.allowed_by = rule.text
            break
    else:
        offer = tool_rule_for(call.tool, detail) if detail or not takes_code else ""
        concerns.add("ask", f"the policy does not know what {call.tool} does", offer, opaque=True)
    concerns.mentions += [code, str(call.arguments)]


def apply_allowance(call: Call, scope: Scope, concerns: Concerns) -> None:
    """An allow rule that names a file or fetch tool answers what a wildcard would, if not risky."""
    for rule in scope.allow.on_tool(_names(call), ""):
        if not glob.has_magic(rule.words[0]):
            concerns.allowed_by = rule.text
            concerns.items = [
                item
                for item in concerns.items
                if item.level == "risky" or not item.wildcard_answers
            ]
