"""The process in which each conversation's agent runs, where that is known for certain."""

from functools import partial

from daemon.base.clock import Bell, Clock
from daemon.conversations.model import Conversation
from daemon.execution.lives import birth
from daemon.store.database import Store


class Processes:
    """A conversation whose process is in doubt has none here, and so is never taken for gone."""

    def __init__(self, store: Store, clock: Clock) -> None:
        self._store = store
        self._named: dict[str, int] = {}  # by conversation, so that a call costs no look-up
        self._missed: set[str] = set()  # the conversations whose process the last look missed
        self.added = Bell(clock)

    def name(self, who: Conversation, pid: int | None) -> None:
        """A session or a turn begins in this process. With None, in one that is not known."""
        if pid is None or who.host or who.run:  # whoever drives a run sees its process end
            self.forget(who.id)
        # A hook that has outlived its agent names a process that has gone, which changes nothing.
        elif born := _birth_if_readable(pid):
            self._store.execute("REPLACE INTO processes VALUES (?, ?, ?)", (who.id, pid, born))
            self._missed.discard(who.id)
            self._store.after_commit(self.added.ring)
        if pid is not None:
            self._store.after_commit(partial(self._named.update, {who.id: pid}))

    def heard(self, who: Conversation, pid: int | None) -> None:
        """Any other sign of life. One that follows its process's end comes from a new process."""
        is_news = who.id in self._missed if pid is None else pid != self._named.get(who.id)
        if is_news:
            self.name(who, pid)

    def forget(self, conversation: str) -> None:
        self._store.execute("DELETE FROM processes WHERE conversation = ?", (conversation,))
        self._named.pop(conversation, None)
        self._missed.discard(conversation)

    def any_known(self) -> bool:
        return self._store.one("SELECT 1 FROM processes") is not None

    def look(self) -> dict[str, int]:
        """The pids, by conversation, that this look and the one before have both missed.

        The time between the two is for an agent's last hooks, which may come after its exit.
        """
        rows = self._store.all("SELECT * FROM processes")
        missed = {
            row["conversation"]: row["pid"] for row in rows if _has_gone(row["pid"], row["born"])
        }
        gone = {conversation: missed[conversation] for conversation in self._missed & set(missed)}
        self._missed = set(missed)
        return gone


def _has_gone(pid: int, born: str) -> bool:
    try:
        return birth(pid) != born
    except OSError:  # as when the daemon is out of file descriptors
        return False


def _birth_if_readable(pid: int) -> str | None:
    """No hook may fail over this."""
    try:
        return birth(pid)
    except OSError:
        return None
