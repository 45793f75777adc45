"""Remembers which files and stash entries are a conversation's work alone, for the policy.

A call's outset is noted before it runs, and compared with the disk when its result comes. So a call
that was refused, or whose end was never reported, has made nothing.
"""

import json
import os
from dataclasses import asdict, dataclass, field

from daemon.base.calls import Call, within
from daemon.conversations.model import Conversation
from daemon.gate.open_calls import OpenCall
from daemon.policy.model import Verdict
from daemon.policy.overwriting import stamp_of
from daemon.policy.stash_list import StashList, stash_around
from daemon.store.database import Store

MOST_REMEMBERED = 200


@dataclass(kw_only=True)
class _Outset:
    files: dict[str, str]  # the stamps of those that it may change; empty for a new one
    pushes: list[str]  # the folder of each command that may make a stash entry
    # What the stashes held and which branches were out, just before it was let go.
    entries: list[str] = field(default_factory=list)
    branches: dict[str, str] = field(default_factory=dict)  # by checkout

    def look_at_stashes(self) -> None:
        stashes = _stashes(self.pushes)
        self.entries = [commit for stash in stashes for commit, _ in stash.entries or ()]
        self.branches = {stash.checkout: stash.branch for stash in stashes}

    def new_entries(self) -> list[str]:
        """None if there are more than the call can have made, since some are then another's."""
        found = {
            commit
            for stash in _stashes(self.pushes)
            if stash.checkout in self.branches
            for commit, message in stash.entries or ()
            if commit not in self.entries
            and _was_made_on(message, (self.branches[stash.checkout], stash.branch))
        }
        return sorted(found) if len(found) <= len(self.pushes) else []


class Handiwork:
    def __init__(self, store: Store) -> None:
        self._store = store

    def files(self, conversation: str) -> tuple[tuple[str, str], ...]:
        sql = "SELECT path, stamp FROM made_files WHERE conversation = ? ORDER BY id DESC LIMIT ?"
        rows = self._store.all(sql, (conversation, MOST_REMEMBERED))
        return tuple((os.fsdecode(path), stamp) for path, stamp in rows)

    def stashes(self, conversation: str) -> tuple[str, ...]:
        sql = "SELECT entry FROM made_stashes WHERE conversation = ? ORDER BY id DESC LIMIT ?"
        return tuple(row[0] for row in self._store.all(sql, (conversation, MOST_REMEMBERED)))

    def expect(
        self, who: Conversation, call: Call, open_call: OpenCall, verdict: Verdict, *, is_held: bool
    ) -> None:
        """A call may run. While one is held, whatever is stashed is somebody else's."""
        if verdict.only_reads or who.host:
            return
        outset = _Outset(files=self._files_of(who, call, verdict), pushes=list(verdict.stashes_in))
        if not is_held:
            outset.look_at_stashes()
        self._keep(open_call, outset)

    def _files_of(self, who: Conversation, call: Call, verdict: Verdict) -> dict[str, str]:
        """Those that will hold nothing but the conversation's work once the call has run."""
        named = set(verdict.changes)
        files = {}
        for path, stamp in self.files(who.id):
            # In the project, what changes while a script runs may as well be the owner's doing.
            is_scripts = verdict.changes_more and not within(path, who.project)
            if (path in named or is_scripts) and stamp_of(path) == stamp:
                files[path] = stamp
        if call.kind == "write":
            files |= {path: "" for path in verdict.changes if not os.path.lexists(path)}
        return {path: stamp for path, stamp in files.items() if path not in verdict.only_copies}

    def allowed(self, open_call: OpenCall) -> None:
        """A call that was held starts only now."""
        if outset := self._outset(open_call):
            files = outset.files.items()
            outset.files = {path: stamp for path, stamp in files if stamp_of(path) == stamp}
            outset.look_at_stashes()
            self._keep(open_call, outset)

    def finished(self, who: Conversation, open_call: OpenCall, *, is_void: bool) -> None:
        """`is_void` is for a tool that has failed, perhaps because its file had been changed."""
        outset = None if is_void else self._outset(open_call)
        if outset is None:
            return
        for path in outset.files:
            key = (who.id, os.fsencode(path))
            self._store.execute("DELETE FROM made_files WHERE conversation = ? AND path = ?", key)
            if stamp := stamp_of(path):
                sql = "INSERT INTO made_files (conversation, path, stamp) VALUES (?, ?, ?)"
                self._store.execute(sql, (*key, stamp))
        for entry in outset.new_entries():
            sql = "REPLACE INTO made_stashes (conversation, entry) VALUES (?, ?)"
            self._store.execute(sql, (who.id, entry))

    def _outset(self, open_call: OpenCall) -> _Outset | None:
        kept = self._store.value("SELECT outset FROM calls WHERE id = ?", (open_call.id,))
        return _Outset(**json.loads(kept)) if kept else None

    def _keep(self, open_call: OpenCall, outset: _Outset) -> None:
        kept = json.dumps(asdict(outset)) if outset.files or outset.pushes else None
        self._store.update("calls", open_call.id, outset=kept)


def _stashes(folders: list[str]) -> list[StashList]:
    return list(filter(None, map(stash_around, set(folders))))


def _was_made_on(message: str, branches: tuple[str, ...]) -> bool:
    """This tells the entries of other worktrees apart. Older gits name only what follows a `/`."""
    names = {name for branch in branches for name in (branch, branch.rpartition("/")[2])}
    starts = tuple(f"{lead} {name}:" for name in names for lead in ("On", "WIP on"))
    return message == "autostash" or message.startswith(starts)
