"""Lists of patterns in the manner of .gitignore, which search tools use for their filters too."""

from collections.abc import Iterable
from typing import NamedTuple

from daemon.policy.disk import Disk
from daemon.policy.known import Patterns
from daemon.policy.work import PATTERN, Work


class _Glob(NamedTuple):
    parts: list[str]
    folders_only: bool
    negated: bool


class Globs:
    """The last pattern that matches decides, and `!` turns one round."""

    def __init__(self, lines: Iterable[str], disk: Disk, work: Work) -> None:
        self._disk = disk
        self._work = work
        self._patterns: list[_Glob] = []
        for line in lines:
            text = line.removeprefix("!").removeprefix("./")
            if parts := [part for part in text.split("/") if part]:
                if "/" not in text.rstrip("/"):  # a bare name matches at any depth
                    parts.insert(0, "**")
                self._patterns.append(
                    _Glob(parts, folders_only=text.endswith("/"), negated=line[0] == "!")
                )
        # Most paths are ruled out at once, by their last name alone.
        names = tuple({glob.parts[-1].replace("[^", "[!") for glob in self._patterns})
        intricate = [name for name in names if not Patterns.is_simple(name)]
        work.spend(
            5 * len(self._patterns) + sum(PATTERN + len(n) * (15 + len(n) // 20) for n in intricate)
        )
        self._names = Patterns(names)
        self._cost = 2 + len(names) // 50 + len(intricate) // 4

    def verdict(self, path: str, *, folder: bool) -> bool | None:
        """True if a pattern picks this relative path, False if a `!` one does, else None."""
        self._work.spend(self._cost)
        if not self._names.match(path.rpartition("/")[2]):
            return None
        names = path.split("/")
        for parts, folders_only, negated in reversed(self._patterns):
            if (folder or not folders_only) and self._matches(parts, names):
                return not negated
        return None

    def _matches(self, parts: list[str], names: list[str]) -> bool:
        self._work.spend(1)
        if not self._fits(names[-1], parts[-1]):
            return False
        self._work.spend(len(parts) * len(names))
        reached = {0}  # how many of the names the parts so far may have used up
        for part in parts[:-1]:
            if part == "**":
                reached = set(range(min(reached, default=len(names)), len(names)))
            else:
                reached = {
                    at + 1 for at in reached if at < len(names) and self._fits(names[at], part)
                }
        if parts[-1] == "**":  # it needs at least one name that is left over
            return bool(reached - {len(names)})
        return len(names) - 1 in reached

    def _fits(self, name: str, part: str) -> bool:
        return bool(self._disk.matcher(part)(name))
