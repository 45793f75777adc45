"""A tool call, in the one form that every agent's calls are translated to."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from daemon.text import fingerprint

# internal: the agent's own bookkeeping, such as a to-do list, which touches nothing outside it.
CallKind = Literal["shell", "read", "write", "fetch", "question", "plan", "internal", "other"]


@dataclass(frozen=True)
class Question:
    text: str
    options: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # one for each option, where the agent explains them
    multiple: bool = False


@dataclass(frozen=True, kw_only=True)
class Call:
    kind: CallKind
    tool: str = "shell"  # the agent's own name for it
    cwd: str = ""
    command: str = ""  # shell
    paths: tuple[str, ...] = ()  # read and write; relative to cwd, or absolute
    deletes: bool = False  # write: it removes one of the paths
    own_cwd: bool = False  # the agent picks `cwd` for each call, so it is part of what it does
    url: str = ""  # fetch
    text: str = ""  # write: a diff. plan: Markdown
    questions: tuple[Question, ...] = ()
    arguments: Mapping[str, Any] = field(default_factory=dict)  # the native input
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


def plain_path(cwd: str, path: str) -> str:
    """Absolute, by its text alone. `normpath` would keep two leading slashes, which mean one."""
    return "/" + posixpath.normpath(posixpath.join(cwd, path)).lstrip("/")
