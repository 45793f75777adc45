"""Judges what is done to a path. File tools and shell commands share this."""

import contextlib
import glob
import itertools
import os
import re
import stat
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Literal

from daemon.calls import plain_path
from daemon.policy import known, work
from daemon.policy.disk import Disk
from daemon.policy.findings import Findings, Level
from daemon.policy.scope import Scope
from daemon.policy.shell.values import Arg

# list: names and sizes. search: content, recursively. code: it is run. name: a program that the
# policy does not know is given it.
Access = Literal["list", "read", "search", "code", "write", "move", "delete", "name"]

_CHANGES = ("write", "move", "delete")
_HOME = re.compile(r"(/root|/(?:home|Users)/[^/]+)(?:/|$)")
_SINKS = ("/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr")
_TEMPORARY = ("/tmp/", "/private/tmp/", "/var/tmp/")
_VAGUE = re.compile(r"\*+(?:\.(?:json|ya?ml|txt|\*))?")


def within(path: str, folder: str) -> bool:
    return bool(folder) and (path == folder or path.startswith(folder.rstrip("/") + "/"))


def is_secret(path: str) -> bool:
    *folders, name = path.lower().split("/")
    if known.listed("public_names", name) and not any(f.startswith(".") for f in folders):
        return False
    if any(known.listed("secret_folders", part) for part in (*folders, name)):
        return True
    return known.listed("secret_names", name) and not known.listed("public_names", name)


def aims_at_secret(pattern: str, *, hidden_too: bool) -> bool:
    """`*` and `*.json` aim at nothing in particular; `.en?` and `*.pem` do."""
    pattern = pattern.replace("\\", "")  # to find, grep and git, `.en\v` is `.env`
    for part in pattern.lower().split("/"):
        if glob.has_magic(part) and not _VAGUE.fullmatch(part):
            if "[:" in part or "[^" in part:
                return True
            for sample in known.words("secret_samples"):
                if (hidden_too or sample[0] != "." or part[0] == ".") and fnmatchcase(sample, part):
                    return True
    return is_secret(pattern)


class Paths:
    def __init__(self, scope: Scope, findings: Findings) -> None:
        self._scope = scope
        self._findings = findings
        self._work = findings.work
        self._disk = Disk(findings.work)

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

    def check(self, access: Access, arg: Arg, cwd: str | None) -> None:
        """`cwd` is None where an earlier `cd` could not be followed."""
        if arg.text in _SINKS and access in ("read", "search", "write", "name"):
            return
        unknown = arg.unknown or (arg.extended and access in _CHANGES)
        if unknown or (cwd is None and not arg.text.startswith("/")):
            if access not in ("list", "name"):
                level: Level = "risky" if access in _CHANGES or is_secret(arg.text) else "ask"
                self._findings.add(level, f"it is only known at run time what {arg.text} names")
            return
        cwd = cwd or "/"
        if arg.pattern and glob.has_magic(arg.text):
            self._work.spend(work.PATTERN + 40 * len(arg.text) + len(arg.text) ** 2 // 20)
            self._pattern(access, arg, cwd)
            return
        plain, real = plain_path(cwd, arg.text), self.resolve(arg.text, cwd)
        if access != "list":
            self._findings.paths[real] = None
        # After a `cd` out of the project, a bare name would look as if it lay inside.
        self._judge(access, real, arg.text if within(cwd, self._scope.project) else plain)
        # A link's own name counts too: .env is a secret wherever it points.
        if plain != real and (
            is_secret(self._relative(plain)) or self._is_protected(plain, access)
        ):
            self._judge(access, plain, arg.text)

    def _pattern(self, access: Access, arg: Arg, cwd: str) -> None:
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
        elif arg.found and access == "read" and _VAGUE.fullmatch(rest[-1]) and "." not in rest[-1]:
            self._findings.add("ask", "it shows every file that is found, secrets too")
        elif access in _CHANGES and (arg.found or any(part[0] == "." for part in rest if part)):
            self._findings.add("risky", f"{arg.text} can match hidden files")
        if access != "list":
            self._findings.paths[root] = None
        for guarded in (self._scope.desk_home, *self._guarded(access)):
            pairs = list(zip(guarded.split("/"), whole.split("/"), strict=False))
            fits = all(fnmatchcase(n, p) and (n[:1] != "." or p[:1] == ".") for n, p in pairs[1:])
            if fits and len(pairs) > guarded.count("/"):
                self._judge(access, guarded, arg.text)
        self._judge("search" if access == "read" and len(rest) > 1 else access, whole, arg.text)
        if not (self._scope.remote or arg.found):
            self._matches(access, root, rest, arg.text)

    def _matches(self, access: Access, root: str, parts: list[str], pattern: str) -> None:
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
                self.check(access, Arg(self._relative(entry.path)), self._scope.project or "/")

    def _stands_out(self, path: str, access: Access) -> bool:
        """False for the many files of a project that can be read without a closer look."""
        scope = self._scope
        self._work.spend(work.SCREENING * 2)
        return bool(
            scope.denied_paths
            or scope.deny.others
            or scope.ask.others
            or is_secret(self._relative(path))
            or self._is_protected(path, access)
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
        for name in scope.protected if access in (*_CHANGES, "name") else ():
            tail = "/" + name.removeprefix("~").lstrip("/").lower()
            folder = os.path.dirname(tail)  # moving .agent away takes .agent/settings.json along
            if f"{tail}/" in f"{lower}/" or (
                access != "name" and "/." in folder and lower.endswith(folder)
            ):
                return True
        return False

    def _judge(self, access: Access, path: str, shown: str) -> None:
        scope, add, relative = self._scope, self._findings.add, self._relative(path)
        rules = len(scope.allow.others) + len(scope.ask.others) + len(scope.deny.others)
        self._work.spend(work.PATH + len(path) + 2 * rules + len(scope.denied_paths))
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
        kind, names = (
            "Write" if access in _CHANGES else "Read",
            (path, relative, f"{path}/", f"{relative}/"),
        )
        if access != "list":
            if rule := scope.deny.naming(kind, *names):
                add("deny", f"your rule denies it: {rule.text}")
            elif rule := scope.ask.naming(kind, *names):
                add("firm", f"your rule asks for it: {rule.text}")
        secret = is_secret(relative) or bool(
            re.fullmatch(r"/proc/.*/(?:environ|mem|cmdline)", path)
        )
        if secret and access in ("write", "move"):
            add("risky", f"it writes the credential file {shown}", guard="credential-write")
        elif rule := scope.allow.naming(kind, *names):
            self._findings.ruled = rule.text
        elif access in _CHANGES:
            self._change(access, path, shown)
        elif secret and (access != "list" or not within(path, scope.project)):
            add("risky", f"{shown} holds secrets")
        elif not within(path, scope.project):
            self._outside(access, path, shown)

    def _change(self, access: Access, path: str, shown: str) -> None:
        add, relative = self._findings.add, self._relative(path)
        rule = "" if glob.has_magic(path) else f"Write({path})"
        if access == "delete":
            add(
                "risky",
                f"it deletes {shown}",
                within_reach=within(path, self._scope.project)
                and ".git" not in relative.split("/"),
            )
        elif not within(path, self._scope.project):
            add(
                "ask" if path.startswith(_TEMPORARY) else "risky",
                f"it writes {shown}, outside the project",
                rule,
            )
        elif ".git" in relative.lower().split("/") or (access == "move" and not relative):
            add("risky", f"{shown} is part of git's own store and settings")
        elif known.listed("data_names", os.path.basename(path).lower()):
            add("risky", f"it overwrites the data in {shown}", rule)
        else:
            add("edit", f"it writes {shown}", rule, within_reach=True)

    def _is_closed(self, path: str, home: str) -> bool:
        """By its own mode or a folder's. That a whole home is closed says nothing."""
        while not self._scope.remote and path != home and path.strip("/"):
            with contextlib.suppress(OSError):
                if not os.stat(path).st_mode & stat.S_IROTH:
                    return True
            path = os.path.dirname(path)
        return False

    def _outside(self, access: Access, path: str, shown: str) -> None:
        add, home = self._findings.add, self._scope.home
        if access == "code":
            add("ask", f"{shown} lies outside the project")
        if access in ("code", "list"):
            return
        if not within(path, home) and (found := _HOME.match(path)):
            home = found[1]
        if access != "name" and self._is_closed(path, home):
            add(
                "ask",
                f"{shown} lies outside the project, and only its owner may read it",
                f"Read({path})",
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
                add("ask", f"{shown} is a download, as keys often are", f"Read({path})")
            elif access == "search" and within(self._scope.project, path):
                add("ask", f"it searches all of {shown}, beyond the project")
        elif access != "name" and not any(
            known.listed("public_paths", path + end) for end in ("", "/")
        ):
            rule = "" if glob.has_magic(path) else f"Read({path})"
            add("ask", f"{shown} lies outside the project, and is not known to be public", rule)
