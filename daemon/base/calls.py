"""A tool call, in the one form that every agent's calls are translated to."""

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from daemon.base.text import fingerprint

# internal: the agent's own bookkeeping, such as a to-do list, which touches nothing outside it.
CallKind = Literal["shell", "read", "write", "fetch", "question", "plan", "internal", "other"]


@dataclass(frozen=True)
class Question:
    text: str
    options: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # one for each option, where the agent explains them
    multiple: bool = False


@dataclass(frozen=True, kw_only=True)
class Search:
    """What a tool shows of the files in a folder. The defaults stand for all of every file."""

    sought: tuple[str, ...] = ()  # regular expressions; only files that match one are shown
    names_only: bool = False  # it shows names or counts, and no content
    recursive: bool = True  # False: it reads no folder at all
    globs: tuple[str, ...] = ()  # the files to read, and after `!` those to leave out
    globs_win: bool = False  # a file that a glob names is read, even if hidden or ignored
    skipped_folders: tuple[str, ...] = ()
    types: tuple[str, ...] = ()  # as ripgrep names them
    hidden: bool = True  # it reads names that begin with a dot
    skips: Literal["nothing", "ignored", "untracked"] = "nothing"  # as git sees them
    follows_links: bool = False

    @staticmethod
    def excluded_folders(globs: Sequence[str]) -> tuple[str, ...]:
        """For tools whose `!` patterns leave out folders too, unless a later glob may undo that."""
        including = [at for at, glob in enumerate(globs) if not glob.startswith("!")]
        final_exclusions = globs[max(including, default=-1) + 1 :]
        return tuple(glob[1:].removesuffix("/**") for glob in final_exclusions)


@dataclass(frozen=True, kw_only=True)
class Call:
    """What the policy judges and a card shows. Its kind says which of the fields count."""

    kind: CallKind
    tool: str = "shell"  # the agent's own name for it
    cwd: str = ""
    command: str = ""  # shell
    background: bool = False  # shell: its result comes at once, and the command runs on
    paths: tuple[str, ...] = ()  # read and write; relative to cwd, or absolute
    deletes: bool = False  # write: it removes one of the paths
    kept: tuple[str, ...] = ()  # with `deletes`: those of them that it is known only to write
    search: Search | None = None  # read: what it shows of a folder among the paths
    detail: str = ""  # what a rule for this tool may single out, such as a subagent's name
    own_cwd: bool = False  # the agent picks `cwd` for each call, so it is part of what it does
    url: str = ""  # fetch
    reason: str = ""  # why the agent says that it makes the call. It is shown, and never judged
    text: str = ""  # write: a diff. plan: Markdown
    questions: tuple[Question, ...] = ()
    arguments: Mapping[str, Any] = field(default_factory=dict)  # the native input
    by_vendor: bool = False  # the model's vendor carries it out, so no sandbox here contains it
    abridged: bool = False  # too large to keep whole: `command`, `text` or `arguments` are cut

    @cached_property
    def fingerprint(self) -> str:
        """Equal for calls that do the same, however the agent describes them."""
        place = (self.cwd,) if self.own_cwd else ()
        if self.kind == "shell":
            return fingerprint(self.command, *place)
        return fingerprint(self.tool, self.paths, self.url, dict(self.arguments), *place)

    @property
    def summary(self) -> str:
        return self.command or " ".join(filter(None, (self.tool, *self.paths, self.url)))


def within(path: str, folder: str) -> bool:
    return bool(folder) and (path == folder or path.startswith(folder.rstrip("/") + "/"))


def plain_path(cwd: str, path: str) -> str:
    """Absolute, by its text alone. `normpath` would keep two leading slashes, which mean one."""
    return "/" + posixpath.normpath(posixpath.join(cwd, path)).lstrip("/")
