"""Judges what lies in a folder that is searched, copied, moved or deleted as a whole."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

from daemon.base.calls import Search, within
from daemon.config.rules import Kind, Rule
from daemon.policy import known, work
from daemon.policy.concerns import Concerns
from daemon.policy.disk import Disk, Entry
from daemon.policy.scope import Scope
from daemon.policy.search_walk import SearchWalk, TooWide
from daemon.policy.search_words import required_words
from daemon.policy.secrets import aims_at_secret, is_secret

LARGEST_SECRET = 1024 * 1024  # a larger one is taken to match any search


@dataclass
class Folders:
    """Finds the secrets, and the files under a rule or a denial, that a call reaches unnamed.

    Such a call is asked about and never refused, since it may well not be after those files.
    """

    scope: Scope
    concerns: Concerns
    disk: Disk
    check_link: Callable[[str], None]  # judges a file that is reached through a link

    def refusal(self, kind: Kind, path: str) -> tuple[Literal["deny", "firm"], Rule] | None:
        """The owner's deny or ask rule that names this path, with the level that it calls for."""
        for rules in (self.scope.deny, self.scope.ask):
            hints = rules.hints(kind)
            self.concerns.work.spend(len(hints) // 8)
            if any(hint in path for hint in hints):
                self.concerns.work.spend(rules.cost(kind))
                for rule in rules.on_path(kind, path):
                    return ("deny" if rules is self.scope.deny else "firm"), rule
        return None

    def check_search(self, search: Search, root: str, cwd: str) -> None:
        """Asks where the search would show lines of a secret, or read a file under a rule."""
        if search.names_only or not search.recursive:
            return
        if self.scope.in_cell:
            self._check_search_in_cell(search, root, cwd)
        elif self.scope.remote:
            self._check_remote_search(search, root, cwd)
        elif os.path.isdir(root):
            self._walk(search, root, cwd, ("Read",), secrets=not self._is_public(root))

    def _is_public(self, folder: str) -> bool:
        """Such as /usr or node_modules: there is much of it, and none of it is the owner's."""
        if within(folder, self.scope.project):
            names = self.scope.relative(folder).split("/")
            return any(known.listed("dependency_folders", name) for name in names)
        return known.listed("public_paths", f"{folder}/") and "/tmp/" not in f"{folder}/"

    def check_change(self, root: str, *, moves: bool, name: str = "*") -> None:
        """The files of that name below the root are changed. What is moved can be read anew."""
        kinds: tuple[Kind, ...] = ("Write", "Read") if moves else ("Write",)
        if self.scope.in_cell:
            self._check_places_below(root, kinds)
        elif not self.scope.remote and os.path.isdir(root):
            self._walk(Search(globs=(name,)), root, root, kinds, secrets=False)

    def check_remote_pattern(self, pattern: str, kind: Kind) -> None:
        """A pattern on another machine cannot be expanded, so it is compared with the rules."""
        parts = pattern.split("/")
        for rules in (self.scope.deny, self.scope.ask):
            self.concerns.work.spend(rules.cost(kind) * len(parts))
            for start, rule in rules.starts(kind):
                names = start.split("/")
                reaches = "**" in parts or len(parts) >= len(names)
                if reaches and all(map(fnmatchcase, names, parts)) and start != self.scope.project:
                    self._hold(f"{pattern} may match", rule)

    def _hold(self, reason: str, rule: Rule) -> None:
        self.concerns.add_for_owner("firm", f"{reason} what your rule is about: {rule.text}")

    def _rule_below(self, kinds: tuple[Kind, ...], folder: str) -> Rule | None:
        for rules in (self.scope.deny, self.scope.ask):
            for kind in kinds:
                self.concerns.work.spend(rules.cost(kind))
                if rule := rules.below(kind, folder):
                    return rule
        return None

    def _check_search_in_cell(self, search: Search, root: str, cwd: str) -> None:
        """By the rules' text. Git ignores a .env, so a run's fresh checkout has none."""
        if os.path.splitext(root)[1] and root != self.scope.project:  # most likely a file
            self._check_places_below(root, ("Read",))
            return
        walk = SearchWalk(search, root, cwd, self.disk, self.concerns.work)
        for rules in (self.scope.deny, self.scope.ask):
            self.concerns.work.spend(rules.cost("Read"))
            for rule in rules.all_below("Read", root):
                name = os.path.basename(rule.words[0])
                is_left_out = re.fullmatch(r"\*\.\w+", name) and not walk.takes(
                    f"{root}/a{name[1:]}"
                )
                if not (is_left_out or name.startswith(".env")):
                    self._hold("it may read", rule)
                    return

    def _check_places_below(self, root: str, kinds: tuple[Kind, ...]) -> None:
        """By the rules' text, for those that name a place in the folder."""
        for rules in (self.scope.deny, self.scope.ask):
            for kind in kinds:
                self.concerns.work.spend(rules.cost(kind))
                if rule := next((r for at, r in rules.starts(kind) if within(at, root)), None):
                    self._hold("it may reach", rule)

    def _check_remote_search(self, search: Search, root: str, cwd: str) -> None:
        looks_like_a_file = os.path.splitext(root)[1] and root != self.scope.project
        if looks_like_a_file:
            return
        if rule := self._rule_below(("Read",), root):
            self._hold("on another machine, it may read", rule)
        # A project's own .env is the one secret that can be expected, and git ignores it.
        if root != self.scope.project or search.skips != "nothing":
            return
        if SearchWalk(search, root, cwd, self.disk, self.concerns.work).takes(f"{root}/.env"):
            self.concerns.add_known("risky", "on another machine, it may show lines of a .env")

    def _walk(
        self, search: Search, root: str, cwd: str, kinds: tuple[Kind, ...], *, secrets: bool
    ) -> None:
        """Look below the root for files under rules of these kinds, and for secrets if told to."""
        denied = [path for path in self.scope.denied_paths if within(path, root) and path != root]
        rule_below = self._rule_below(kinds, root)
        if not (secrets or rule_below or denied):
            return
        # A file needs a closer look only if its path holds one of these texts, or it is suspect.
        hints = [*self._rule_hints(kinds), *denied] if rule_below else denied
        # The dash stands for any file in the root.
        secret_folders = {root} if is_secret(f"{self.scope.relative(root)}/-") else set()
        dependencies = set()  # the folders in node_modules and the like, where no secret is sought

        def enter(entry: Entry) -> bool:
            parent = os.path.dirname(entry.path)
            if parent in secret_folders or known.listed("secret_folders", entry.name.lower()):
                secret_folders.add(entry.path)
            if parent in dependencies or known.listed("dependency_folders", entry.name):
                dependencies.add(entry.path)
            if secrets and entry.path not in dependencies:
                return True
            holds_denied = any(within(path, entry.path) for path in denied)
            return holds_denied or self._rule_below(kinds, entry.path) is not None

        def is_suspect(entry: Entry) -> bool:
            by_name = known.listed("secret_names", entry.name.lower())
            if not (secrets and (by_name or secret_folders)):
                return False
            parent = entry.path.rpartition("/")[0]
            return (by_name or parent in secret_folders) and parent not in dependencies

        def matters(entry: Entry) -> bool:
            if hints:
                self.concerns.work.spend(1 + len(hints) // 8)
            return is_suspect(entry) or any(hint in entry.path for hint in hints)

        walk = SearchWalk(search, root, cwd, self.disk, self.concerns.work)
        try:
            for entry in walk.files(enter, matters):
                if entry.is_symlink() or not within(entry.path, root):
                    self.check_link(entry.path)
                elif self._hold_if_barred(entry.path, kinds, denied):
                    return
                elif is_suspect(entry) and self._shows_secret(search, entry.path):
                    self.concerns.add_known(
                        "risky",
                        f"it would show {self.scope.relative(entry.path)}, which holds secrets",
                    )
                    secrets = False  # one is enough; only a rule can make the verdict stricter
                    if not (hints or search.follows_links):
                        return
        except TooWide:
            could_be_firm = hints or search.follows_links
            reason = f"{self.scope.relative(root) or 'the project'} holds too many files to check"
            self.concerns.add_known("firm" if could_be_firm else "risky", reason)

    def _rule_hints(self, kinds: tuple[Kind, ...]) -> list[str]:
        strict = (self.scope.deny, self.scope.ask)
        return [hint for kind in kinds for rules in strict for hint in rules.hints(kind)]

    def _hold_if_barred(self, path: str, kinds: tuple[Kind, ...], denied: list[str]) -> bool:
        """Holds the call if a rule or an earlier denial is about this file, and says if so."""
        for kind in kinds:
            if refusal := self.refusal(kind, path):
                self._hold(f"it reaches {self.scope.relative(path)},", refusal[1])
                return True
        if any(within(path, each) for each in denied):
            self.concerns.add_for_owner(
                "firm", f"you denied a call on {self.scope.relative(path)} earlier in this turn"
            )
            return True
        return False

    def _shows_secret(self, search: Search, path: str) -> bool:
        """Whether it is a secret that no rule allows, with a line that the search may match."""
        self.concerns.work.spend(2 * work.WORD)
        if not is_secret(self.scope.relative(path)):
            return False
        self.concerns.work.spend(self.scope.allow.cost("Read") + 2 * sum(map(len, search.sought)))
        allowing = self.scope.allow.on_path("Read", path)
        if any(aims_at_secret(rule.words[0], hidden_too=False) for rule in allowing):
            return False
        words = required_words(search.sought)
        if words is None or (content := self.disk.content(path, LARGEST_SECRET)) is None:
            return True
        self.concerns.work.spend(len(content) * (2 + len(words)) // 500)
        content = content.replace(b"\0", b"").lower()  # some tools read UTF-16 too
        return any(word in content for word in words)
