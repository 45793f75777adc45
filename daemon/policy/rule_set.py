"""One list of rules, laid out for a project: which of them names a path, an address or a tool."""

import contextlib
import glob
import itertools
import posixpath
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from urllib.parse import unquote

from daemon.base.calls import within
from daemon.config import spelling
from daemon.config.rules import Kind, Rule
from daemon.policy import known

_HOME = re.compile(r"^(?:~|\$HOME|\$\{HOME\})(?=/|$)")
_PROJECT = re.compile(r"^\$\{?(?:PWD|\w*PROJECT_DIR)\}?(?=/|$)")
_WILDCARD = re.compile(r"\[.*?\]|[*?\[]")


@dataclass(frozen=True)
class _Place:
    """One of the absolute patterns that a rule's path stands for."""

    rule: Rule
    pattern: str  # for an absolute path. `*` also matches `/`
    outside_only: bool = False  # it counts only for paths outside the project


class RuleSet:
    """The allow, the ask or the deny rules, with the home and the project filled in.

    Where a spelling can be read in two ways, a `strict` set (ask or deny) takes both, and an allow
    set only the narrower one.
    """

    def __init__(
        self, rules: Iterable[Rule], home: str, projects: tuple[str, ...], *, strict: bool
    ) -> None:
        self._home = home
        self._projects = projects  # for a worktree, also the project that it was made from
        self._strict = strict
        self.rules = tuple(rules)
        self.commands = [self._at_home(rule) for rule in self.rules if rule.kind == "Shell"]
        self.hosts = [rule for rule in self.rules if rule.kind == "Fetch"]
        self._places = {
            kind: [p for rule in self.rules if rule.kind == kind for p in self._lay_out(rule)]
            for kind in ("Read", "Write")
        }
        # Looking for these first keeps long walks through folders cheap.
        self._hints = {
            kind: tuple({self._hint(place.pattern) for place in places})
            for kind, places in self._places.items()
        }

    def hints(self, kind: Kind) -> tuple[str, ...]:
        """Texts of which a path must hold one for `on_path` to find anything."""
        return self._hints[kind]

    def cost(self, kind: Kind) -> int:
        """The units of work that one pass over the patterns takes."""
        return 2 * len(self._places[kind])

    def on_path(self, kind: Kind, path: str) -> Iterator[Rule]:
        for place in self._places[kind]:
            matches = fnmatchcase(path, place.pattern) or fnmatchcase(f"{path}/", place.pattern)
            if matches and self._applies(place, path):
                yield place.rule

    def below(self, kind: Kind, folder: str) -> Rule | None:
        """A rule that could name something in this folder, going by its text alone."""
        return next(self.all_below(kind, folder), None)

    def all_below(self, kind: Kind, folder: str) -> Iterator[Rule]:
        start = folder.rstrip("/") + "/"
        for place in self._places[kind]:
            fixed, *wild = _WILDCARD.split(place.pattern, maxsplit=1)
            overlaps = fixed.startswith(start) or (wild and start.startswith(fixed))
            if overlaps and self._applies(place, folder):
                yield place.rule

    def starts(self, kind: Kind) -> Iterator[tuple[str, Rule]]:
        """For each pattern, the path that it begins with."""
        for place in self._places[kind]:
            fixed, *wild = _WILDCARD.split(place.pattern, maxsplit=1)
            if start := posixpath.dirname(fixed) if wild else fixed:
                yield start, place.rule

    def on_address(self, host: str, port: int | None, route: str) -> Rule | None:
        route = posixpath.normpath("/" + unquote(route).replace("\\", "/").lstrip("/"))
        for rule in self.hosts:
            wanted_port, _, folder = rule.detail.partition("/")
            folder = folder.removesuffix("/*").rstrip("/")
            if (
                fnmatchcase(host, rule.words[0])
                and fnmatchcase(f":{port}", wanted_port or "*")
                and (not folder or fnmatchcase(f"{route}/", f"/{folder}/*"))
            ):
                return rule
        return None

    def on_tool(self, names: tuple[str, ...], detail: str) -> Iterator[Rule]:
        for rule in self.rules:
            named = rule.kind == "Tool" and any(
                fnmatchcase(n, w) for n in names for w in rule.words
            )
            if named and (not rule.detail or self._fits(detail, rule.detail)):
                yield rule

    def _fits(self, detail: str, wanted: str) -> bool:
        """Whether a tool's command or query is what a rule names.

        It is in a language that is not read here, and may hold several commands. So a strict rule
        matches anywhere in it, and an allow rule's wildcard matches nothing with a separator.
        """
        if self._strict:
            return fnmatchcase(f" {' '.join(detail.lower().split())} ", f"*{wanted.lower()}*")
        several = re.search(r"[;&|`$(){}<>\n\r]", detail)
        return detail == wanted or (
            not several and (fnmatchcase(detail, wanted) or f"{detail} *" == wanted)
        )

    def _applies(self, place: _Place, path: str) -> bool:
        """`*/private/*` is not about every file of a project that lies in such a folder."""
        return not (place.outside_only and any(within(path, each) for each in self._projects))

    def _at_home(self, rule: Rule) -> Rule:
        return replace(rule, words=tuple(_HOME.sub(lambda _: self._home, w) for w in rule.words))

    def _hint(self, pattern: str) -> str:
        """The longest fixed piece of the pattern, leaving out the project's own path."""
        for project in self._projects:
            pattern = pattern.removeprefix(glob.escape(project))
        return max((piece.strip("/") for piece in _WILDCARD.split(pattern)), key=len)

    def _lay_out(self, rule: Rule) -> Iterator[_Place]:
        """Every pattern that the rule's path may mean."""
        written = rule.words[0]
        # A name may really hold brackets or braces, as `app/[id]` does.
        spellings = {written, written.replace("[", "[[]"), written.replace("\\ ", " ")}
        spellings.update(unicodedata.normalize(form, written) for form in ("NFC", "NFD"))
        with contextlib.suppress(ValueError):
            spellings.update(spelling.alternatives(written))
        for each in sorted(spellings):
            for anchored in self._anchored(_PROJECT.sub(".", each)):
                for pattern in _depths(anchored):
                    outside_only = not pattern.startswith("/")
                    yield _Place(rule, pattern, outside_only)
                    # A folder stands for all that is in it, but a card showed only one path.
                    if not (rule.granted or pattern.endswith("*")):
                        yield _Place(rule, pattern.rstrip("/") + "/*", outside_only)

    def _anchored(self, written: str) -> Iterator[str]:
        """The written path, put below the home, the root or the project."""
        if home := _HOME.match(written):
            yield posixpath.normpath(glob.escape(self._home) + written[home.end() :])
            return
        name = written.strip("/")
        if written.startswith("/"):
            yield posixpath.normpath(f"/{name}")
            # In an agent's settings, one slash stands for the project and two for the root.
            well_known = known.listed("root_folders", name.partition("/")[0])
            if written.startswith("//") or (well_known and not self._strict):
                return
        # As in .gitignore, a name with no slash counts at any depth.
        any_depth = self._strict and "/" not in written.rstrip("/") and name not in (".", "..")
        for project in map(glob.escape, self._projects):
            yield posixpath.normpath(f"{project}/{name}")
            if any_depth:
                yield f"{project}/*/{name}"
            elif self._strict and written.startswith("*/"):
                yield f"{project}/{name[2:]}"
        if self._strict and written.startswith("*"):
            yield name
        elif self._strict and not self._projects:
            yield posixpath.normpath(f"*/{name}")


def _depths(pattern: str) -> Iterator[str]:
    """`/**/` stands for no folder at all, or for some."""
    first, *rest = pattern.split("/**/", 4)
    for joints in itertools.product(("/", "/*/"), repeat=len(rest)):
        yield first + "".join(joint + part for joint, part in zip(joints, rest, strict=True))
