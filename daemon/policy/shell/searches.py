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


def _line_search(invocation: Invocation, *every_line: str) -> Search:
    """What all grep-like tools share. With one of the given options, any line may be shown."""
    patterns = invocation.values("-e", "--regexp") or invocation.operands[:1]
    unclear = invocation.has("-v", "--invert-match", "-f", "--file", "--not", *every_line) or any(
        pattern.unknown or pattern.pattern for pattern in patterns
    )
    # An option that is not known may be the short form of one that is.
    sought = (
        () if unclear or invocation.unknown_options else tuple(pattern.text for pattern in patterns)
    )
    return Search(sought=sought, names_only=invocation.has(*_NAMES_ONLY, "-L", "--name-only"))


def _grep(invocation: Invocation) -> Search:
    globs = []
    for name, _, value in invocation.given:
        if value and name == "--include":
            globs.append("*" if value.unknown else value.text.rpartition("/")[2].lstrip("!"))
        elif value and name == "--exclude" and not value.unknown:
            # After a first --exclude, grep reads whatever no pattern matches. It knows no braces.
            if not globs:
                globs.append("*")
            if "{" not in value.text and "/" not in value.text:
                globs.append(f"!{value.text}")
    recursive = invocation.has("-r", "-R", "--recursive") or bool(invocation.unknown_options)
    return replace(
        _line_search(invocation),
        globs=tuple(globs),
        skipped_folders=tuple(arg.text for arg in invocation.values("--exclude-dir")),
        follows_links=invocation.has("-R"),
        recursive=recursive,
    )


def _ripgrep(invocation: Invocation) -> Search:
    globs = [
        "*" if value.unknown or (name == "--iglob" and value.text[:1] != "!") else value.text
        for name, _, value in invocation.given
        if value and name in ("-g", "--glob", "--iglob")
    ]
    options = [name for name, _, _ in invocation.given]
    # One -u reads ignored files, and two read hidden ones too. An unknown option may do both.
    unrestricted = options.count("-u") + 2 * len(invocation.unknown_options)
    heeds_ignores = not (unrestricted or any(name.startswith("--no-ignore") for name in options))
    lines = _line_search(invocation, "--passthru")
    return replace(
        lines,
        names_only=lines.names_only and not invocation.has("--json", "-L"),
        globs=tuple(globs),
        globs_win=True,
        skipped_folders=Search.excluded_folders(globs),
        types=tuple(arg.text for arg in invocation.values("-t", "--type")),
        hidden=unrestricted > 1 or invocation.has("--hidden", "-."),
        skips="ignored" if heeds_ignores else "nothing",
        follows_links=bool(invocation.unknown_options),
    )


def _git_grep(invocation: Invocation) -> Search:
    search = _line_search(invocation, "-W", "-p")
    if invocation.unknown_options:  # such as --no-index
        return search
    return replace(search, skips="ignored" if invocation.has("--untracked") else "untracked")


SEARCHES: dict[str, Callable[[Invocation], Search]] = {
    "grep": _grep,
    "ripgrep": _ripgrep,
    "git-grep": _git_grep,
    "ack": _line_search,
    "syntax": lambda invocation: Search(hidden=False, skips="ignored"),
    "diff": lambda invocation: Search(
        names_only=invocation.has("-q", "--brief"), follows_links=True
    ),
    "copy": lambda invocation: Search(),
}
