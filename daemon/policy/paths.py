"""Works out which paths an argument names. File tools and shell commands share this."""

import glob
import itertools
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase

from daemon.base.calls import Search, plain_path, within
from daemon.policy import work
from daemon.policy.access import CHANGES, Access, AccessJudge, rule_kinds
from daemon.policy.changes import Manner
from daemon.policy.concerns import Concerns, Level
from daemon.policy.disk import Disk, is_folder
from daemon.policy.effects import Effects
from daemon.policy.folders import Folders
from daemon.policy.scope import Scope
from daemon.policy.secrets import aims_at_secret, is_secret, is_vague
from daemon.policy.shell.values import Arg

_STANDARD_STREAMS = ("/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr")
# Patterns that a shell may match otherwise than `fnmatch` does.
_UNUSUAL_PATTERN = re.compile(r"\[[:=.]|\\")
_QUOTED_WILDCARD = re.compile(r"\[[*?\[]\]")


def _is_aimed_at(path: str, access: Access, cwd: str) -> bool:
    """Whether a denial of the call is about this path, and not just made in this folder."""
    return access in CHANGES or (access != "list" and path != cwd)


def _can_reach(pattern: str, path: str) -> bool:
    """Whether an absolute pattern can match the path, or something that lies below it."""
    names = path.split("/")
    parts = pattern.split("/")
    return len(parts) >= len(names) and all(
        # Only a part that begins with a dot matches a hidden name.
        fnmatchcase(name, part) and (part.startswith(".") or not name.startswith("."))
        for name, part in zip(names[1:], parts[1:], strict=False)
    )


def _may_match_otherwise(pattern: Arg, matches: list[str]) -> bool:
    """Whether the command may be given other paths than these matches."""
    if not matches and _QUOTED_WILDCARD.search(pattern.text):
        return True
    if pattern.unquoted and any(re.search(r"[\s*?\[]", match) for match in matches):
        return True
    return _UNUSUAL_PATTERN.search(pattern.text) is not None


class Paths:
    """Resolves links and expands patterns, and has each path or folder that results judged."""

    def __init__(self, scope: Scope, concerns: Concerns) -> None:
        self._scope = scope
        self._concerns = concerns
        self._work = concerns.work
        self.disk = Disk(concerns.work)
        self._folders = Folders(scope, concerns, self.disk, self._check_link)
        self._access = AccessJudge(scope, concerns, self._folders)
        self.effects = Effects(scope, concerns)

    def resolve(self, text: str, cwd: str) -> str:
        """The real path. On another machine, links cannot be followed and the text must do."""
        depth = cwd.count("/") + text.count("/") + 1
        self._work.spend(depth * (6 + (len(cwd) + len(text)) // 200))
        if not self._scope.remote:
            try:
                return os.path.realpath(os.path.join(cwd, text))
            except OSError:  # a link that may not be read, as under /proc
                self._concerns.add_known("ask", f"it cannot be seen where {text} leads")
        return plain_path(cwd, text)

    def exists(self, text: str, cwd: str) -> bool | None:
        """None on another machine, where it cannot be known."""
        return None if self._scope.remote else os.path.lexists(os.path.join(cwd, text))

    def is_link_or_folder(self, text: str, cwd: str) -> bool:
        path = os.path.join(cwd, text)
        return not self._scope.remote and (os.path.islink(path) or os.path.isdir(path))

    def expand(self, arg: Arg, cwd: str | None) -> list[str] | None:
        """The absolute paths that the shell makes of it, links and all. None if it is not known."""
        if arg.unknown or arg.extended or arg.found or not (cwd or arg.text.startswith("/")):
            return None
        literal = os.path.join(cwd or "/", arg.text)
        if not (arg.pattern and glob.has_magic(arg.text)):
            return [literal]
        if self._scope.remote:
            return None
        root, rest = self._split_pattern(arg.text, cwd or "/")
        found = [
            entry.path for entry, _ in self.disk.matches(root, rest if rest[-1] else rest[:-1])
        ]
        if _may_match_otherwise(arg, [path[len(root) :] for path in found]):
            return None
        return found or [literal]

    def check(
        self,
        access: Access,
        arg: Arg,
        cwd: str | None,
        search: Search | None = None,
        *,
        manner: Manner | None = "overwrites",
    ) -> None:
        """Raise whatever concerns this access to the argument's paths calls for.

        `cwd` is None where an earlier `cd` could not be followed. `search` says what is read if
        the path is a folder. `manner` says how it is changed, if it is. With None, the caller
        lists the changes itself, and ties the concerns to them.
        """
        if access not in CHANGES or manner is None:
            self._check(access, arg, cwd, search, None)
            return
        first_concern = len(self._concerns.items)
        first_change = len(self._concerns.changes.items)
        self._check(access, arg, cwd, search, manner)
        self._concerns.tie(first_concern, first_change)

    def _check(
        self,
        access: Access,
        arg: Arg,
        cwd: str | None,
        search: Search | None,
        manner: Manner | None,
    ) -> None:
        if arg.text in _STANDARD_STREAMS and access in (
            "read",
            "search",
            "write",
            "name",
            "script",
        ):
            return
        unknown = arg.unknown or (arg.extended and access in CHANGES)
        if unknown or (cwd is None and not arg.text.startswith("/")):
            if access not in ("list", "name", "script"):
                level: Level = "risky" if access in CHANGES or is_secret(arg.text) else "ask"
                named = "one of its paths" if "…" in arg.text else arg.text
                self._concerns.add_known(level, f"it is only known at run time where {named} leads")
            if self._scope.profile == "confined" and access != "list":
                self._concerns.mentions.append(arg.text)
            if manner:
                self.effects.record_unknown(manner, arg.text)
            return
        cwd = cwd or "/"
        if arg.pattern and glob.has_magic(arg.text):
            self._work.spend(work.PATTERN + 40 * len(arg.text) + len(arg.text) ** 2 // 20)
            self._check_pattern(access, arg, cwd, search, manner)
            return
        plain = plain_path(cwd, arg.text)
        real = self.resolve(arg.text, cwd)
        if _is_aimed_at(real, access, cwd):
            self._concerns.paths[real] = None
        if manner:
            self.effects.record(manner, arg.text, cwd, real)
        if access == "write":
            self._concerns.written.add(real)
        # After a `cd` out of the project, a bare name would look as if it lay inside.
        self._access.judge(access, real, arg.text if within(cwd, self._scope.project) else plain)
        # A link's own name counts too: .env is a secret wherever it points.
        if plain != real and self._access.stands_out(plain, access):
            self._access.judge(access, plain, arg.text)
        if access in ("move", "delete"):
            self._folders.check_change(real, moves=access == "move")
        elif search and access == "search" and not self._access.is_protected(real, access):
            self._folders.check_search(search, real, cwd)

    def _check_link(self, path: str) -> None:
        self.check("read", Arg(path), self._scope.project or "/")

    def _split_pattern(self, pattern: str, cwd: str) -> tuple[str, list[str]]:
        """The real folder that it starts in, and its parts from the first with a wildcard on."""
        parts = pattern.split("/")
        fixed = list(itertools.takewhile(lambda part: not glob.has_magic(part), parts))
        root = self.resolve("/".join([*fixed, ""]) if fixed else ".", cwd)
        return root, parts[len(fixed) :]

    def _check_pattern(
        self, access: Access, arg: Arg, cwd: str, search: Search | None, manner: Manner | None
    ) -> None:
        """Judge a glob by its text first, and then by what it matches."""
        root, rest = self._split_pattern(arg.text, cwd)
        whole = "/".join([root.rstrip("/"), *rest])
        self._check_wildcards(access, arg, rest)
        if _is_aimed_at(root, access, cwd):
            self._concerns.paths[root] = None
        for protected in (self._scope.desk_home, *self._hook_settings(access)):
            self._work.spend(work.WORD)
            if _can_reach(whole, protected):
                self._access.judge(access, protected, arg.text)
        reads_folders = access == "read" and len(rest) > 1
        self._access.judge("search" if reads_folders else access, whole, arg.text)
        if arg.found:
            self._check_found(access, root, rest[-1], cwd, search)
        elif self._scope.remote:
            for kind in rule_kinds(access):
                self._folders.check_remote_pattern(whole, kind)
            if search and rest in (["*"], ["**"]):
                self._folders.check_search(replace(search, hidden=False), root, cwd)
        else:
            self._check_matches(access, root, rest, arg.text, search, manner)
        if manner:
            self._record_pattern(manner, arg, cwd, whole)

    def _record_pattern(self, manner: Manner, arg: Arg, cwd: str, whole: str) -> None:
        """What it may change besides its matches."""
        if self._scope.in_cell and ".." not in whole.split("/"):
            self.effects.record_pattern(manner, whole, arg.text)
            return
        paths = self.expand(arg, cwd)
        if paths is None:
            self.effects.record_unknown(manner, arg.text)
            return
        self.effects.record_pattern(manner, whole, arg.text)
        if paths == [os.path.join(cwd, arg.text)]:  # with no match, bash passes the pattern on
            self.effects.record(manner, arg.text, cwd, self.resolve(arg.text, cwd))

    def _check_wildcards(self, access: Access, arg: Arg, parts: list[str]) -> None:
        add = self._concerns.add_known
        # In some shells, a folder such as `.*` matches `..` too.
        matches_parent = any(fnmatchcase("..", part) and part[0] == "." for part in parts[:-1])
        if ".." in parts or matches_parent:
            add("risky", f"{arg.text} can lead anywhere")
        elif access != "list" and aims_at_secret("/".join(parts), hidden_too=arg.found):
            add("risky", f"{arg.text} can match a secret")
        elif arg.found and access == "read" and is_vague(parts[-1]) and "." not in parts[-1]:
            add("ask", "it shows every file that is found, secrets too")
        elif access in CHANGES and (arg.found or any(part.startswith(".") for part in parts)):
            add("risky", f"{arg.text} can match hidden files")

    def _check_found(
        self, access: Access, root: str, name: str, cwd: str, search: Search | None
    ) -> None:
        """The files of that name below the root, which a program such as `find` hands on."""
        if access in CHANGES:
            self._folders.check_change(root, moves=access == "move", name=name)
        elif (access == "read" or search) and not self._access.is_protected(root, "search"):
            shown = Search(globs=(name,), follows_links=True)
            if search:
                shown = replace(shown, sought=search.sought, names_only=search.names_only)
            self._folders.check_search(shown, root, cwd)

    def _check_matches(
        self,
        access: Access,
        root: str,
        parts: list[str],
        pattern: str,
        search: Search | None,
        manner: Manner | None,
    ) -> None:
        if pattern.startswith(parts[0]):  # then a match's name is the start of an argument
            for entry in self.disk.named(root, parts[0]):
                if entry.name.startswith("-"):
                    reason = f"{pattern} matches {entry.name}, which acts as an option"
                    self._concerns.add("risky", reason)
        if access == "list":
            return
        only_read = access not in CHANGES and within(root, self._scope.project)
        for entry, linked in self.disk.matches(root, parts if parts[-1] else parts[:-1]):
            if linked or not only_read or self._access.stands_out(entry.path, access):
                # `rm -r */` takes only folders, and empties those that links lead to.
                only_folders = bool(manner) and not parts[-1]
                if only_folders and not is_folder(entry, follow=True):
                    continue
                name = self._scope.relative(entry.path) + ("/" if only_folders else "")
                self.check(access, Arg(name), self._scope.project or "/", search, manner=manner)
            elif search and entry.is_dir():
                self._folders.check_search(search, entry.path, root)

    def _hook_settings(self, access: Access) -> Iterator[str]:
        """Where the agents keep theirs, if this access could change them."""
        for name in self._scope.protected if access in (*CHANGES, "name") else ():
            base = self._scope.home if name.startswith("~/") else self._scope.project
            path = os.path.join(base, name.removeprefix("~/"))
            # Or `*.json` would be held in every project, for a file that few of them have.
            if name.startswith((".", "~", "/")) or self._scope.remote or os.path.lexists(path):
                yield path
