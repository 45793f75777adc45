"""Judges what is done to a path. File tools and shell commands share this."""

import contextlib
import glob
import itertools
import os
import re
import stat
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache
from typing import Literal

from daemon.base.calls import Search, plain_path, within
from daemon.config.rules import Kind, Rule
from daemon.policy import known, work
from daemon.policy.disk import Disk
from daemon.policy.findings import Findings, Level
from daemon.policy.folders import Folders
from daemon.policy.offers import path_rule_for
from daemon.policy.scope import Scope
from daemon.policy.secrets import aims_at_secret, is_secret, is_vague
from daemon.policy.shell.values import Arg

# list: names and sizes. search: content, recursively. code: it is run. name: a program that the
# policy does not know is given it. script: an interpreter is told to run it.
Access = Literal["list", "read", "search", "code", "write", "move", "delete", "name", "script"]

_CHANGES = ("write", "move", "delete")
_HOME = re.compile(r"(/root|/(?:home|Users)/[^/]+)(?:/|$)")
_SINKS = ("/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr")
_TEMPORARY = ("/tmp/", "/private/tmp/", "/var/tmp/")


@cache
def _protected_tails(names: tuple[str, ...]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """They count in any folder, since any folder can be a project or a home."""
    tails = {"/" + name.removeprefix("~").lstrip("/").lower() for name in names}
    folders = {folder for folder in map(os.path.dirname, tails) if "/." in folder}
    return tuple(f"{tail}/" for tail in tails), tuple(folders)


def _kinds(access: Access) -> tuple[Kind, ...]:
    """The rules that apply. What is moved can be read under its new name."""
    if access == "list":
        return ()
    if access == "move":
        return ("Write", "Read")
    return ("Write",) if access in _CHANGES else ("Read",)


def _is_aimed_at(path: str, access: Access, cwd: str) -> bool:
    """Whether a denial of the call is about this path, and not just made in this folder."""
    return access in _CHANGES or (access != "list" and path != cwd)


class Paths:
    def __init__(self, scope: Scope, findings: Findings) -> None:
        self._scope = scope
        self._findings = findings
        self._work = findings.work
        self._disk = Disk(findings.work)
        self._folders = Folders(scope, findings, self._disk, self._check_link)

    def resolve(self, text: str, cwd: str) -> str:
        depth = cwd.count("/") + text.count("/") + 1
        self._work.spend(depth * (6 + (len(cwd) + len(text)) // 200))
        if not self._scope.remote:
            try:
                return os.path.realpath(os.path.join(cwd, text))
            except OSError:  # a link that may not be read, as under /proc
                self._findings.add("ask", f"it cannot be seen where {text} leads")
        return plain_path(cwd, text)

    def exists(self, text: str, cwd: str) -> bool | None:
        return None if self._scope.remote else os.path.lexists(os.path.join(cwd, text))

    def check(
        self, access: Access, arg: Arg, cwd: str | None, search: Search | None = None
    ) -> None:
        """`cwd` is None where an earlier `cd` could not be followed.

        `search` says what is read if the path is a folder.
        """
        if arg.text in _SINKS and access in ("read", "search", "write", "name", "script"):
            return
        unknown = arg.unknown or (arg.extended and access in _CHANGES)
        if unknown or (cwd is None and not arg.text.startswith("/")):
            if access not in ("list", "name", "script"):
                level: Level = "risky" if access in _CHANGES or is_secret(arg.text) else "ask"
                self._findings.add(level, f"it is only known at run time what {arg.text} names")
            return
        cwd = cwd or "/"
        if arg.pattern and glob.has_magic(arg.text):
            self._work.spend(work.PATTERN + 40 * len(arg.text) + len(arg.text) ** 2 // 20)
            self._pattern(access, arg, cwd, search)
            return
        plain, real = plain_path(cwd, arg.text), self.resolve(arg.text, cwd)
        if _is_aimed_at(real, access, cwd):
            self._findings.paths[real] = None
        if access == "write":
            self._findings.written.add(real)
        # After a `cd` out of the project, a bare name would look as if it lay inside.
        self._judge(access, real, arg.text if within(cwd, self._scope.project) else plain)
        # A link's own name counts too: .env is a secret wherever it points.
        if plain != real and self._stands_out(plain, access):
            self._judge(access, plain, arg.text)
        if access in ("move", "delete"):
            self._folders.check_change(real, moves=access == "move")
        elif search and access == "search" and not self._is_protected(real, access):
            self._folders.check_search(search, real, cwd)

    def _check_link(self, path: str) -> None:
        self.check("read", Arg(path), self._scope.project or "/")

    def _pattern(self, access: Access, arg: Arg, cwd: str, search: Search | None) -> None:
        parts = arg.text.split("/")
        fixed = list(itertools.takewhile(lambda part: not glob.has_magic(part), parts))
        root, rest = (
            self.resolve("/".join([*fixed, ""]) if fixed else ".", cwd),
            parts[len(fixed) :],
        )
        whole = "/".join([root.rstrip("/"), *rest])
        if ".." in rest or (
            rest[:-1] and any(fnmatchcase("..", p) and p[0] == "." for p in rest[:-1])
        ):
            self._findings.add("risky", f"{arg.text} can lead anywhere")
        elif access != "list" and aims_at_secret("/".join(rest), hidden_too=arg.found):
            self._findings.add("risky", f"{arg.text} can match a secret")
        elif arg.found and access == "read" and is_vague(rest[-1]) and "." not in rest[-1]:
            self._findings.add("ask", "it shows every file that is found, secrets too")
        elif access in _CHANGES and (arg.found or any(part[0] == "." for part in rest if part)):
            self._findings.add("risky", f"{arg.text} can match hidden files")
        if _is_aimed_at(root, access, cwd):
            self._findings.paths[root] = None
        for guarded in (self._scope.desk_home, *self._guarded(access)):
            self._work.spend(work.WORD)
            pairs = list(zip(guarded.split("/"), whole.split("/"), strict=False))
            fits = all(fnmatchcase(n, p) and (n[:1] != "." or p[:1] == ".") for n, p in pairs[1:])
            if fits and len(pairs) > guarded.count("/"):
                self._judge(access, guarded, arg.text)
        self._judge("search" if access == "read" and len(rest) > 1 else access, whole, arg.text)
        if arg.found:
            self._found(access, root, rest[-1], cwd, search)
        elif self._scope.remote:
            for kind in _kinds(access):
                self._folders.check_unseen(whole, kind)
            if search and rest in (["*"], ["**"]):
                self._folders.check_search(replace(search, hidden=False), root, cwd)
        else:
            self._matches(access, root, rest, arg.text, search)

    def _found(self, access: Access, root: str, name: str, cwd: str, search: Search | None) -> None:
        """The files of that name below the root, which a program such as `find` hands on."""
        if access in _CHANGES:
            self._folders.check_change(root, moves=access == "move", name=name)
        elif (access == "read" or search) and not self._is_protected(root, "search"):
            shown = Search(globs=(name,), follows_links=True)
            if search:
                shown = replace(shown, sought=search.sought, names_only=search.names_only)
            self._folders.check_search(shown, root, cwd)

    def _matches(
        self, access: Access, root: str, parts: list[str], pattern: str, search: Search | None
    ) -> None:
        if pattern.startswith(parts[0]):
            for entry in self._disk.named(root, parts[0]):
                if entry.name.startswith("-"):
                    reason = f"{pattern} matches {entry.name}, which acts as an option"
                    self._findings.add("risky", reason)
        if access == "list":
            return
        only_read = access not in _CHANGES and within(root, self._scope.project)
        for entry, linked in self._disk.matches(root, parts if parts[-1] else parts[:-1]):
            if linked or not only_read or self._stands_out(entry.path, access):
                self.check(
                    access, Arg(self._relative(entry.path)), self._scope.project or "/", search
                )
            elif search and entry.is_dir():
                self._folders.check_search(search, entry.path, root)

    def _stands_out(self, path: str, access: Access) -> bool:
        """False for the many files of a project that need no closer look."""
        scope = self._scope
        self._work.spend(3 * work.SCREENING + len(scope.denied_paths))
        return (
            is_secret(self._relative(path))
            or self._is_protected(path, access)
            or any(within(path, denied) for denied in scope.denied_paths)
            or any(self._folders.refusal(kind, path) for kind in _kinds(access))
        )

    def _relative(self, path: str) -> str:
        project = self._scope.project
        return path[len(project) + 1 :] if within(path, project) else path

    def _guarded(self, access: Access) -> Iterator[str]:
        for name in self._scope.protected if access in (*_CHANGES, "name") else ():
            base = self._scope.home if name.startswith("~/") else self._scope.project
            yield os.path.join(base, name.removeprefix("~/"))

    def _is_protected(self, path: str, access: Access) -> bool:
        scope, lower = self._scope, path.lower()
        if within(path, scope.desk_home) or "/.nightdesk/" in f"{lower}/":
            return True
        # Removing or searching a folder reaches all that lies in it.
        if access in ("search", "move", "delete") and within(scope.desk_home, path):
            return True
        if access not in (*_CHANGES, "name"):
            return False
        tails, folders = _protected_tails(scope.protected)
        # Moving .agent away takes .agent/settings.json along.
        return any(tail in f"{lower}/" for tail in tails) or (
            access != "name" and lower.endswith(folders)
        )

    def _judge(self, access: Access, path: str, shown: str) -> None:
        scope, add, relative = self._scope, self._findings.add, self._relative(path)
        self._work.spend(work.PATH + len(path) + len(scope.denied_paths))
        if self._is_protected(path, access):
            add("firm", f"{shown} reaches nightdesk's own files or an agent's hook settings")
        for denied in scope.denied_paths if access != "list" else ():
            around = access in ("move", "delete") and within(denied, path)
            if (
                path == denied
                or around
                or (within(path, denied) and (access in _CHANGES or denied != scope.project))
            ):
                add("firm", f"you denied a call on {shown} earlier in this turn")
        for kind in _kinds(access):
            if refusal := self._folders.refusal(kind, path):
                level, rule = refusal
                verb = "denies" if level == "deny" else "asks for"
                add(level, f"your rule {verb} it: {rule.text}")
        secret = is_secret(relative) or bool(
            re.fullmatch(r"/proc/.*/(?:environ|mem|cmdline)", path)
        )
        if secret and access in ("write", "move"):
            add("risky", f"it writes the credential file {shown}", guard="credential-write")
        elif allowing := self._allowing(access, path, secret=secret):
            self._findings.ruled = allowing.text
        elif access in _CHANGES:
            self._change(access, path, shown)
        elif secret and (access != "list" or not within(path, scope.project)):
            add("risky", f"{shown} holds secrets")
        elif not within(path, scope.project):
            self._outside("name" if access == "script" else access, path, shown)

    def _allowing(self, access: Access, path: str, *, secret: bool) -> Rule | None:
        """A rule reaches a secret, or git's own files, only if it says so."""
        kind: Kind = "Write" if access in _CHANGES else "Read"
        self._work.spend(self._scope.allow.cost(kind))
        of_git = kind == "Write" and ".git" in self._relative(path).lower().split("/")
        for rule in self._scope.allow.on_path(kind, path):
            written = rule.words[0]
            if not (
                (secret and not (aims_at_secret(written, hidden_too=False) or written == path))
                or (of_git and ".git" not in written.split("/"))
                or (rule.granted and access == "delete")
            ):
                return rule
        return None

    def _change(self, access: Access, path: str, shown: str) -> None:
        add, relative = self._findings.add, self._relative(path)
        rule = self._offer("Write", path)
        if access == "delete":
            add(
                "risky",
                f"it deletes {shown}",
                within_reach=within(path, self._scope.project)
                and ".git" not in relative.split("/"),
            )
        elif not within(path, self._scope.project):
            scratch = path.startswith(_TEMPORARY) and not within(path, self._scope.home)
            add("ask" if scratch else "risky", f"it writes {shown}, outside the project", rule)
        elif ".git" in relative.lower().split("/") or (access == "move" and not relative):
            add("risky", f"{shown} is part of git's own store and settings")
        elif known.listed("data_names", os.path.basename(path).lower()):
            add("risky", f"it overwrites the data in {shown}", rule)
        else:
            add("edit", f"it writes {shown}", rule, within_reach=True)

    def _offer(self, kind: Kind, path: str) -> str:
        self._work.spend(work.PATH)
        return path_rule_for(kind, path)

    def _is_closed(self, path: str, home: str) -> bool:
        """By its own mode or a folder's. That a whole home is closed says nothing."""
        while not self._scope.remote and path != home and path.strip("/"):
            self._work.spend(work.WORD + len(path) // 100)
            with contextlib.suppress(OSError):
                if not os.stat(path).st_mode & stat.S_IROTH:
                    return True
            path = os.path.dirname(path)
        return False

    def _outside(self, access: Access, path: str, shown: str) -> None:
        add, home = self._findings.add, self._scope.home
        if access == "code":
            add("ask", f"{shown} lies outside the project", opaque=True)
        if access in ("code", "list"):
            return
        if not within(path, home) and (found := _HOME.match(path)):
            home = found[1]
        if access != "name" and self._is_closed(path, home):
            add(
                "ask",
                f"{shown} lies outside the project, and only its owner may read it",
                self._offer("Read", path),
            )
        if within(path, home):
            inner = path[len(home) + 1 :]
            private = not inner or "/." in f"/{inner}" or inner.startswith(("Library", "snap", "*"))
            if (
                private
                and not known.listed("public_in_home", inner)
                and (inner or access != "name")
            ):
                add("risky", f"{shown} is private, and may hold secrets")
            elif within(inner, "Downloads") and access != "name":
                add("ask", f"{shown} is a download, as keys often are", self._offer("Read", path))
            elif access == "search" and within(self._scope.project, path):
                add("ask", f"it searches all of {shown}, beyond the project")
        elif access != "name" and not any(
            known.listed("public_paths", path + end) for end in ("", "/")
        ):
            rule = self._offer("Read", path)
            add("ask", f"{shown} lies outside the project, and is not known to be public", rule)
