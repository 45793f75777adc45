"""Claude Code's tool calls, in the common form."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from daemon.plugin import Call, Question

Json = Mapping[str, Any]

# A subagent's own calls come by the same hooks, so starting one decides nothing.
_BOOKKEEPING = frozenset({
    "Agent", "Task", "TodoWrite", "TaskCreate", "TaskUpdate", "TaskGet", "TaskList", "TaskOutput",
    "TaskStop", "BashOutput", "KillShell", "ToolSearch", "EnterPlanMode", "ListAgents", "CronList",
    "ReportFindings", "StructuredOutput",
})  # fmt: skip
_OWN_TOOL = re.compile(r"mcp__nightdesk__[a-z]+(_[a-z]+)*")
_WILDCARD = re.compile(r"[*?\[{]")


def text(values: Json, key: str) -> str:
    value = values.get(key)
    return value if isinstance(value, str) else ""


def to_call(payload: Json) -> Call:
    """What cannot be understood is of kind "other", which no profile allows."""
    given = payload.get("tool_input")
    call = Call(
        kind="other",
        tool=text(payload, "tool_name") or "an unnamed tool",
        cwd=text(payload, "cwd"),
        arguments=given if isinstance(given, dict) else {"input": given},
    )
    try:
        return _understand(call, payload) if isinstance(given, dict) else call
    except (LookupError, TypeError, AttributeError):
        return call


def _understand(call: Call, payload: Json) -> Call:
    given = call.arguments
    match call.tool:
        case "Bash" | "Monitor":
            return replace(call, kind="shell", command=_needed(given, "command"))
        case "Read":
            return replace(call, kind="read", paths=(_path(_needed(given, "file_path")),))
        case "Grep" | "Glob" | "LS":
            return replace(call, kind="read", paths=_searched(call))
        case "Write" | "Edit" | "MultiEdit":
            path = _path(_needed(given, "file_path"))
            return replace(call, kind="write", paths=(path,), text=_diff(call, path))
        case "NotebookEdit":
            return replace(call, kind="write", paths=(_path(_needed(given, "notebook_path")),))
        case "WebFetch":
            return replace(call, kind="fetch", url=_needed(given, "url"))
        case "AskUserQuestion" if given["questions"]:
            return replace(
                call, kind="question", questions=tuple(map(_question, given["questions"]))
            )
        case "ExitPlanMode":
            plan = text(given, "plan") or "It wants to leave plan mode, and has written no plan."
            return replace(call, kind="plan", text=plan)
    if (call.tool in _BOOKKEEPING and not given.get("isolation")) or _is_own(call.tool, payload):
        return replace(call, kind="internal")
    return call


def _needed(values: Json, key: str) -> str:
    if not isinstance(value := values[key], str):
        raise TypeError(key)
    return value


def _path(path: str) -> str:
    """Claude Code trims a path before it uses it."""
    if not path.strip():
        raise LookupError("no path")
    return path.strip()


def _is_own(tool: str, payload: Json) -> bool:
    """A repository can name a server of its own `nightdesk` too."""
    source = payload.get("mcp_server", {}).get("source")
    return bool(_OWN_TOOL.fullmatch(tool)) and source != "project"


def _searched(call: Call) -> tuple[str, ...]:
    given = {key: value for key, value in call.arguments.items() if value}
    folder = _path(_needed({"path": ".", **given}, "path"))
    key = "pattern" if call.tool == "Glob" else "glob"
    if key not in given:
        return (folder,)
    pattern = _needed(given, key)
    if call.tool == "Grep":
        return folder, os.path.join(folder, pattern)  # it may single out files that hold secrets
    fixed = _WILDCARD.split(pattern)[0]
    if ".." in pattern.removeprefix(fixed):
        raise LookupError("the pattern may leave its folder")
    return (os.path.join(folder, os.path.dirname(fixed)).rstrip("/") or "/",)


def _diff(call: Call, path: str) -> str:
    lines = [f"--- {path}", f"+++ {path}"]
    if call.tool == "Write":
        content = _needed(call.arguments, "content").removesuffix("\n").split("\n")
        return "\n".join([*lines, "@@ the whole file @@", *(f"+{line}" for line in content)])
    for edit in call.arguments["edits"] if call.tool == "MultiEdit" else [call.arguments]:
        lines.append("@@ everywhere in the file @@" if edit.get("replace_all") else "@@")
        lines += _hunk(_needed(edit, "old_string"), _needed(edit, "new_string"))
    return "\n".join(lines)


def _hunk(before: str, after: str) -> list[str]:
    """Linear in its input, unlike difflib: this runs on the event loop before every edit."""
    old, new = (part.split("\n") if part else [] for part in (before, after))
    head = _shared(old, new)
    tail = _shared(old[head:][::-1], new[head:][::-1])
    return [
        *(f" {line}" for line in old[:head]),
        *(f"-{line}" for line in old[head : len(old) - tail]),
        *(f"+{line}" for line in new[head : len(new) - tail]),
        *(f" {line}" for line in old[len(old) - tail :]),
    ]


def _shared(old: list[str], new: list[str]) -> int:
    differing = (i for i, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differing, min(len(old), len(new)))


def _question(asked: Json) -> Question:
    options = asked.get("options", [])
    return Question(
        _needed(asked, "question"),
        tuple(_needed(option, "label") for option in options),
        tuple(text(option, "description") for option in options),
        asked.get("multiSelect") is True,
    )


def todo_list(call: Call) -> str:
    """What a bookkeeping call says is still to be done."""
    if call.tool == "TaskCreate":
        return text(call.arguments, "subject")
    todos = call.arguments.get("todos") if call.tool == "TodoWrite" else None
    return "\n".join(
        text(todo, "content")
        for todo in (todos if isinstance(todos, list) else ())
        if isinstance(todo, dict) and todo.get("status") != "completed"
    )
