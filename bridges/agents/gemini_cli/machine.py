"""What hook payloads leave out, found on the daemon's own machine."""

import os
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from daemon.plugin import Call

MOST_FOLDERS = 2000  # Gemini CLI stops at 50, but it skips whatever git ignores

_HEADLESS = ("-p", "--prompt", "--acp", "--experimental-acp")


def agent_process(hook_shell: int | None) -> tuple[int | None, bool]:
    """The process that fired a hook, and whether it is known to read a person's keyboard."""
    import psutil

    if not hook_shell:
        return None, False
    try:
        pid = psutil.Process(hook_shell).ppid()
        words = psutil.Process(pid).cmdline()
    except psutil.Error:
        return None, False
    ends = (os.path.realpath(f"/proc/{pid}/fd/{number}") for number in (0, 1))
    at_terminal = all(end.startswith(("/dev/pts/", "/dev/tty")) for end in ends)
    return pid, at_terminal and not any(word.partition("=")[0] in _HEADLESS for word in words)


def may_be_redirected(call: Call) -> bool:
    """Told to edit a relative path that does not exist, Gemini CLI looks for one that ends so."""
    return (
        (call.kind, call.tool) == ("write", "replace")
        and call.arguments["old_string"] != ""
        and os.path.isabs(call.cwd)
        and not os.path.isabs(call.paths[0])
        and not os.path.exists(os.path.join(call.cwd, call.paths[0]))
    )


def with_lookalikes(call: Call) -> Call:
    names = {os.path.basename(path) for path in call.paths}
    found = (
        os.path.relpath(entry.path, call.cwd)
        for entry in _files_by_depth(call.cwd)
        if entry.name in names and entry.path.endswith(call.paths)
    )
    return replace(call, paths=tuple(sorted(found)) or call.paths)


def _files_by_depth(root: str) -> Iterator[os.DirEntry[str]]:
    folders = deque([root])
    for _ in range(MOST_FOLDERS):
        if not folders:
            return
        try:
            with os.scandir(folders.popleft()) as entries:
                for entry in entries:
                    if not entry.is_dir(follow_symlinks=False):
                        yield entry
                    elif entry.name != "node_modules":
                        folders.append(entry.path)
        except (OSError, ValueError):
            continue
