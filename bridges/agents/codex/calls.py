"""Codex's tool payloads as calls."""

import re
from dataclasses import replace

from daemon.agents.calls import is_our_tool
from daemon.agents.fields import Json, objects, text
from daemon.agents.patches import patch_call
from daemon.plugin import Call, translate

# A hook sees a tool's namespace and its name run together.
_BOOKKEEPING = re.compile(
    r"(?:collaboration|multi_agent_v1)?"
    r"(?:(?:spawn|wait|interrupt|close|resume)_agent|list_agents|followup_task|send_(?:message|input))"
    r"|(?:goals)?(?:create|get|update)_goal"
    r"|(?:clock)?(?:curr_time|sleep)"
    r"|(?:message_user)?(?:request_user_input(?:_async)?|send_message_to_user_async)"
    r"|update_plan|list_agent_models|list_mcp_resources|list_mcp_resource_templates|tool_search"
    r"|read_mcp_resource|web_search|web_?run|get_context_remaining|skills_?(?:list|read)"
)
_EXIT_CODE = re.compile(r"Exit code: -?[1-9]")


def to_call(payload: Json) -> Call:
    """In a tool's payload `cwd` is the call's own working directory, not the session's."""
    return translate(payload, _understand)


def _understand(call: Call, payload: Json) -> Call:
    if payload.get("tool_target_is_remote"):  # its paths mean nothing on this disk
        return call
    command = text(call.arguments, "command")
    # A further argument, from a newer Codex, could change what the command does.
    plain = call.arguments.keys() <= {"command", "description"}
    if call.tool in ("Bash", "apply_patch"):
        call = replace(call, reason=text(call.arguments, "description"))
    match call.tool:
        case "Bash" if command and plain:
            return replace(call, kind="shell", command=command, own_cwd=True)
        case "apply_patch" if plain:
            return _patch(call, command)
        case "view_image" if path := text(call.arguments, "path"):
            return replace(call, kind="read", paths=(path,))
    if _BOOKKEEPING.fullmatch(call.tool) or is_our_tool(call.tool):
        return replace(call, kind="internal")
    return call


def _patch(call: Call, patch: str) -> Call:
    call = patch_call(call, patch)
    # The hooks of one call differ in the patch's last newline, and must agree on its fingerprint.
    return replace(call, arguments={"command": call.text}) if call.kind == "write" else call


def todo_list(call: Call) -> str:
    lines = []
    for step in objects(call.arguments, "plan") if call.tool == "update_plan" else ():
        box = "[x]" if step.get("status") == "completed" else "[ ]"
        lines.append(f"{box} {text(step, 'step')}")
    return "\n".join(lines)


def outcome(call: Call, response: object) -> tuple[str, str]:
    """A finished call's output and its error. A shell call's exit code is not reported."""
    output = response if isinstance(response, str) else str(response or "")
    failed = (call.kind == "write" and _EXIT_CODE.match(output)) or (
        isinstance(response, dict) and response.get("isError")
    )
    return output, output if failed else ""
