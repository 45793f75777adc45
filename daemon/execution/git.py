"""The daemon's own git calls. They never run a program that a repository names."""

import subprocess
from collections.abc import Mapping

from daemon.execution.process import base_environment

_DISARMED = {
    "core.hooksPath": "/dev/null",
    "core.fsmonitor": "false",
    "commit.gpgSign": "false",
    "log.showSignature": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "protocol.allow": "never",
    "submodule.recurse": "false",
    "diff.ignoreSubmodules": "dirty",
}
_PROGRAMS = r"^(filter\..*\.(clean|smudge|process|required)|merge\..*\.driver)$"
_SHOW_DIFFS = ("diff", "show", "log")


def git(
    cwd: str, *arguments: str, env: Mapping[str, str] | None = None, timeout: float = 60
) -> subprocess.CompletedProcess[str]:
    """Run git and capture its output. This blocks: call it in a thread.

    Raises OSError or subprocess.TimeoutExpired where git gave no answer.
    """
    settings = dict(_DISARMED)
    named = _run(cwd, ("config", "--name-only", "-z", "--get-regexp", _PROGRAMS), {}, {}, timeout)
    for key in filter(None, named.stdout.split("\0")):
        settings[key] = "false" if key.endswith((".required", ".driver")) else ""
    if arguments[0] in _SHOW_DIFFS:
        arguments = (arguments[0], "--no-ext-diff", "--no-textconv", *arguments[1:])
    return _run(cwd, arguments, settings, env or {}, timeout)


def _run(
    cwd: str,
    arguments: tuple[str, ...],
    settings: Mapping[str, str],
    extra: Mapping[str, str],
    timeout: float,
) -> subprocess.CompletedProcess[str]:
    env = base_environment() | {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}
    env |= {"LC_ALL": "C", "GIT_CONFIG_COUNT": str(len(settings)), **extra}
    for index, (key, value) in enumerate(settings.items()):
        env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return subprocess.run(
        ("git", "-C", cwd, *arguments),
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=timeout,
        check=False,
    )
