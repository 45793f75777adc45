"""OpenCode's tool calls, in the common form."""

import posixpath
from dataclasses import replace

from daemon.agents.calls import is_our_tool, multiple_choice
from daemon.agents.diffs import file_diff, hunk
from daemon.agents.fields import Json, filled, string, text
from daemon.agents.patches import patch_call
from daemon.plugin import Call, Search, translate

# A subagent's calls come by the same hook, and so do the files that its prompt names with @.
_BOOKKEEPING = (
    *("task", "skill", "todowrite", "websearch", "invalid", "plan_exit", "StructuredOutput"),
    *("list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource"),
)


def to_call(payload: Json) -> Call:
    return translate(payload, _understand)


def _understand(call: Call, payload: Json) -> Call:
    given = call.arguments
    match call.tool:
        case "bash":
            cwd = posixpath.normpath(posixpath.join(call.cwd, given.get("workdir") or "."))
            call = replace(call, cwd=cwd, own_cwd=True, reason=text(given, "description"))
            return replace(call, kind="shell", command=filled(given["command"]))
        case "read" | "grep" if payload.get("path_is") == "output":  # of a call, too long to show
            return replace(call, kind="internal")
        case "read" | "lsp":
            return replace(call, kind="read", paths=_places(given["filePath"]))
        case "glob":
            return replace(call, kind="read", paths=_places(given.get("path") or "."))
        case "grep":
            return _grep(call, in_folder=payload.get("path_is") == "folder")
        case "write":
            content = string(given["content"]).removesuffix("\n")
            return _write(call, hunk("", content, "@@ the whole file @@"))
        case "edit":
            heading = "@@ everywhere in the file @@" if given.get("replaceAll") else "@@"
            old, new = string(given["oldString"]), string(given["newString"])
            return _write(call, hunk(old, new, heading))
        case "apply_patch":
            call = patch_call(call, string(given["patchText"]))
            return replace(call, paths=_places(*call.paths))
        case "webfetch":
            return replace(call, kind="fetch", url=filled(given["url"]))
        case "question" if given["questions"]:
            asked = [{**each, "multiSelect": each.get("multiple")} for each in given["questions"]]
            return replace(call, kind="question", questions=tuple(map(multiple_choice, asked)))
        case tool if tool in _BOOKKEEPING:
            detail = text(given, "subagent_type") or text(given, "name")
            return replace(call, kind="internal", detail=detail)
    if server := text(payload, "mcp_server"):
        # Named as the other agents do, so that one rule of the owner's is about them all.
        call = replace(call, tool=f"mcp__{server}__{call.tool[len(server) + 1 :]}")
        return replace(call, kind="internal") if is_our_tool(call.tool) else call
    return call


def _places(*paths: object) -> tuple[str, ...]:
    """Some of its tools fold ".." before they follow links, and some do not."""
    forms = (form for path in map(filled, paths) for form in (path, posixpath.normpath(path)))
    return tuple(dict.fromkeys(forms))


def _write(call: Call, change: str) -> Call:
    paths = _places(call.arguments["filePath"])
    return replace(call, kind="write", paths=paths, text=file_diff(paths[0], [change]))


def _grep(call: Call, *, in_folder: bool) -> Call:
    """It runs ripgrep, on hidden files too. Given a file, it searches the folder around that."""
    given = call.arguments
    path = given.get("path") or "."
    around = () if in_folder or path == "." else (posixpath.dirname(path) or ".",)
    globs = (string(given["include"]),) if given.get("include") else ()
    search = Search(
        sought=(string(given["pattern"]),), globs=globs, globs_win=True, skips="ignored"
    )
    return replace(call, kind="read", paths=_places(path, *around), search=search)
