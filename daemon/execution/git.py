"""The daemon's own git calls. They never run a program that a repository names.

An agent can write to the repository that it works in, and a repository's config can name hooks,
filters, merge drivers, diff programs and transports. The daemon runs outside every sandbox, so
each of its git calls goes through `git_bytes`, which turns those off. In a run's worktree it also
tells git which repository to use, and keeps it out of those that are nested there. All of this
blocks: call it in a thread.
"""

import contextlib
import os
import subprocess
import tempfile
import threading
from collections.abc import Container, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from daemon.base.errors import Refusal
from daemon.base.masking import mask
from daemon.base.patches import CUT
from daemon.execution.anchors import Anchor, anchor_around
from daemon.execution.process import base_environment

NO_CHANGES = "no changes"  # in place of an empty diffstat
TIMEOUT = 60.0
LONGEST_DIFF = 2**20
# As `env`, it leaves git without a repository and without settings, so nothing can name a program.
BLANK = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_DIR": os.devnull}

# These say where the owner's own git and its settings are. Any other GIT_ variable could point
# git at a repository or an index that the caller did not mean.
_INHERITED = (
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_SYSTEM",
    "GIT_CONFIG_NOSYSTEM",
    "GIT_EXEC_PATH",
    "XDG_CONFIG_HOME",
)
_FIXED_ENVIRONMENT = {
    # No transport, so a partial clone cannot fetch what it lacks. The setting `protocol.allow`
    # would not do: a repository can overrule it for each protocol.
    "GIT_ALLOW_PROTOCOL": "",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}
_FIXED_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "commit.gpgSign=false",
    "log.showSignature=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
    "diff.ignoreSubmodules=dirty",
    "diff.submodule=short",
)
# In a run's worktree the index is one plain file, and git takes no file's state on trust.
_ANCHORED_SETTINGS = {
    "core.splitIndex": "false",
    "index.sparse": "false",
    "core.untrackedCache": "false",
    "core.ignoreStat": "false",
    "core.trustctime": "true",
    "core.checkStat": "default",
    "core.safecrlf": "false",
    "core.useReplaceRefs": "false",
}
_PIPE_PATIENCE = 1.0
# A repository chooses the names of its filters and merge drivers, so they have to be looked up.
_NAMED_PROGRAMS = r"^(filter\..*\.(clean|smudge|process|required)|merge\..*\.driver)$"
# These read no file of the checkout, so there is nothing to look up and turn off.
_RUN_NO_PROGRAM = (
    *("cat-file", "diff-tree", "index-pack"),
    *("check-attr", "commit-tree", "config", "for-each-ref", "ls-tree", "merge-base"),
    *("pack-objects", "rev-list", "rev-parse", "symbolic-ref", "unpack-objects", "update-ref"),
)
_SHOW_DIFFS = ("diff", "show", "log")
# These may run `git status` in each submodule, under that submodule's own config.
_ENTER_SUBMODULES = ("add", "commit", "diff", "status")
_SUBMODULE_MODE = b"160000 "

_looked_up: ContextVar[dict[tuple[str, str], list[str]]] = ContextVar("looked_up")


@contextlib.contextmanager
def settings_at_rest() -> Iterator[None]:
    """For a series of calls while no agent is at work: they share one look at the settings."""
    token = _looked_up.set({})
    try:
        yield
    finally:
        _looked_up.reset(token)


def git_bytes(
    cwd: str,
    *arguments: str,
    env: Mapping[str, str] | None = None,
    config: Mapping[str, str] | None = None,
    programs: Mapping[str, str] | None = None,
    stdin: bytes | IO[bytes] = b"",
    timeout: float = TIMEOUT,
) -> subprocess.CompletedProcess[bytes]:
    """Run git and capture its exact output. `config` holds settings for this call alone.

    `programs` are the settings of a filter that is to run all the same, which no agent may have
    written. Raises OSError or subprocess.TimeoutExpired where git gave no answer.
    """
    command, *rest = arguments
    env, config = env or {}, config or {}
    has_settings = env != BLANK
    if anchor := anchor_around(cwd):
        env, config = _anchored(anchor, cwd, env), {**_ANCHORED_SETTINGS, **config}
    with _without_pipes(anchor) if anchor else contextlib.nullcontext():
        may_run_program = has_settings and _may_run_program(arguments)
        keys = _program_keys(cwd, env, timeout) if may_run_program else []
        if anchor and command in ("diff", "status"):
            rest = ["--ignore-submodules=dirty", *rest]  # unlike the setting, it beats .gitmodules
        elif has_settings and command in _ENTER_SUBMODULES:
            for submodule in _submodules(cwd, env, timeout):
                keys += _program_keys(submodule, {}, timeout)
        off = {key: "false" if key.endswith((".required", ".driver")) else "" for key in keys}
        if command in _SHOW_DIFFS:
            rest = ["--no-ext-diff", "--no-textconv", *rest]
        settings = _as_environment({**config, **off, **(programs or {})})
        return _run(cwd, [command, *rest], {**env, **settings}, timeout, stdin)


def git(
    cwd: str, *arguments: str, env: Mapping[str, str] | None = None, timeout: float = TIMEOUT
) -> subprocess.CompletedProcess[str]:
    """As `git_bytes`, with the output as text that can be stored and shown."""
    done = git_bytes(cwd, *arguments, env=env, timeout=timeout)
    stdout = done.stdout.decode(errors="replace")
    stderr = done.stderr.decode(errors="replace")
    return subprocess.CompletedProcess(done.args, done.returncode, stdout, stderr)


def git_output(
    cwd: str,
    *arguments: str,
    env: Mapping[str, str] | None = None,
    ok: Container[int] = (0,),
    timeout: float = TIMEOUT,
) -> str:
    """Git's output less its last newline. Raises Refusal unless its exit status is in `ok`."""
    output = git_done(cwd, *arguments, env=env, ok=ok, timeout=timeout).stdout
    return output.decode(errors="replace").removesuffix("\n")


def git_done(
    cwd: str,
    *arguments: str,
    env: Mapping[str, str] | None = None,
    stdin: bytes | IO[bytes] = b"",
    ok: Container[int] = (0,),
    timeout: float = TIMEOUT,
) -> subprocess.CompletedProcess[bytes]:
    """As `git_bytes`, but it raises Refusal unless its exit status is in `ok`."""
    try:
        done = git_bytes(cwd, *arguments, env=env, stdin=stdin, timeout=timeout)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Refusal(f"git {arguments[0]} gave no answer: {error}") from None
    if done.returncode not in ok:
        cause = mask(done.stderr.decode(errors="replace")).strip()[-1000:]
        raise Refusal(f"git {arguments[0]} failed: {cause}")
    return done


@dataclass(frozen=True, kw_only=True)
class Changes:
    diffstat: str = ""
    diff: str = ""  # masked, and cut at LONGEST_DIFF


def changes_between(
    root: str, *revisions: str, env: Mapping[str, str] | None = None, timeout: float = TIMEOUT
) -> Changes:
    """What differs between two revisions, or between one and the files. Raises Refusal."""
    diffstat = git_output(root, "diff", "--shortstat", *revisions, "--", env=env, timeout=timeout)
    # The diff goes to a file, since it may be far larger than what is kept of it.
    with tempfile.TemporaryDirectory() as folder:
        patch = Path(folder, "patch")
        options = ("--no-color", f"--output={patch}")
        git_output(root, "diff", *options, *revisions, "--", env=env, timeout=timeout)
        with patch.open("rb") as file:
            diff = shown_diff(file.read(LONGEST_DIFF + 1))
    return Changes(diffstat=diffstat.strip() or NO_CHANGES, diff=diff)


def shown_diff(patch: bytes) -> str:
    """Masked, and cut at LONGEST_DIFF."""
    diff = patch[:LONGEST_DIFF].decode(errors="replace")
    if len(patch) > LONGEST_DIFF:
        whole_lines = diff.rpartition("\n")[0]
        diff = f"{whole_lines}\n{CUT}\n"
    return mask(diff)


def _may_run_program(arguments: Sequence[str]) -> bool:
    command, *rest = arguments
    only_lists_index = command == "ls-files" and set(rest) <= {"-z", "-t", "-v", "-s"}
    return command not in _RUN_NO_PROGRAM and not only_lists_index


def _anchored(anchor: Anchor, cwd: str, env: Mapping[str, str]) -> dict[str, str]:
    """`env` with the worktree's true repository, unless the caller has chosen another."""
    top = anchor.worktree
    own = {"GIT_DIR": str(anchor.git_dir), "GIT_WORK_TREE": str(top)}
    if env.get("GIT_DIR") == str(top / ".git"):
        return {**env, **own}
    if (
        not own.keys() & env.keys()
        and Path(cwd).resolve() != top
        and os.path.lexists(f"{cwd}/.git")
    ):
        own["GIT_DIR"] = os.devnull  # the question is about a repository that the run has made
    return {**own, **env}


@contextlib.contextmanager
def _without_pipes(anchor: Anchor) -> Iterator[None]:
    """Looking for pipes takes a walk of all files, so it waits until git is slow."""
    finished = threading.Event()

    def watch() -> None:
        patience = _PIPE_PATIENCE
        while not finished.wait(patience):
            with contextlib.suppress(OSError):
                anchor.clear_pipes()
            patience *= 4

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        finished.set()


def _program_keys(cwd: str, env: Mapping[str, str], timeout: float) -> list[str]:
    """The settings by which this repository names filters and merge drivers."""
    known, repository = _looked_up.get({}), (cwd, env.get("GIT_DIR", ""))
    if repository not in known:
        query = ["config", "--name-only", "-z", "--get-regexp", _NAMED_PROGRAMS]
        listing = _run(cwd, query, env, timeout).stdout
        known[repository] = [os.fsdecode(key) for key in listing.split(b"\0") if key]
    return list(known[repository])


def _submodules(cwd: str, env: Mapping[str, str], timeout: float) -> Iterator[str]:
    """The repositories that are checked out inside this one and tracked by it, at any depth."""
    seen: set[str] = set()
    unlisted = [(cwd, env)]
    while unlisted:
        parent, parent_env = unlisted.pop()
        listing = _run(parent, ["ls-files", "--stage", "-z", ":/"], parent_env, timeout).stdout
        for entry in listing.split(b"\0"):
            if not entry.startswith(_SUBMODULE_MODE):
                continue
            name = os.fsdecode(entry.partition(b"\t")[2])
            path = os.path.realpath(os.path.join(parent, name))
            if path not in seen and os.path.exists(os.path.join(path, ".git")):
                seen.add(path)
                unlisted.append((path, {}))
                yield path


def _as_environment(settings: Mapping[str, str]) -> dict[str, str]:
    """Unlike `-c`, this form can carry a key with an equals sign in it."""
    env = {"GIT_CONFIG_COUNT": str(len(settings))}
    for index, (key, value) in enumerate(settings.items()):
        env[f"GIT_CONFIG_KEY_{index}"] = key
        env[f"GIT_CONFIG_VALUE_{index}"] = value
    return env


def _run(
    cwd: str,
    arguments: Sequence[str],
    env: Mapping[str, str],
    timeout: float,
    stdin: bytes | IO[bytes] = b"",
) -> subprocess.CompletedProcess[bytes]:
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    options = [word for setting in _FIXED_SETTINGS for word in ("-c", setting)]
    return subprocess.run(
        ["git", "-C", cwd, *options, *arguments],
        env={**base_environment(), **inherited, **env, **_FIXED_ENVIRONMENT},
        input=stdin if isinstance(stdin, bytes) else None,
        stdin=None if isinstance(stdin, bytes) else stdin,
        capture_output=True,
        timeout=timeout,
        check=False,
    )
