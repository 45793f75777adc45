"""Weighs what a call would destroy, once all of its commands have been judged.

A concern that is tied to changes comes out in one of four ways:

- it is only about scratch files, and takes the `edit` profile;
- it destroys nothing, and stays as it is;
- it destroys what a checkpoint may hold. It is risky, and carries the milder concern that takes
  its place if the checkpoint does hold the stakes;
- it destroys something else, or something that cannot be told. It is risky, and stays so.
"""

import os
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase

from daemon.base.calls import Search, within
from daemon.policy import known, work
from daemon.policy.access import AccessJudge
from daemon.policy.changes import Arrival, Change
from daemon.policy.concerns import ORDER, Concern, Concerns
from daemon.policy.disk import Disk, Entry, is_folder
from daemon.policy.folders import Folders
from daemon.policy.model import Stake
from daemon.policy.scope import Scope
from daemon.policy.search_walk import SearchWalk, TooWide


def weigh(scope: Scope, concerns: Concerns) -> None:
    if concerns.changes.arrivals or any(each.changes is not None for each in concerns.items):
        weighing = _Weighing(scope, concerns)
        concerns.items = [weighing.concern(concern) for concern in concerns.items]
        concerns.changes.more |= weighing.may_follow_a_new_link()


def _loss(change: Change) -> str:
    verb = "move" if change.manner == "removes" else "overwrite"
    if not change.path:
        return f"it may {verb} a file whose name is only known at run time"
    return f"it {verb}s {change.shown}"


def _overlaps(change: Change, path: str) -> bool:
    """Whether one of the two lies in the other, or may."""
    if not change.pattern:
        return within(change.path, path) or within(path, change.path)
    parts = change.path.split("/")
    if "**" in change.path:
        parts = parts[: next(at for at, part in enumerate(parts) if "**" in part)]
    return all(
        name == part or fnmatchcase(name, part.replace("[^", "[!"))
        for name, part in zip(path.split("/"), parts, strict=False)
    )


class _Weighing:
    def __init__(self, scope: Scope, concerns: Concerns) -> None:
        self._scope = scope
        self._changes = concerns.changes
        self._work = concerns.work
        self._disk = Disk(concerns.work)
        self._folders = Folders(scope, concerns, self._disk, lambda _: None)
        self._access = AccessJudge(scope, concerns, self._folders)
        self._positions = {id(each): at for at, each in enumerate(self._changes.items)}
        self._arrivals: dict[int, tuple[list[Arrival], list[Arrival]]] = {}
        self._brings_links: dict[str, bool] = {}
        self._guarded: dict[Change, bool] = {}

    def concern(self, concern: Concern) -> Concern:
        if concern.changes is None or concern.level == "read":
            return concern
        self._work.spend(work.WORD * (1 + len(concern.changes)))
        if self._scope.in_cell:
            return self._in_cell(concern, concern.changes)
        is_risky = concern.level == "risky"
        changes = [each for change in concern.changes for each in self._in_this_line(change)]
        exact = [each for each in changes if not each.pattern or each.unclear]
        at_stake = [each for each in exact if not self._is_scratch(each)]
        if exact and not at_stake:
            reason = f"it changes the scratch file {exact[0].shown}"
            return replace(concern, level="edit", reason=reason)
        if is_risky:
            # Deleting is asked about even where there is nothing to delete at present.
            lost = [each for each in at_stake if each.destroys]
            if concern.changes and not lost:
                return concern
            may_be_held = bool(lost) and self._may_delete(lost)
            held = replace(concern, level="edit")
            losses = [concern.reason] * len(lost)
        else:
            lost = [each for each in at_stake if each.loses]
            if not lost or (concern.level == "ask" and not self._in_project(lost[0])):
                return concern
            beyond = [each for each in lost if not self._may_be_held(each)]
            may_be_held = not beyond
            held = concern
            losses = list(map(_loss, lost))
            concern = replace(concern, level="risky", reason=_loss((beyond or lost)[0]))
        if not may_be_held:
            return replace(concern, is_beyond_holding=True)
        stakes = (Stake(path=each.path, spares_ignored=each.spares_ignored) for each in lost)
        return replace(concern, stakes=tuple(zip(stakes, losses, strict=True)), if_held=held)

    def _in_cell(self, concern: Concern, changes: tuple[Change, ...]) -> Concern:
        """No checkpoint is taken there. The run's branch holds what its earlier turns have done."""
        beyond = [each for each in changes if not self._is_runs_own(each)]
        if not beyond:
            return replace(concern, level="edit")
        return replace(concern, level="risky") if any(each.loses for each in beyond) else concern

    def _is_runs_own(self, change: Change) -> bool:
        if change.manner == "removes" and self._access.stands_out(change.path, "delete"):
            return False
        in_checkout = self._may_be_held(replace(change, unclear=not change.path))
        return in_checkout or self._scope.is_cells_temporary(change.path)

    def may_follow_a_new_link(self) -> bool:
        commands = {change.command for change in self._changes.items}
        return any(self._arrivals_beside(command)[1] for command in commands)

    def _in_this_line(self, change: Change) -> Iterator[Change]:
        """The change in the light of the line's other commands, and what they put in its way."""
        arrivals, links = self._arrivals_beside(change.command)
        self._work.spend(len(arrivals) * (work.WORD if change.pattern else 1))
        # The order does not count here: in a loop or a pipeline, a later command may run first.
        if links or (change.spares_ignored and self._may_unignore(change)):
            met = any(_overlaps(change, each.path) for each in links)
            yield replace(change, unclear=True, loses=change.loses or (met and change.destroys))
            return
        yield change
        for each in arrivals if change.destroys else ():
            is_earlier = each.position <= self._positions[id(change)]
            if each.moved and is_earlier and _overlaps(change, each.path):
                # What was moved there is lost too. Deleting it under its new name is asked about.
                yield replace(each.moved, unclear=each.moved.unclear or change.manner == "removes")

    def _arrivals_beside(self, command: int) -> tuple[list[Arrival], list[Arrival]]:
        """Those of all other commands, and the ones among them that may bring a link."""
        if command not in self._arrivals:
            self._work.spend(len(self._changes.arrivals))
            others = [each for each in self._changes.arrivals if each.command != command]
            self._arrivals[command] = others, list(filter(self._may_be_a_link, others))
        return self._arrivals[command]

    def _may_be_a_link(self, arrival: Arrival) -> bool:
        """Or a folder that holds one."""
        source = arrival.source
        if not source:
            return True
        if source not in self._brings_links:
            self._work.spend(work.FOLDER)
            self._brings_links[source] = not self._scope.remote and self._holds_a_link(source)
        return self._brings_links[source]

    def _holds_a_link(self, path: str) -> bool:
        if os.path.islink(path):
            return True
        try:
            return any(entry.is_symlink() for entry in self._all_in(path, skipped=None))
        except TooWide:
            return True

    def _may_unignore(self, change: Change) -> bool:
        """Whether another command may change which files git ignores, before `git clean` runs."""
        self._work.spend(work.WORD * len(self._changes.items))
        return change.only_tracked is False and any(
            each.command != change.command
            and not (each.is_idle or each.in_scratch or each.only_tracked is False)
            and (each.path.endswith("/.gitignore") or os.path.isdir(each.path))
            for each in self._changes.items
        )

    def _is_scratch(self, change: Change) -> bool:
        if change.unclear:
            return False
        # As in `rm -rf /tmp/x && mkdir /tmp/x`, when there is no such folder yet.
        is_made_anew = not change.loses and change.path in self._changes.scratch
        if not (change.in_scratch or is_made_anew):
            return False
        if change.manner != "removes":
            return True
        # Should `mktemp` fail, `rm -r $folder/*` would begin at the root.
        is_below_unnamed = any(
            change.path.startswith(f"{folder}/") for folder in self._changes.unnamed_scratch
        )
        return not (is_below_unnamed or self._access.stands_out(change.path, "delete"))

    def _in_project(self, change: Change) -> bool:
        return within(change.path, self._scope.project)

    def _may_be_held(self, change: Change) -> bool:
        if change.unclear or not self._in_project(change):
            return False
        relative = self._scope.relative(change.path)
        if not relative:
            return change.spares_ignored
        return ".git" not in relative.lower().split("/")

    def _may_delete(self, lost: list[Change]) -> bool:
        if ORDER.index(self._scope.bare_profile) < ORDER.index("edit"):
            return False
        return all(map(self._may_be_held, lost)) and not any(map(self._is_guarded, lost))

    def _is_guarded(self, change: Change) -> bool:
        """Whether it reaches a secret, an agent's settings, or a file under a rule or a denial."""
        if change not in self._guarded:
            self._work.spend(work.FOLDER)
            try:
                paths = self._files_reached(change)
                self._guarded[change] = any(self._access.stands_out(p, "delete") for p in paths)
            except TooWide:
                self._guarded[change] = True
        return self._guarded[change]

    def _files_reached(self, change: Change) -> Iterator[str]:
        path = change.path
        if path != self._scope.project:
            yield path
        names = self._scope.relative(path).split("/")
        is_dependency = any(known.listed("dependency_folders", name) for name in names)
        if is_dependency or os.path.islink(path) or not os.path.isdir(path):
            return
        if change.only_tracked is None:
            yield from (entry.path for entry in self._all_in(path, skipped="dependency_folders"))
        else:
            yield from self._files_of_git(path, tracked=change.only_tracked)

    def _files_of_git(self, folder: str, *, tracked: bool) -> Iterator[str]:
        """Those that stand out, of the tracked files or of the untracked ones."""

        def enter(entry: Entry) -> bool:
            return not known.listed("dependency_folders", entry.name)

        def matters(entry: Entry) -> bool:
            return self._access.stands_out(entry.path, "write")

        search = Search(skips="untracked" if tracked else "ignored")
        walk = SearchWalk(search, folder, folder, self._disk, self._work)
        for entry in walk.files(enter, matters):
            if tracked or not walk.is_known_to_be_tracked(entry.path):
                yield entry.path

    def _all_in(self, folder: str, *, skipped: str | None) -> Iterator[Entry]:
        """`skipped` names a list of folders that are not entered."""
        pending = [folder]
        while pending:
            for entry in self._disk.entries(pending.pop()):
                if self._work.running_low:
                    raise TooWide
                yield entry
                is_skipped = skipped and known.listed(skipped, entry.name)
                if is_folder(entry, follow=False) and not is_skipped:
                    pending.append(entry.path)
