"""Tells the files that the setup and the check wrote from those that are the agent's."""

import time

from sentinels.loop.checkout import git_data, names
from sentinels.loop.keeping import disk, notes, rules, submodules, untracked
from sentinels.loop.keeping.installed import Installed
from sentinels.loop.keeping.notes import Notes, Script

MOST_HASHED = 500  # files


def begin(root: str, script: Script) -> None:
    noted = notes.load(root)
    settle(root, noted)
    noted.script = script
    if script == "check" or noted.rebuilt:  # or else no agent has been there yet
        earlier = _uncommitted(root, noted)
        noted.before_script = [path for path in earlier if not author(root, noted, path)]
        noted.not_by_script = handmade(root, noted)
    notes.save(root, noted)


def end(root: str) -> None:
    settle(root, notes.load(root))


def settle(root: str, noted: Notes) -> None:
    """Note what the last script wrote, also if a stop or a crash has cut it short."""
    if not noted.script:
        return
    noted.settled = time.time_ns()
    agents = set(noted.before_script)
    written = [
        path
        for path in _uncommitted(root, noted)
        if path not in agents and not author(root, noted, path)
    ]
    for path in written:
        mark = disk.mark(root, path, by_content=len(written) <= MOST_HASHED)
        noted.byproducts[path] = (noted.script, mark)
    noted.script, noted.before_script = None, []
    notes.save(root, noted)


def author(root: str, noted: Notes, path: str) -> Script | None:
    """The script that left the file as it is."""
    script, mark = noted.byproducts.get(path, (None, ""))
    return script if script and disk.is_unchanged(root, path, mark) else None


def handmade(root: str, noted: Notes) -> list[str]:
    """The untracked files, ignored or not, that the agent or the owner has written.

    A build may write thousands that git ignores, so those are told by their time, and not noted.
    """
    earlier = set(noted.not_by_script)
    return [
        path
        for path in untracked.listed(root)
        if path in earlier or untracked.changed_at(root, path) > noted.settled
        if not author(root, noted, path)
    ]


def new_files(root: str) -> list[str]:
    """The untracked files that look as if they will be committed."""
    noted, installed = notes.load(root), Installed(root)
    return [
        path
        for path in names(git_data(root, "ls-files", "-z", "--others", "--exclude-standard"))
        if not (path.endswith("/") or rules.is_secret(path) or installed.around(path))
        if not author(root, noted, path)
    ]


def _uncommitted(root: str, noted: Notes) -> list[str]:
    listing = git_data(root, "ls-files", "-z", "--modified", "--others", "--exclude-standard")
    return [*names(listing), *submodules.files(root, noted)]
