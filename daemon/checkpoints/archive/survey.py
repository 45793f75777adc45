"""Walks a checkout, and finds the paths that may differ from what its archive knows.

It keeps nothing in memory between scans. Each folder's names and stamps are hashed into a
signature, and a folder whose signature the archive has is passed over. It goes level by level, so
that git is asked once for each level about the new names, and no ignored folder is ever entered.
"""

import hashlib
import os
import stat
import time
from collections import defaultdict
from dataclasses import dataclass, field

from daemon.checkpoints.archive import disk
from daemon.checkpoints.archive.database import Archive, Known
from daemon.checkpoints.archive.disk import Stamp, packed
from daemon.checkpoints.archive.entries import Entry, inside, is_folder, parent_of
from daemon.checkpoints.archive.repository import Repository
from daemon.checkpoints.archive.terms import Place

MOST_NAMES = 250_000
SECOND = 10**9
# A file can be written again within one tick of its file system's clock, and keep its stamp.
FINE_TICK = SECOND // 20
COARSE_TICK = 2 * SECOND
UNSURE = b"unsure"  # ends a stamp that was too fresh to be trusted


@dataclass(slots=True)
class Sighting:
    """A path that is there and may have changed. Its `entry` is None until it has been read."""

    stamp: Stamp
    trusted: bytes  # the stamp as it is stored
    entry: Entry | None
    before: Known | None


@dataclass
class Survey:
    seen: dict[str, Sighting] = field(default_factory=dict)
    gone: dict[str, Known] = field(default_factory=dict)
    folders: dict[str, tuple[bytes, bytes]] = field(default_factory=dict)  # signature and rules

    def look_again(self, folder: str) -> None:
        """Have the next scan go through this folder, whatever its signature."""
        self.folders[folder] = (b"", self.folders.get(folder, (b"", b""))[1])


@dataclass(slots=True)
class _Folder:
    path: str
    repository: Repository | None  # the innermost one around it
    inherited: bytes  # stands for the ignore rules of the folders above it


@dataclass(kw_only=True)
class _Changed:
    """A folder whose signature is new."""

    path: str
    repository: Repository
    inherited: bytes  # for the folders in it
    rules: bytes  # all that decides which of its names are left out
    signature: bytes
    stamps: dict[str, tuple[int, ...]]
    head: object  # the stamp of the repository that begins here, if one does
    known: dict[str, Known]
    suspects: list[str] = field(default_factory=list)  # the names that need a closer look
    unjudged: list[str] = field(default_factory=list)  # those of them that git must be asked about


class Surveyor:
    def __init__(self, place: Place, archive: Archive) -> None:
        self._place = place
        self._archive = archive
        self._began = time.time_ns()
        self._limits = (place.max_file_size, place.max_size, place.private)
        self._folders = archive.folders()
        self._subfolders: dict[str, list[str]] = defaultdict(list)
        for path in filter(None, self._folders):
            self._subfolders[parent_of(path)].append(path)
        self._names = 0
        self._survey = Survey()

    def survey(self) -> Survey:
        level = [_Folder("", None, b"")]
        while level:
            below: list[_Folder] = []
            changed = [found for folder in level if (found := self._visit(folder, below))]
            ignored = self._ask_git(changed)
            for found in changed:
                self._compare(found, ignored, below)
            # In a fixed order, so that each scan reaches the limit on names at the same place.
            level = sorted(below, key=lambda folder: folder.path)
        return self._survey

    def _visit(self, folder: _Folder, below: list[_Folder]) -> _Changed | None:
        """Where nothing has changed, its subfolders are added to `below` at once."""
        path = folder.path
        listed = self._list(path)
        if listed is None:
            return None
        names, stamps = listed
        repository, inherited, head = folder.repository, folder.inherited, None
        if repository is None or ".git" in names:
            repository = Repository(self._place.checkout, path, self._archive)
            inherited, head = repository.rules(), repository.head_stamp()
        if ".gitignore" in names:
            inherited = _hashed(inherited, self._trusted(stamps[names.index(".gitignore")]))
        tracked = sorted(repository.tracked_in(path))
        signature = _hashed(names, stamps, inherited, tracked, head, self._limits)
        if self._folders.get(path, (None,))[0] == signature:
            below += (_Folder(inner, repository, inherited) for inner in self._subfolders[path])
            return None
        found = _Changed(
            path=path,
            repository=repository,
            inherited=inherited,
            rules=_hashed(inherited, tracked, self._limits),
            signature=signature,
            stamps=dict(zip(names, stamps, strict=True)),
            head=head,
            known=self._archive.in_folder(path),
        )
        self._pick_suspects(found)
        return found

    def _list(self, path: str) -> tuple[list[str], list[tuple[int, ...]]] | None:
        """None for a folder that turns out to be gone, or has to be left out."""
        if self._names > MOST_NAMES:
            self._give_up(path, "too-many")
            return None
        try:
            names, stamps = disk.listing(f"{self._place.checkout}/{path}".rstrip("/"))
        except (FileNotFoundError, NotADirectoryError):
            if not path:
                self._survey.gone |= self._archive.in_folder("")
                self._survey.look_again("")
            else:
                self._give_up(path, None)
            return None
        except OSError:
            if not path:
                raise
            self._give_up(path, "unreadable")
            return None
        self._names += len(names)
        if path and len(names) > MOST_NAMES:
            self._give_up(path, "too-many")
            return None
        return names, stamps

    def _give_up(self, path: str, kind: str | None) -> None:
        """Correct what its parent's listing said of a folder. The next scan tries it again."""
        survey = self._survey
        before = self._archive.known(path)
        sighting = survey.seen.pop(path, None)
        if kind is None:
            if before:
                survey.gone[path] = before
        else:
            if sighting is None:
                assert before is not None
                sighting = Sighting(disk.unpacked_stamp(before.stamp), b"", None, before)
            sighting.entry = disk.left_out(kind, sighting.stamp)
            sighting.trusted = packed(tuple(sighting.stamp)) + UNSURE
            survey.seen[path] = sighting
        survey.look_again(parent_of(path))

    def _pick_suspects(self, found: _Changed) -> None:
        has_new_rules = self._folders.get(found.path, (None, None))[1] != found.rules
        if has_new_rules and found.known:
            found.repository.list_tracked_again()  # a tracked file may have come under a rule
        for name, stamp in found.stamps.items():
            before = found.known.get(name)
            if name == ".git":
                found.suspects.append(name)
            elif before is None or has_new_rules:
                found.suspects.append(name)
                found.unjudged.append(name)
            elif before.stamp != packed(stamp):
                found.suspects.append(name)
                # A rule that ends in a slash covers a folder, and not a file of that name.
                if stat.S_ISDIR(stamp[0]) != stat.S_ISDIR(disk.unpacked_stamp(before.stamp).mode):
                    found.unjudged.append(name)

    def _ask_git(self, changed: list[_Changed]) -> set[str]:
        """Of the names that are new, or under new rules, the paths that git ignores."""
        questions: dict[Repository, list[str]] = defaultdict(list)
        for found in changed:
            tracked = found.repository.tracked_in(found.path)
            for name in found.unjudged:
                if name not in tracked:
                    questions[found.repository].append(inside(found.path, name))
        return {path for asked, paths in questions.items() for path in asked.ignored(paths)}

    def _compare(self, found: _Changed, ignored: set[str], below: list[_Folder]) -> None:
        survey = self._survey
        survey.folders[found.path] = (found.signature, found.rules)
        for name in found.known.keys() - found.stamps.keys():
            survey.gone[inside(found.path, name)] = found.known[name]
        entries: dict[str, Entry | None] = {
            name: known.entry for name, known in found.known.items() if name in found.stamps
        }
        unjudged = set(found.unjudged)
        for name in found.suspects:
            path = inside(found.path, name)
            before = found.known.get(name)
            was_ignored = before is not None and before.entry.kind == "ignored"
            is_ignored = path in ignored if name in unjudged else was_ignored
            sighting = self._sight(found, name, is_ignored=is_ignored)
            entries[name] = sighting.entry
            if sighting.trusted.endswith(UNSURE):
                survey.look_again(found.path)
            if before is None or (sighting.entry, sighting.trusted) != (before.entry, before.stamp):
                survey.seen[path] = sighting
        below += (
            _Folder(inside(found.path, name), found.repository, found.inherited)
            for name, entry in entries.items()
            if is_folder(entry)
        )

    def _sight(self, found: _Changed, name: str, *, is_ignored: bool) -> Sighting:
        """All that can be said of a path without reading it."""
        stamp = Stamp(*found.stamps[name])
        before = found.known.get(name)
        trusted = self._trusted(found.stamps[name])
        entry: Entry | None = None
        if name == ".git":
            trusted = packed((0, 0, 0, 0, 0)) + _hashed(found.head).hex().encode()
            if before and before.stamp == trusted:
                entry = before.entry
            else:
                entry = Entry("git", 0, self._archive.keep(found.repository.head()))
        elif os.path.join(self._place.checkout, found.path, name) in self._place.private:
            entry = disk.left_out("private", stamp)
        elif is_ignored:
            entry = disk.left_out("ignored", stamp)
        elif stat.S_ISDIR(stamp.mode):
            entry = Entry("folder", stat.S_IMODE(stamp.mode))
        elif stamp.size > self._place.max_file_size:
            entry = disk.left_out("large", stamp)
        elif before and before.stamp == trusted and before.entry.kind in ("file", "link"):
            entry = None if trusted.endswith(UNSURE) else before.entry
        return Sighting(stamp, trusted, entry, before)

    def _trusted(self, stamp: tuple[int, ...]) -> bytes:
        """The stamp as it is stored. One that is too fresh is marked, and so matches no other."""
        mode, _, _, ctime, _ = stamp
        tick = FINE_TICK if ctime % SECOND else COARSE_TICK
        is_sure = stat.S_ISDIR(mode) or ctime < self._began - tick
        return packed(stamp) if is_sure else packed(stamp) + UNSURE


def _hashed(*parts: object) -> bytes:
    return hashlib.sha1(packed(parts), usedforsecurity=False).digest()
