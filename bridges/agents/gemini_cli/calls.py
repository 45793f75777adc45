"""Gemini CLI's tool calls, in the common form."""

import posixpath
import re
from dataclasses import replace
from typing import Literal
from urllib.parse import unquote

from daemon.agents.calls import multiple_choice
from daemon.agents.diffs import hunk
from daemon.agents.fields import Json, filled, nested, string, text
from daemon.plugin import Call, Question, Search, translate

SUBAGENT_TOOL = "invoke_agent"

_BOOKKEEPING = re.compile(
    "write_todos|update_topic|complete_task|(?:enter|exit)_plan_mode|activate_skill"
    "|get_internal_docs|list_background_processes|read_background_output|google_web_search"
    "|tracker_(?:(?:create|update|get)_task|list_tasks|add_dependency|visualize)"
    "|list_mcp_resources|read_mcp_resource"
)
# Each of their calls passes the hook. Any other subagent may be a service on another machine.
_BUILT_IN_SUBAGENTS = ("codebase_investigator", "cli_help", "generalist")
_FILE_PATTERN = {"glob": "pattern", "grep_search": "include_pattern", "list_directory": ""}
_PLAN_FILE = re.compile(r"/\.gemini/tmp/[^/]+/[^/]+/plans/")
# Around a command's output. The numbers differ each time, which would hide a repeated result.
_WRAPPING = re.compile(r"\n(Process Group PGID|Background PIDs): [\d, ]+|</?untrusted_context>")
_LEFT_RUNNING = re.compile(
    r"^(Command moved to background \(PID|Background PIDs): \d", re.MULTILINE
)
_WILDCARD = re.compile(r"[*?\[{(]")


def to_call(payload: Json) -> Call:
    return translate(payload, _understand)


def _understand(call: Call, payload: Json) -> Call:
    if "mcp_context" in payload:
        ours = text(payload["mcp_context"], "server_name") == "nightdesk"
        return replace(call, kind="internal") if ours else call
    given = call.arguments
    match call.tool:
        case "run_shell_command":
            folder = given.get("dir_path")
            cwd = posixpath.normpath(posixpath.join(call.cwd, folder)) if folder else call.cwd
            command = filled(given["command"])
            background = _is_in_background(given, payload)
            call = replace(call, background=background, reason=text(given, "description"))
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
            diff = hunk("", string(given["content"]))
            return replace(call, kind="write", paths=_places(given["file_path"]), text=diff)
        case "replace":
            heading = "@@ every occurrence @@" if given.get("allow_multiple") else ""
            diff = hunk(string(given["old_string"]), string(given["new_string"]), heading)
            call = replace(call, reason=text(given, "instruction"))
            return replace(call, kind="write", paths=_places(given["file_path"]), text=diff)
        case "web_fetch":
            words = f"{given.get('url', '')} {given.get('prompt', '')}".split()
            urls = {word for word in words if "://" in word}
            return replace(call, kind="fetch", url=urls.pop()) if len(urls) == 1 else call
        case "ask_user" if given["questions"]:
            questions = tuple(map(_question, given["questions"]))
            return replace(call, kind="question", questions=questions)
        case tool if tool == SUBAGENT_TOOL:
            name = filled(given["agent_name"])
            is_built_in = name in _BUILT_IN_SUBAGENTS
            return replace(call, kind="internal" if is_built_in else "other", detail=name)
        case tool if _BOOKKEEPING.fullmatch(tool):
            return replace(call, kind="internal", detail=text(given, "name"))
    return call


def _is_in_background(given: Json, payload: Json) -> bool:
    """Ctrl+B or an `&` also leaves a process there, and then only the result says so."""
    was_left = _LEFT_RUNNING.search(text(payload.get("tool_response"), "llmContent"))
    return bool(was_left) or given.get("is_background") is True


def _places(path: object) -> tuple[str, ...]:
    """Every file that Gemini CLI may take this to mean.

    It drops NUL, and a leading @ unless a file has that name. It folds ".." before it follows
    links, and decodes %XX in between.
    """
    plain = filled(path).replace("\0", "")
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
        sought=(text(given, "pattern"),),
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


def _question(asked: Json) -> Question:
    if asked.get("type") == "yesno":
        return Question(filled(asked["question"]), ("Yes", "No"))
    return multiple_choice(asked)


def intent_of(call: Call, response: object = None) -> tuple[Literal["plan", "todo"], str] | None:
    """What the agent says that it means to do, if this call says so."""
    if call.tool == "write_todos" and isinstance(todos := call.arguments.get("todos"), list):
        lines = (f"[{text(todo, 'status')}] {text(todo, 'description')}" for todo in todos)
        return "todo", "\n".join(lines)
    if call.tool == "update_topic":
        parts = (text(call.arguments, name) for name in ("title", "summary", "strategic_intent"))
        return "plan", "\n".join(filter(None, parts))
    shown = nested(response, "returnDisplay")
    if call.kind == "write" and _PLAN_FILE.search(text(shown, "filePath")):
        return "plan", text(shown, "newContent")
    return None


def outcome(call: Call, response: object) -> tuple[str, str]:
    """A finished call's output and its error, from AfterTool's `tool_response`."""
    output = text(response, "llmContent")
    error = text(nested(response, "error"), "message")
    if call.kind == "shell":
        output = _WRAPPING.sub("", output).strip()
        # A command that fails is no error to Gemini CLI, which only appends the status.
        if re.search(r"\n(Exit Code: -?[1-9]\d*|Signal: \w+)$", output[-100:]):
            error = error or output
    return output, error


def dialog_text(payload: Json) -> str:
    """What a ToolPermission notification's dialog is about."""
    details = payload.get("details")
    found = (text(details, name) for name in ("command", "filePath", "prompt", "toolName"))
    return next(filter(None, found), text(payload, "message"))
