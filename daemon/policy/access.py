"""Judges one kind of access to one absolute path."""

import contextlib
import os
import re
import stat
from functools import cache
from typing import Literal

from daemon.base import attachments
from daemon.base.calls import within
from daemon.config.rules import Kind, Rule
from daemon.policy import known, work
from daemon.policy.concerns import Concerns
from daemon.policy.folders import Folders
from daemon.policy.offers import path_rule_for
from daemon.policy.scope import Scope
from daemon.policy.scratch import Scratch
from daemon.policy.secrets import aims_at_secret, is_secret

Access = Literal[
    "list",  # its name and size are seen
    "read",
    "search",  # it is read, and if it is a folder, so is all that lies in it
    "code",  # it is run
    "write",
    "move",
    "delete",
    "name",  # it is given to a program that the policy does not know
    "script",  # an interpreter is told to run it
]

CHANGES = ("write", "move", "delete")

_HOME = re.compile(r"(/root|/(?:home|Users)/[^/]+)(?:/|$)")
_TEMPORARY = ("/tmp/", "/private/tmp/", "/var/tmp/")
_PROCESS_SECRETS = re.compile(r"/proc/.*/(?:environ|mem|cmdline)")


@cache
def _protected_tails(names: tuple[str, ...]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """How the paths of the agents' settings end, and how those of their hidden folders do.

    Only the ends are compared, since any folder can be a project or a home.
    """
    tails = {"/" + name.removeprefix("~").lstrip("/").lower() for name in names}
    folders = {folder for folder in map(os.path.dirname, tails) if "/." in folder}
    return tuple(f"{tail}/" for tail in tails), tuple(folders)


def rule_kinds(access: Access) -> tuple[Kind, ...]:
    """The rules that apply. What is moved can be read under its new name."""
    if access == "list":
        return ()
    if access == "move":
        return ("Write", "Read")
    return ("Write",) if access in CHANGES else ("Read",)


class AccessJudge:
    """Knows what is protected, secret, under a rule or outside the project.

    In its methods `path` is absolute, and `shown` is how a reason names it to the owner.
    """

    def __init__(self, scope: Scope, concerns: Concerns, folders: Folders) -> None:
        self._scope = scope
        self._concerns = concerns
        self._work = concerns.work
        self._folders = folders
        self._scratch = Scratch(scope, concerns)

    def stands_out(self, path: str, access: Access) -> bool:
        """False for the many files of a project that need no closer look."""
        scope = self._scope
        self._work.spend(3 * work.SCREENING + len(scope.denied_paths))
        return (
            is_secret(self._scope.relative(path))
            or self.is_protected(path, access)
            or any(within(path, denied) for denied in scope.denied_paths)
            or any(self._folders.refusal(kind, path) for kind in rule_kinds(access))
        )

    def is_protected(self, path: str, access: Access) -> bool:
        """Whether it reaches nightdesk's home, or may change an agent's hook settings."""
        scope = self._scope
        lower = path.lower()
        if within(path, scope.desk_home) or "/.nightdesk/" in f"{lower}/":
            return True
        if attachments.holder_of(path) is not None and not self._reads_attachment(path, access):
            return True
        # Removing or searching a folder reaches all that lies in it.
        if access in ("search", "move", "delete") and within(scope.desk_home, path):
            return True
        if access not in (*CHANGES, "name"):
            return False
        tails, folders = _protected_tails(scope.protected)
        if any(tail in f"{lower}/" for tail in tails):
            return True
        # Moving .agent away takes .agent/settings.json along.
        return access != "name" and lower.endswith(folders)

    def _reads_attachment(self, path: str, access: Access) -> bool:
        """Whether it only reads what the owner has sent to this very asker."""
        whose = self._scope.holder
        is_read = access in ("list", "read", "search", "name")
        return bool(whose) and is_read and attachments.holder_of(path) == whose

    def judge(self, access: Access, path: str, shown: str) -> None:
        scope = self._scope
        add = self._concerns.add_known
        self._work.spend(work.PATH + len(path) + len(scope.denied_paths))
        if self.is_protected(path, access):
            add("firm", f"{shown} reaches nightdesk's own files or an agent's hook settings")
        for denied in scope.denied_paths:
            if self._touches_denied(access, path, denied):
                self._concerns.add_for_owner(
                    "firm", f"you denied a call on {shown} earlier in this turn"
                )
        for kind in rule_kinds(access):
            if refusal := self._folders.refusal(kind, path):
                level, rule = refusal
                verb = "denies" if level == "deny" else "asks for"
                self._concerns.add_for_owner(level, f"your rule {verb} it: {rule.text}")
        if self._reads_attachment(path, access):
            return
        secret = is_secret(scope.relative(path)) or bool(_PROCESS_SECRETS.fullmatch(path))
        if secret and access in ("write", "move"):
            add("risky", f"it writes the credential file {shown}", guard="credential-write")
        elif allowing := self._allowing_rule(access, path, secret=secret):
            self._concerns.allowed_by = allowing.text
        elif access in CHANGES:
            self._judge_change(access, path, shown)
        elif secret and (access != "list" or not within(path, scope.project)):
            add("risky", f"{shown} holds secrets")
        elif not within(path, scope.project):
            self._judge_outside("name" if access == "script" else access, path, shown)

    def _touches_denied(self, access: Access, path: str, denied: str) -> bool:
        if access == "list":
            return False
        if path == denied or (access in ("move", "delete") and within(denied, path)):
            return True
        # A denied call that named the project itself must not have every later read held.
        return within(path, denied) and (access in CHANGES or denied != self._scope.project)

    def _allowing_rule(self, access: Access, path: str, *, secret: bool) -> Rule | None:
        """A rule reaches a secret, or git's own files, only if it says so."""
        kind: Kind = "Write" if access in CHANGES else "Read"
        self._work.spend(self._scope.allow.cost(kind))
        changes_git = kind == "Write" and ".git" in self._scope.relative(path).lower().split("/")
        for rule in self._scope.allow.on_path(kind, path):
            written = rule.words[0]
            if secret and not (aims_at_secret(written, hidden_too=False) or written == path):
                continue
            if changes_git and ".git" not in written.split("/"):
                continue
            if rule.granted and access == "delete":  # its card showed a write
                continue
            return rule
        return None

    def _judge_change(self, access: Access, path: str, shown: str) -> None:
        add = self._concerns.add_for_changes
        relative = self._scope.relative(path)
        in_project = within(path, self._scope.project)
        rule = self._offer("Write", path)
        if access == "delete":
            is_ordinary = in_project and ".git" not in relative.split("/")
            add("risky", f"it deletes {shown}", wildcard_answers=is_ordinary)
        elif not in_project:
            temporary = path.startswith(_TEMPORARY) and not within(path, self._scope.home)
            add("ask" if temporary else "risky", f"it writes {shown}, outside the project", rule)
        elif ".git" in relative.lower().split("/") or (access == "move" and not relative):
            self._concerns.add_known("risky", f"{shown} is part of git's own store and settings")
        elif known.listed("data_names", os.path.basename(path).lower()):
            add("risky", f"it overwrites the data in {shown}", rule)
        else:
            add("edit", f"it writes {shown}", rule, wildcard_answers=True)

    def _offer(self, kind: Kind, path: str) -> str:
        self._work.spend(work.PATH)
        return path_rule_for(kind, path)

    def _is_closed(self, path: str, home: str) -> bool:
        """Whether its own mode, or that of a folder above it, keeps other users from reading it.

        The home's own mode is left out: many systems close every home.
        """
        while not self._scope.remote and path != home and path.strip("/"):
            self._work.spend(work.WORD + len(path) // 100)
            with contextlib.suppress(OSError):
                if not os.stat(path).st_mode & stat.S_IROTH:
                    return True
            path = os.path.dirname(path)
        return False

    def _judge_outside(self, access: Access, path: str, shown: str) -> None:
        """For an access that changes nothing, to a path outside the project."""
        add = self._concerns.add_known
        home = self._scope.home
        if access == "code":
            self._concerns.add("ask", f"it works on {shown}, outside the project", opaque=True)
        if access in ("code", "list") or self._scratch.owns(path):
            return
        if not within(path, home) and (found := _HOME.match(path)):
            home = found[1]  # another user's
        if access != "name" and self._is_closed(path, home):
            add(
                "ask",
                f"{shown} lies outside the project, and only its owner may read it",
                self._offer("Read", path),
            )
        if within(path, home):
            self._judge_in_home(access, path, shown, inner=path[len(home) + 1 :])
        elif access != "name" and not _is_public(path):
            rule = self._offer("Read", path)
            add("ask", f"{shown} lies outside the project, and is not known to be public", rule)

    def _judge_in_home(self, access: Access, path: str, shown: str, *, inner: str) -> None:
        """`inner` is the path below the home, and empty for the home itself."""
        add = self._concerns.add_known
        private = not inner or "/." in f"/{inner}" or inner.startswith(("Library", "snap", "*"))
        only_names_the_home = access == "name" and not inner
        if private and not known.listed("public_in_home", inner) and not only_names_the_home:
            add("risky", f"{shown} is private, and may hold secrets")
        elif within(inner, "Downloads") and access != "name":
            add("ask", f"{shown} is a download, as keys often are", self._offer("Read", path))
        elif access == "search" and within(self._scope.project, path):
            add("ask", f"it searches all of {shown}, beyond the project")


def _is_public(path: str) -> bool:
    return known.listed("public_paths", path) or known.listed("public_paths", f"{path}/")
