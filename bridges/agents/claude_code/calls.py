"""Claude Code's tool calls, in the common form."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace

from daemon.agents.calls import is_our_tool, multiple_choice
from daemon.agents.diffs import file_diff, hunk
from daemon.agents.fields import Json, filled, objects, string, text
from daemon.plugin import Call, Search, translate

# A subagent's own calls come by the same hooks, so starting one decides nothing.
_BOOKKEEPING = re.compile(
    "Agent|Task|Todo(?:Read|Write)|Task(?:Create|Update|Get|List|Output|Stop)|BashOutput|KillShell"
    "|ToolSearch|EnterPlanMode|ListAgents|ReportFindings|StructuredOutput|WebSearch"
    "|Cron(?:Create|List|Delete)|ScheduleWakeup|Sleep|(?:Enter|Exit)Worktree|SendMessage"
    "|SendUserMessage|PushNotification|ReadNotifications|WaitForMcpServers"
    "|(?:ListMcpResources|ReadMcpResource|ReadMcpResourceDir)(?:Tool)?|RefreshMcpTools"
)
_HOSTED = re.compile("RemoteTrigger|mcp__claude_ai_.*")  # carried out on Anthropic's servers
_SCHEDULE = ".claude/scheduled_tasks.json"
_GLOB = re.compile(r"(?:\{[^{}\s]*+\}|[^\s,])+")  # blanks, and commas outside braces, separate them
_WILDCARD = re.compile(r"[*?\[{]")


def to_call(payload: Json) -> Call:
    return translate(payload, _understand)


def _understand(call: Call, payload: Json) -> Call:
    if not isinstance(payload.get("tool_input"), dict):
        return call
    given = call.arguments
    match call.tool:
        case "Bash" | "Monitor":
            command = string(given["command"])
            background = call.tool == "Monitor" or _is_in_background(given, payload)
            call = replace(call, reason=text(given, "description"))
            return replace(call, kind="shell", command=command, background=background)
        case "Read":
            return replace(call, kind="read", paths=(_path(given["file_path"]),))
        case "LSP":
            return replace(call, kind="read", paths=(_path(given["filePath"]),))
        case "Grep":
            return _grep(call)
        case "Glob" | "LS":
            return replace(call, kind="read", paths=(_listed(call),))
        case "Write" | "Edit" | "MultiEdit":
            path = _path(given["file_path"])
            return replace(call, kind="write", paths=(path,), text=file_diff(path, _hunks(call)))
        case "NotebookEdit":
            return replace(call, kind="write", paths=(_path(given["notebook_path"]),))
        case "WebFetch":
            call = replace(call, reason=text(given, "prompt"))
            return replace(call, kind="fetch", url=string(given["url"]))
        case "AskUserQuestion" if given["questions"]:
            questions = tuple(map(multiple_choice, given["questions"]))
            return replace(call, kind="question", questions=questions)
        case "ExitPlanMode":
            plan = text(given, "plan") or "It wants to leave plan mode, and has written no plan."
            return replace(call, kind="plan", text=plan)
        case "CronCreate" if given.get("durable"):
            return replace(call, kind="write", paths=(_SCHEDULE,), text=text(given, "prompt"))
        case "ExitWorktree" if given.get("discard_changes"):
            return replace(call, detail="discard_changes")
        case "Agent" | "Task" if given.get("isolation") not in (None, "", "worktree"):
            return replace(call, detail=f"isolation={given['isolation']}", by_vendor=True)
        case "Agent" | "Task":
            return replace(call, kind="internal", detail=text(given, "subagent_type"))
        case "Skill":
            return replace(call, detail=text(given, "skill"))
    if _BOOKKEEPING.fullmatch(call.tool) or _is_own(call.tool, payload):
        return replace(call, kind="internal")
    return replace(call, by_vendor=bool(_HOSTED.fullmatch(call.tool)))


def _is_in_background(given: Json, payload: Json) -> bool:
    """A time-out or Ctrl+B also moves a command there, and then only its result says so."""
    was_moved = bool(text(payload.get("tool_response"), "backgroundTaskId"))
    return was_moved or given.get("run_in_background") is True


def _path(path: object) -> str:
    """Claude Code trims a path before it uses it."""
    return filled(string(path).strip())


def _is_own(tool: str, payload: Json) -> bool:
    """A repository can name a server of its own `nightdesk` too."""
    source = payload.get("mcp_server", {}).get("source")
    return is_our_tool(tool) and source != "project"


def _folder(call: Call) -> str:
    return _path(call.arguments["path"]) if call.arguments.get("path") else "."


def _grep(call: Call) -> Call:
    """It runs ripgrep, on hidden files too."""
    given = call.arguments
    folder = _folder(call)
    globs = tuple(_GLOB.findall(string(given["glob"]))) if given.get("glob") else ()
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
    """The deepest folder that holds all the names which it can list."""
    if call.tool == "LS" or not call.arguments.get("pattern"):
        return _folder(call)
    pattern = string(call.arguments["pattern"])
    fixed = _WILDCARD.split(pattern)[0]
    if ".." in pattern.removeprefix(fixed):
        raise LookupError("the pattern may leave its folder")
    return os.path.join(_folder(call), os.path.dirname(fixed)).rstrip("/") or "/"


def _hunks(call: Call) -> Iterator[str]:
    if call.tool == "Write":
        content = string(call.arguments["content"]).removesuffix("\n")
        yield hunk("", content, "@@ the whole file @@")
        return
    for edit in call.arguments["edits"] if call.tool == "MultiEdit" else [call.arguments]:
        heading = "@@ everywhere in the file @@" if edit.get("replace_all") else "@@"
        yield hunk(string(edit["old_string"]), string(edit["new_string"]), heading)


def todo_list(call: Call) -> str:
    """What a bookkeeping call says is still to be done."""
    if call.tool == "TaskCreate":
        return text(call.arguments, "subject")
    todos = objects(call.arguments, "todos") if call.tool == "TodoWrite" else []
    return "\n".join(text(todo, "content") for todo in todos if todo.get("status") != "completed")
