"""Which commits of an unconfined run may leave Codex's sandbox, where `.git` is read-only.

The profile decides whether a run may commit. This only makes sure that nothing else leaves with it.
"""

import os
import re
import shlex
from pathlib import Path

from daemon.execution.git import git_output
from daemon.plugin import Call, Refusal

_SUBCOMMANDS = ("add", "commit", "status", "diff", "log", "show", "rev-parse")
_HOOKS = (
    "pre-commit",
    "prepare-commit-msg",
    "commit-msg",
    "post-commit",
    "post-rewrite",
    "post-index-change",
    "reference-transaction",
    "pre-auto-gc",
)
# Words that the shell takes as they are written, but for wildcards.
_WORD = r"""(?:[\w./:@%+=,*-]|'[^']*'|"(?:[^"$`\\]|\\.)*")++"""
_GIT = rf"git(?: +{_WORD})+"
_GIT_CALLS = re.compile(rf"\s*{_GIT}(?: *(?:&&|;|\n)\s*{_GIT})*\s*")


def is_git_alone(command: str) -> bool:
    """Whether it does nothing but stage, commit and look at the result."""
    if not _GIT_CALLS.fullmatch(command):
        return False
    return all(shlex.split(call)[1] in _SUBCOMMANDS for call in re.findall(_GIT, command))


def only_commits(call: Call, run_folder: str) -> bool:
    """In the run's own checkout, and with none of the run's code run by git. It blocks."""
    if call.kind != "shell" or not is_git_alone(call.command):
        return False
    try:
        root = git_output(run_folder, "rev-parse", "--show-toplevel")
        is_own = git_output(call.cwd, "rev-parse", "--show-toplevel") == root
        return is_own and not (_has_hooks(root) or _holds_repository(root))
    except Refusal:
        return False


def _has_hooks(root: str) -> bool:
    """Even the owner's run what is in the checkout, such as its tests."""
    query = ("config", "--show-scope", "--type=path", "--get-all", "core.hooksPath")
    settings = (line.partition("\t") for line in git_output(root, *query, ok=(0, 1)).split("\n"))
    folders = [path for scope, _, path in settings if path and scope != "command"]
    default = Path(git_output(root, "rev-parse", "--git-common-dir"), "hooks")
    folder = Path(root, folders[-1] if folders else default)
    return any(os.access(folder / name, os.X_OK) for name in _HOOKS)


def _holds_repository(root: str) -> bool:
    """Git would enter it, and run the programs that its config names."""
    untracked = git_output(root, "ls-files", "-z", "--others").split("\0")
    staged = git_output(root, "ls-files", "-z", "--stage").split("\0")
    submodules = (entry.partition("\t")[2] for entry in staged if entry.startswith("160000 "))
    return any(name.endswith("/") for name in untracked) or any(
        os.path.lexists(Path(root, name, ".git")) for name in submodules
    )
