"""Claude Code's tool calls, in the common form."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from daemon.base.calls import changed_lines
from daemon.plugin import Call, Question, Search

Json = Mapping[str, Any]

# A subagent's own calls come by the same hooks, so starting one decides nothing.
_BOOKKEEPING = re.compile(
    "Agent|Task|Todo(?:Read|Write)|Task(?:Create|Update|Get|List|Output|Stop)|BashOutput|KillShell"
    "|ToolSearch|EnterPlanMode|ListAgents|ReportFindings|StructuredOutput|WebSearch"
    "|Cron(?:Create|List|Delete)|ScheduleWakeup|Sleep|(?:Enter|Exit)Worktree|SendMessage"
    "|SendUserMessage|PushNotification|ReadNotifications|WaitForMcpServers"
    "|(?:ListMcpResources|ReadMcpResource|ReadMcpResourceDir)(?:Tool)?|RefreshMcpTools"
)
_SCHEDULE = ".claude/scheduled_tasks.json"
_GLOB = re.compile(r"(?:\{[^{}\s]*+\}|[^\s,])+")  # blanks, and commas outside braces, separate them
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
        case "LSP":
            return replace(call, kind="read", paths=(_path(_needed(given, "filePath")),))
        case "Grep":
            return _grep(call)
        case "Glob" | "LS":
            return replace(call, kind="read", paths=(_listed(call),))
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
        case "CronCreate" if given.get("durable"):
            return replace(call, kind="write", paths=(_SCHEDULE,), text=text(given, "prompt"))
        case "ExitWorktree" if given.get("discard_changes"):
            return replace(call, detail="discard_changes")
        case "Agent" | "Task" if given.get("isolation") not in (None, "", "worktree"):
            return replace(call, detail=f"isolation={given['isolation']}")
        case "Agent" | "Task":
            return replace(call, kind="internal", detail=text(given, "subagent_type"))
        case "Skill":
            return replace(call, detail=text(given, "skill"))
    if _BOOKKEEPING.fullmatch(call.tool) or _is_own(call.tool, payload):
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


def _folder(call: Call) -> str:
    return _path(_needed(call.arguments, "path")) if call.arguments.get("path") else "."


def _grep(call: Call) -> Call:
    """It runs ripgrep, on hidden files too."""
    given, folder = call.arguments, _folder(call)
    globs = tuple(_GLOB.findall(_needed(given, "glob"))) if given.get("glob") else ()
    search = Search(
        sought=(text(given, "pattern"),),
        names_only=given.get("output_mode") in (None, "files_with_matches", "count"),
        globs=globs,
        globs_win=True,
        skipped_folders=Search.excluded_folders(globs),
        types=tuple(text(given, "type").split()),
        skips="ignored",
    )
    # A glob may single out files that hold secrets.
    aimed_at = (os.path.join(folder, glob) for glob in globs if not glob.startswith("!"))
    return replace(call, kind="read", paths=(folder, *aimed_at), search=search)


def _listed(call: Call) -> str:
    if call.tool == "LS" or not call.arguments.get("pattern"):
        return _folder(call)
    pattern = _needed(call.arguments, "pattern")
    fixed = _WILDCARD.split(pattern)[0]
    if ".." in pattern.removeprefix(fixed):
        raise LookupError("the pattern may leave its folder")
    return os.path.join(_folder(call), os.path.dirname(fixed)).rstrip("/") or "/"


def _diff(call: Call, path: str) -> str:
    lines = [f"--- {path}", f"+++ {path}"]
    if call.tool == "Write":
        content = _needed(call.arguments, "content").removesuffix("\n").split("\n")
        return "\n".join([*lines, "@@ the whole file @@", *(f"+{line}" for line in content)])
    for edit in call.arguments["edits"] if call.tool == "MultiEdit" else [call.arguments]:
        lines.append("@@ everywhere in the file @@" if edit.get("replace_all") else "@@")
        lines += changed_lines(_needed(edit, "old_string"), _needed(edit, "new_string"))
    return "\n".join(lines)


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
