"""Codex's tool payloads as calls."""

import re
from collections.abc import Mapping
from typing import Any

from daemon.plugin import Call

Payload = Mapping[str, Any]

_OUR_TOOL = re.compile(r"mcp__nightdesk__[a-z]+(?:_[a-z]+)*")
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
_FILE_LINE = re.compile(r"\*\*\* (Add File|Update File|Delete File|Move to): (.+)", re.DOTALL)
_FRAME_LINES = ("*** Begin Patch", "*** End Patch", "*** End of File")
_EXIT_CODE = re.compile(r"Exit code: -?[1-9]")


def text(payload: Payload, key: str) -> str:
    value = payload.get(key)
    return value if isinstance(value, str) else ""


def to_call(payload: Payload) -> Call:
    """In a tool's payload `cwd` is the call's own working directory, not the session's."""
    tool, cwd = text(payload, "tool_name") or "unknown", text(payload, "cwd")
    given = payload.get("tool_input")
    arguments = given if isinstance(given, dict) else {"input": given}
    command = text(arguments, "command")
    if payload.get("tool_target_is_remote"):  # its paths mean nothing on this disk
        return Call(kind="other", tool=tool, cwd=cwd, arguments=arguments)
    # A further argument, from a newer Codex, could change what the command does.
    plain = arguments.keys() <= {"command", "description"}
    if tool == "Bash" and command and plain:
        return Call(
            kind="shell", tool=tool, cwd=cwd, own_cwd=True, command=command, arguments=arguments
        )
    if tool == "apply_patch" and plain and (write := _patch(command, cwd)):
        return write
    if tool == "view_image" and (path := text(arguments, "path")):
        return Call(kind="read", tool=tool, cwd=cwd, paths=(path,), arguments=arguments)
    internal = _BOOKKEEPING.fullmatch(tool) or _OUR_TOOL.fullmatch(tool)
    return Call(kind="internal" if internal else "other", tool=tool, cwd=cwd, arguments=arguments)


def _patch(patch: str, cwd: str) -> Call | None:
    """None unless every directive is understood."""
    paths: list[str] = []
    deletes = False
    for line in patch.split("\n"):
        # Codex accepts an indented directive, so a context line that looks like one counts too.
        if found := _FILE_LINE.fullmatch(line.strip()):
            paths += [found[2], found[2].strip()]
            deletes |= found[1] in ("Delete File", "Move to")
        elif line.startswith("***") and line.strip() not in _FRAME_LINES:
            return None
    if not paths:
        return None
    # The hooks of one call differ in the patch's last newline, and must agree on its fingerprint.
    patch = patch.strip()
    return Call(
        kind="write",
        tool="apply_patch",
        cwd=cwd,
        paths=tuple(dict.fromkeys(paths)),
        deletes=deletes,
        text=patch,
        arguments={"command": patch},
    )


def todo_list(call: Call) -> str:
    steps = call.arguments.get("plan") if call.tool == "update_plan" else None
    return "\n".join(
        f"[{'x' if step.get('status') == 'completed' else ' '}] {text(step, 'step')}"
        for step in (steps if isinstance(steps, list) else ())
        if isinstance(step, dict)
    )


def outcome(call: Call, response: object) -> tuple[str, str]:
    """A finished call's output and its error. A shell call's exit code is not reported."""
    output = response if isinstance(response, str) else str(response or "")
    failed = (call.kind == "write" and _EXIT_CODE.match(output)) or (
        isinstance(response, dict) and response.get("isError")
    )
    return output, output if failed else ""
