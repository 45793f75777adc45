"""Gemini CLI's tool calls, in the common form."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal
from urllib.parse import unquote

from daemon.base.calls import changed_lines
from daemon.plugin import Call, Question, Search

Json = Mapping[str, Any]

SUBAGENT_TOOL = "invoke_agent"

_INTERNAL = {
    "write_todos", "update_topic", "complete_task", "enter_plan_mode", "exit_plan_mode",
    "activate_skill", "get_internal_docs", "list_background_processes", "read_background_output",
    "tracker_create_task", "tracker_update_task", "tracker_get_task", "tracker_list_tasks",
    "tracker_add_dependency", "tracker_visualize", "google_web_search", "list_mcp_resources",
    "read_mcp_resource",
}  # fmt: skip
# Each of their calls passes the hook. Any other subagent may be a service on another machine.
_BUILT_IN_SUBAGENTS = ("codebase_investigator", "cli_help", "generalist")
_FILE_PATTERN = {"glob": "pattern", "grep_search": "include_pattern", "list_directory": ""}
_PLAN_FILE = re.compile(r"/\.gemini/tmp/[^/]+/[^/]+/plans/")
_WILDCARD = re.compile(r"[*?\[{(]")


def text_of(fields: object, name: str) -> str:
    value = fields.get(name) if isinstance(fields, dict) else None
    return value if isinstance(value, str) else ""


def to_call(payload: Json) -> Call:
    """From a BeforeTool or AfterTool payload. What is not understood is of kind "other"."""
    given = payload.get("tool_input")
    unknown = Call(
        kind="other",
        tool=text_of(payload, "tool_name") or "unknown",
        cwd=text_of(payload, "cwd"),
        arguments=given if isinstance(given, dict) else {"input": given},
    )
    if "mcp_context" in payload:
        ours = text_of(payload["mcp_context"], "server_name") == "nightdesk"
        return replace(unknown, kind="internal") if ours else unknown
    try:
        return _understood(unknown)
    except (LookupError, TypeError, AttributeError):
        return unknown


def _understood(call: Call) -> Call:
    given = call.arguments
    match call.tool:
        case "run_shell_command":
            folder = given.get("dir_path")
            cwd = posixpath.normpath(posixpath.join(call.cwd, folder)) if folder else call.cwd
            command = _text(given["command"])
            return replace(call, kind="shell", command=command, cwd=cwd, own_cwd=True)
        case "read_file":
            return replace(call, kind="read", paths=_places(given["file_path"]))
        case "read_many_files" if isinstance(given["include"], list) and given["include"]:
            paths = (path for pattern in given["include"] for path in _searched(".", pattern))
            return replace(
                call, kind="read", paths=tuple(dict.fromkeys(paths)), search=_many_files(given)
            )
        case tool if tool in _FILE_PATTERN:
            pattern = given.get(_FILE_PATTERN[tool]) or ""
            places = _searched(given.get("dir_path") or ".", pattern)
            search = _grep(given, pattern) if tool == "grep_search" else None
            return replace(call, kind="read", paths=places, search=search)
        case "write_file":
            diff = _diff("", given["content"])
            return replace(call, kind="write", paths=_places(given["file_path"]), text=diff)
        case "replace":
            diff = _diff(given["old_string"], given["new_string"])
            scope = "@@ every occurrence @@\n" if given.get("allow_multiple") else ""
            return replace(call, kind="write", paths=_places(given["file_path"]), text=scope + diff)
        case "web_fetch":
            words = f"{given.get('url', '')} {given.get('prompt', '')}".split()
            urls = {word for word in words if "://" in word}
            return replace(call, kind="fetch", url=urls.pop()) if len(urls) == 1 else call
        case "ask_user" if given["questions"]:
            questions = tuple(map(_question, given["questions"]))
            return replace(call, kind="question", questions=questions)
        case tool if tool == SUBAGENT_TOOL:
            name = _text(given["agent_name"])
            return replace(
                call, kind="internal" if name in _BUILT_IN_SUBAGENTS else "other", detail=name
            )
        case tool if tool in _INTERNAL:
            return replace(call, kind="internal", detail=text_of(given, "name"))
    return call


def _text(value: object) -> str:
    if not isinstance(value, str) or not value:
        raise TypeError("not text")
    return value


def _places(path: object) -> tuple[str, ...]:
    """Every file that Gemini CLI may take this to mean.

    It drops NUL, and a leading @ unless a file has that name. It folds ".." before it follows
    links, and decodes %XX in between.
    """
    plain = _text(path).replace("\0", "")
    forms = [plain, plain[1:].lstrip("/\\")] if plain.startswith("@") else [plain]
    folded = [posixpath.normpath(form) for form in forms]
    # Unlike a shell, it gives "~" no meaning; the stricter reading does no harm.
    return tuple(dict.fromkeys(folded + [posixpath.normpath(unquote(form)) for form in folded]))


def _searched(folder: str, pattern: str) -> tuple[str, ...]:
    """The folder in which matches lie, and the pattern too: `*.pem` says what is sought."""
    whole = posixpath.join(folder, pattern)
    wildcard = _WILDCARD.search(pattern)
    fixed = posixpath.dirname(pattern[: wildcard.start()]) if wildcard else pattern
    return tuple(dict.fromkeys(_places(posixpath.join(folder, fixed)) + _places(whole)))


def _grep(given: Json, glob: str) -> Search:
    """It runs ripgrep or else `git grep`, and this is what either may read."""
    return Search(
        sought=(text_of(given, "pattern"),),
        names_only=given.get("names_only") is True,
        globs=(glob,) if glob else (),
        globs_win=True,
        skips="nothing" if given.get("no_ignore") else "ignored",
    )


def _many_files(given: Json) -> Search:
    # It ignores case, and a folder stands for all that is in it.
    wanted = [form for glob in given["include"] for form in (glob, glob.lower(), f"{glob}/**")]
    unwanted = [f"!{glob}" for glob in given.get("exclude") or () if "/" in glob]
    options = given.get("file_filtering_options") or {}
    return Search(
        globs=(*wanted, *unwanted),
        skips="ignored" if options.get("respect_git_ignore", True) else "nothing",
    )


def _diff(old: object, new: object) -> str:
    if not (isinstance(old, str) and isinstance(new, str)):
        raise TypeError("not text")
    return "\n".join(changed_lines(old, new))


def _question(asked: Json) -> Question:
    if asked.get("type") == "yesno":
        return Question(_text(asked["question"]), ("Yes", "No"))
    options = asked.get("options") or ()
    return Question(
        _text(asked["question"]),
        tuple(_text(option["label"]) for option in options),
        tuple(text_of(option, "description") for option in options),
        asked.get("multiSelect") is True,
    )


def intent_of(call: Call, response: object = None) -> tuple[Literal["plan", "todo"], str] | None:
    """What the agent says that it means to do, if this call says so."""
    if call.tool == "write_todos" and isinstance(todos := call.arguments.get("todos"), list):
        lines = (f"[{text_of(todo, 'status')}] {text_of(todo, 'description')}" for todo in todos)
        return "todo", "\n".join(lines)
    if call.tool == "update_topic":
        parts = (text_of(call.arguments, name) for name in ("title", "summary", "strategic_intent"))
        return "plan", "\n".join(filter(None, parts))
    shown = response.get("returnDisplay") if isinstance(response, dict) else None
    if call.kind == "write" and _PLAN_FILE.search(text_of(shown, "filePath")):
        return "plan", text_of(shown, "newContent")
    return None


def outcome_of(call: Call, response: object) -> tuple[str, str]:
    """The error, if any, and the output, from AfterTool's `tool_response`."""
    output = text_of(response, "llmContent")
    error = text_of(response.get("error"), "message") if isinstance(response, dict) else ""
    if call.kind == "shell":
        output = re.sub(
            r"\n(Process Group PGID|Background PIDs): [\d, ]+|</?untrusted_context>", "", output
        ).strip()
        # A command that fails is no error to Gemini CLI, which only appends the status.
        if re.search(r"\n(Exit Code: -?[1-9]\d*|Signal: \w+)$", output[-100:]):
            error = error or output
    return error, output


def dialog_text(payload: Json) -> str:
    """What a ToolPermission notification's dialog is about."""
    details = payload.get("details")
    found = (text_of(details, name) for name in ("command", "filePath", "prompt", "toolName"))
    return next(filter(None, found), text_of(payload, "message"))
