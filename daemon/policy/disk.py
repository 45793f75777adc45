"""The policy's looks into folders and files, each charged to the judgement's budget."""

import glob
import os
import re
from collections.abc import Callable, Iterator, Sequence
from fnmatch import translate

from daemon.policy import work
from daemon.policy.work import Work

Entry = os.DirEntry[str]


def is_folder(entry: Entry, *, follow: bool) -> bool:
    try:
        return entry.is_dir(follow_symlinks=follow)
    except OSError:  # a link that leads in a circle, or to where one may not look
        return False


class Disk:
    """Lists folders and reads files for one judgement. Each folder is listed only once."""

    def __init__(self, budget: Work) -> None:
        self._work = budget
        self._listings: dict[str, list[Entry]] = {}
        self._matchers: dict[str, Callable[[str], object]] = {}

    def entries(self, folder: str) -> list[Entry]:
        if folder in self._listings:
            self._work.spend(2 + len(self._listings[folder]) // 2)
            return self._listings[folder]
        self._work.spend(work.FOLDER + len(folder) // 8)
        found = []
        try:
            with os.scandir(folder) as listing:
                for entry in listing:
                    self._work.spend(work.ENTRY)
                    found.append(entry)
        except OSError:  # the command will see no more of it than this
            pass
        self._listings[folder] = found
        return found

    def matcher(self, pattern: str) -> Callable[[str], object]:
        """A test of one name against a glob. The common shapes need no regular expression."""
        if pattern not in self._matchers:
            if not glob.has_magic(pattern):
                return pattern.__eq__
            if pattern[0] == "*" and not glob.has_magic(pattern[1:]):
                return lambda name: name.endswith(pattern[1:])
            self._work.spend(work.PATTERN + 15 * len(pattern) + len(pattern) ** 2 // 20)
            self._matchers[pattern] = re.compile(translate(pattern.replace("[^", "[!"))).match
        return self._matchers[pattern]

    def named(self, folder: str, pattern: str) -> list[Entry]:
        """As in a shell, only a pattern that begins with a dot matches hidden names."""
        matches, hidden_too = self.matcher(pattern), pattern.startswith(".")
        entries = self.entries(folder)
        self._work.spend(len(entries) * (len(pattern) // 16))
        return [e for e in entries if matches(e.name) and (hidden_too or e.name[0] != ".")]

    def matches(self, folder: str, parts: Sequence[str]) -> Iterator[tuple[Entry, bool]]:
        """What bash or zsh would expand the pattern to, and whether a link leads there."""
        # Each place is a folder, the index of the part to match in it, and whether the way there
        # may have left the first folder.
        pending = [(folder, 0, False)]
        seen = set()
        while pending:
            place = pending.pop()
            if place in seen:
                continue
            seen.add(place)
            folder, index, linked = place
            part = parts[index]
            last = index == len(parts) - 1
            if not last and part in ("", ".", ".."):
                pending.append((os.path.join(folder, part), index + 1, True))
                continue
            # To zsh, `**/` is any number of folders, and `***/` follows links too.
            deep = not last and part in ("**", "***")
            if deep:
                pending.append((folder, index + 1, linked))
            for entry in self.named(folder, part):
                if last:
                    yield entry, linked or entry.is_symlink()
                elif is_folder(entry, follow=True):
                    link = entry.is_symlink()
                    further = index if deep and (part == "***" or not link) else index + 1
                    pending.append((entry.path, further, linked or link))

    def content(self, path: str, most: int) -> bytes | None:
        """None for what is larger, is no plain file or cannot be read. A pipe is never opened."""
        self._work.spend(work.FOLDER)
        try:
            if not os.path.isfile(path) or (size := os.path.getsize(path)) > most:
                return None
            self._work.spend(size // 200)
            with open(path, "rb") as file:
                return file.read(most)
        except (OSError, ValueError):
            return None
