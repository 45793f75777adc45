"""The one place where this plug-in runs git."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Container, Mapping
from pathlib import Path

_TIMEOUT_SECONDS = 60
# Any other GIT_ variable could point git at a repository or an index that we did not mean.
_INHERITED = {"GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH"}
_FIXED = {
    "GIT_ALLOW_PROTOCOL": "",  # a partial clone must not fetch what it lacks
    "GIT_OPTIONAL_LOCKS": "0",
    "LC_ALL": "C",
}


class GitError(Exception):
    """Git could not answer."""


def git(
    cwd: Path,
    *args: str,
    env: Mapping[str, str] | None = None,
    stdin: str = "",
    ok: Container[int] = (0,),
) -> str:
    """Runs git and returns its output less the final newline. Blocks."""
    inherited = {k: v for k, v in os.environ.items() if k in _INHERITED or k[:4] != "GIT_"}
    try:
        done = subprocess.run(
            ["git", "-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}", *args],
            cwd=cwd,
            env={**inherited, **_FIXED, **(env or {})},
            input=os.fsencode(stdin),
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise GitError(f"git {args[0]} took over {_TIMEOUT_SECONDS} s") from None
    except (OSError, ValueError) as error:
        raise GitError(f"git {args[0]}: {error}") from error
    if done.returncode not in ok:
        lines = done.stderr.decode(errors="replace").strip().splitlines()
        raise GitError(f"git {args[0]}: {lines[0] if lines else f'status {done.returncode}'}")
    return os.fsdecode(done.stdout).removesuffix("\n")
