"""What a command reads of a folder. `searches` in the catalogue names one of these."""

from collections.abc import Callable
from dataclasses import replace

from daemon.base.calls import Search
from daemon.policy.programs import Invocation

_NAMES_ONLY = (
    "-l",
    "-c",
    "-q",
    "--files-with-matches",
    "--files-without-match",
    "--count",
    "--quiet",
)


def _lines(call: Invocation, *every_line: str) -> Search:
    patterns = call.values("-e", "--regexp") or call.operands[:1]
    unclear = call.has("-v", "--invert-match", "-f", "--file", "--not", *every_line) or any(
        pattern.unknown or pattern.pattern for pattern in patterns
    )
    # An option that is not known may be the short form of one that is.
    sought = () if unclear or call.strangers else tuple(pattern.text for pattern in patterns)
    return Search(sought=sought, names_only=call.has(*_NAMES_ONLY, "-L", "--name-only"))


def _grep(call: Invocation) -> Search:
    globs = []
    for name, _, value in call.given:
        if value and name == "--include":
            globs.append("*" if value.unknown else value.text.rpartition("/")[2].lstrip("!"))
        elif value and name == "--exclude" and not value.unknown:
            # After a first --exclude, grep reads whatever no pattern matches. It knows no braces.
            globs += [] if globs else ["*"]
            globs += [] if "{" in value.text or "/" in value.text else [f"!{value.text}"]
    recursive = call.has("-r", "-R", "--recursive") or bool(call.strangers)
    return replace(
        _lines(call),
        globs=tuple(globs),
        skipped_folders=tuple(arg.text for arg in call.values("--exclude-dir")),
        follows_links=call.has("-R"),
        recursive=recursive,
    )


def _ripgrep(call: Invocation) -> Search:
    globs = [
        "*" if value.unknown or (name == "--iglob" and value.text[:1] != "!") else value.text
        for name, _, value in call.given
        if value and name in ("-g", "--glob", "--iglob")
    ]
    options = [name for name, _, _ in call.given]
    unrestricted = options.count("-u") + 2 * len(call.strangers)
    heeds_ignores = not (unrestricted or any(name.startswith("--no-ignore") for name in options))
    lines = _lines(call, "--passthru")
    return replace(
        lines,
        names_only=lines.names_only and not call.has("--json", "-L"),
        globs=tuple(globs),
        globs_win=True,
        skipped_folders=Search.excluded_folders(globs),
        types=tuple(arg.text for arg in call.values("-t", "--type")),
        hidden=unrestricted > 1 or call.has("--hidden", "-."),
        skips="ignored" if heeds_ignores else "nothing",
        follows_links=bool(call.strangers),
    )


def _git_grep(call: Invocation) -> Search:
    search = _lines(call, "-W", "-p")
    if call.strangers:  # such as --no-index
        return search
    return replace(search, skips="ignored" if call.has("--untracked") else "untracked")


SEARCHES: dict[str, Callable[[Invocation], Search]] = {
    "grep": _grep,
    "ripgrep": _ripgrep,
    "git-grep": _git_grep,
    "ack": _lines,
    "syntax": lambda call: Search(hidden=False, skips="ignored"),
    "diff": lambda call: Search(names_only=call.has("-q", "--brief"), follows_links=True),
    "copy": lambda call: Search(),
}
