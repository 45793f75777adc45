"""Git's answers as this plug-in needs them: exact file names, and failures in one line."""

import os
import subprocess
from collections.abc import Container, Mapping
from pathlib import Path

from daemon.execution.git import TIMEOUT, git_bytes


class GitError(Exception):
    """Git could not answer."""


def git(
    cwd: Path,
    *args: str,
    env: Mapping[str, str] | None = None,
    config: Mapping[str, str] | None = None,
    stdin: str = "",
    ok: Container[int] = (0,),
) -> str:
    """Runs git and returns its output less the final newline. Blocks."""
    try:
        done = git_bytes(str(cwd), *args, env=env, config=config, stdin=os.fsencode(stdin))
    except subprocess.TimeoutExpired:
        raise GitError(f"git {args[0]} took over {TIMEOUT:.0f} s") from None
    except (OSError, ValueError) as error:
        raise GitError(f"git {args[0]}: {error}") from error
    if done.returncode not in ok:
        lines = done.stderr.decode(errors="replace").strip().splitlines()
        cause = lines[0] if lines else f"status {done.returncode}"
        raise GitError(f"git {args[0]}: {cause}")
    return os.fsdecode(done.stdout).removesuffix("\n")
