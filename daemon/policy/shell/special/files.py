"""Programs that copy, move, link or make files, where the operands alone do not say which."""

import os
import re
import sys
from dataclasses import replace
from typing import TYPE_CHECKING

from daemon.base.calls import within
from daemon.policy.changes import Change, Manner
from daemon.policy.programs import Invocation
from daemon.policy.secrets import is_secret
from daemon.policy.shell.values import UNKNOWN, Arg, Site, Value

if TYPE_CHECKING:
    from daemon.policy.shell.commands import Commands

_DD_SETTING = re.compile(r"(?:[io]?bs|count|skip|seek|status|conv|[io]flag)=[\w,]+")
_TEMPLATE = re.compile(r"[\w.-]*XXX")


def copy(commands: "Commands", invocation: Invocation, site: Site) -> Value:
    """cp, mv, ln and install. Into a folder, the source's name decides which file is written."""
    concerns = commands.concerns
    first_concern = len(concerns.items)
    first_change = len(concerns.changes.items)
    # Here the target is only judged. What is written is worked out below.
    commands.operands.check(invocation, invocation.operands, invocation.program.operands, site)
    named_folders = invocation.values("-t", "--target-directory")
    *sources, target = [*invocation.operands, *named_folders] or [Arg("")]
    if invocation.program.name == "ln" and not sources:
        sources, target = [target], Arg(".")
    is_folder = (
        target.text.endswith("/")
        or commands.paths.exists(f"{target.text}/", site.cwd or "/") is True
    )
    for source in sources:
        if source.text == "/dev/null":
            concerns.add_for_changes("risky", f"it empties {target.text}")
        elif is_secret(source.text) and not is_folder:
            continue  # it is held as a secret being read
        elif not (source.unknown or target.unknown):
            landing = os.path.join(target.text, os.path.basename(source.text))
            commands.paths.check("write", replace(source, text=landing), site.cwd, manner=None)
    moved = tuple(concerns.changes.items[first_change:])
    # If there is no `new`, `cp -r old new/` makes it as a copy of `old`.
    into_folder = (is_folder and commands.scope.remote) or bool(named_folders) or len(sources) > 1
    _Copy(commands, invocation, site, moved).run(sources, target, into_folder=into_folder)
    concerns.tie(first_concern, first_change + len(moved))
    return (UNKNOWN,)


class _Copy:
    """Lists the paths that one such command writes."""

    def __init__(
        self, commands: "Commands", invocation: Invocation, site: Site, moved: tuple[Change, ...]
    ) -> None:
        self._invocation = invocation
        self._paths = commands.paths
        self._effects = commands.paths.effects
        self._changes = commands.concerns.changes
        self._work = commands.concerns.work
        self._remote = commands.scope.remote
        self._cwd = site.cwd
        self._moved = {each.path: each for each in moved if each.loses and not each.in_scratch}
        self._manner = invocation.program.changes or "overwrites"
        self._moves = bool(moved)
        self._links = invocation.program.name == "ln"
        self._merges = invocation.program.name == "cp" and (
            invocation.has("-r", "-R", "--recursive") or bool(invocation.unknown_options)
        )
        self._earlier = self._changes.items[: len(self._changes.items) - len(moved)]

    def run(self, sources: list[Arg], target: Arg, *, into_folder: bool) -> None:
        places = self._paths.expand(target, self._cwd)
        if places is None or len(places) > 1 or places[0].startswith("/dev/"):
            self._effects.record_unknown(self._manner, target.text)
            return
        place = places[0]
        folder = self._paths.resolve(place, "/")
        is_made = not self._paths.exists(place, "/") and self._changes.makes_folder(folder)
        into_folder = into_folder or is_made or (not self._remote and os.path.isdir(place))
        # With these, a link to a folder is itself the target.
        if self._links and self._invocation.has("-n", "-h", "--no-dereference"):
            into_folder = into_folder and (self._remote or not os.path.islink(place))
        if self._invocation.has("-T", "--no-target-directory"):
            into_folder = False
        for source in sources:
            found = self._paths.expand(source, self._cwd)
            if found is None and into_folder:
                self._effects.record_folder(folder, unclear=True)
                self._effects.record_arrival(folder)
            elif into_folder and source.pattern and self._may_differ_by_then(source):
                self._effects.record_folder(folder, unclear=False)
            for path in found or ([] if into_folder else [""]):
                name = os.path.basename(path.rstrip("/"))
                self._land(path, os.path.join(place, name) if into_folder else place)
                # BSD's cp takes `folder/` for what is in the folder.
                if self._merges and into_folder and path.endswith("/") and sys.platform == "darwin":
                    self._land(path, place)

    def _land(self, source: str, landing: str) -> None:
        """`source` is empty where it is not known."""
        if self._merges and source and not self._remote and os.path.isdir(landing):
            if self._may_differ_by_then(Arg(source)):
                self._effects.record_folder(self._paths.resolve(landing, "/"), unclear=False)
            for entry in self._paths.disk.entries(source):
                self._land(entry.path, os.path.join(landing, entry.name))
            return
        self._paths.check("write", Arg(landing), "/", manner=self._manner)
        if self._links:
            self._effects.record_arrival(self._effects.entry(landing, "/"))
        elif self._merges or self._moves:
            origin = source and self._effects.entry(source, "/")
            moved = self._moved.get(origin)
            self._effects.record_arrival(self._effects.entry(landing, "/"), origin, moved)

    def _may_differ_by_then(self, source: Arg) -> bool:
        """Whether the line may first add to the folder, or to what the pattern matches."""
        fixed = re.split(r"[^/]*[*?\[]", source.text)[0] if source.pattern else source.text
        folder = self._paths.resolve(fixed or ".", self._cwd or "/")
        self._work.spend(len(self._earlier))
        return self._changes.more or any(
            (within(each.path, folder) or within(folder, each.path))
            and each.manner not in ("removes", "makes-folders")
            for each in self._earlier
        )


def dd(commands: "Commands", invocation: Invocation, site: Site) -> Value:
    for arg in invocation.rest:
        path = replace(arg, text=arg.text[3:])
        # Bash fills in a tilde after the `=`, and zsh does not.
        if arg.text.startswith(("if=", "of=")) and not (path.text[:1] == "~" or arg.pattern):
            commands.paths.check("write" if arg.text[0] == "o" else "read", path, site.cwd)
        elif arg.unknown or not _DD_SETTING.fullmatch(arg.text):
            commands.paths.effects.record_unknown("overwrites", arg.text)
            commands.operands.check_unexplained([arg], site)
    return (UNKNOWN,)


def mktemp(commands: "Commands", invocation: Invocation, site: Site) -> Value:
    """It prints a new name, for which the template stands."""
    scope = commands.scope
    folders = invocation.values("-p", "--tmpdir")
    template = invocation.operands[0] if invocation.operands else Arg("tmp.XXXXXXXXXX")
    folder, name = os.path.split(template.text)
    if not folder and (not invocation.operands or invocation.has("-p", "-t", "--tmpdir")):
        folder = folders[-1].text if folders else "/tmp"
    elif invocation.has("-p", "-t", "--tmpdir"):
        folder = ""
    # With a template or a folder that makes it fail, it prints nothing.
    is_plain = not any(arg.unknown or arg.pattern for arg in invocation.rest)
    is_valid = _TEMPLATE.fullmatch(name) and len(name) < 100 and len(invocation.operands) < 2
    suffixes = invocation.values("--suffix")
    is_valid = is_valid and all(re.fullmatch(r"[\w.-]{0,40}", each.text) for each in suffixes)
    if is_plain and is_valid and not invocation.unknown_options and os.path.isabs(folder):
        named = os.path.join(folder, name + "".join(each.text for each in suffixes[-1:]))
        path = commands.paths.resolve(named, "/")
        scratch = commands.paths.effects.scratch
        can_be_made = not scope.remote and os.access(f"{folder}/.", os.W_OK)
        is_free = can_be_made and scratch.is_temporary(path, named) and scratch.claim(path)
        if is_free or scope.is_cells_temporary(path):
            commands.concerns.changes.unnamed_scratch.add(path)
            manner: Manner = "makes-folders" if invocation.has("-d", "--directory") else "adds"
            commands.paths.effects.record(manner, path, "/", path)
            commands.concerns.written.add(path)
            return (Arg(path),)
    commands.concerns.add(
        "ask", "it is not known where `mktemp` makes its file", wildcard_answers=True
    )
    commands.operands.check_unexplained(invocation.rest, site)
    return (UNKNOWN,)
