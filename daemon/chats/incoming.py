"""Has what a listed person does in a chat take effect exactly once, and without the network."""

import sqlite3
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any

from daemon.base.errors import Refusal
from daemon.chats import kinds
from daemon.chats.records import Records
from daemon.notices.model import Notice, Typed
from daemon.runtime.context import Context

_STRANGERS_LOGGED = 100
_FAILED = "nightdesk failed at this, and nothing was changed. See the daemon's log."


class Incoming:
    """The way from a bridge to the core's `Chat`. Call it in a durable transaction.

    An update's mark and its effect are then stored together. Whatever needs the network, such as
    the answer to a tap, waits for the commit.
    """

    def __init__(self, context: Context[Any], records: Records[Any]) -> None:
        self._context = context
        self._records = records
        self._store = context.store
        self._strangers: set[object] = set()

    @contextmanager
    def skipped_if_unreadable(self, update_id: str) -> Iterator[None]:
        """An update that cannot be read must not block those behind it."""
        try:
            yield
        except sqlite3.OperationalError:
            raise  # `Records.commit` tries again
        except Exception as error:
            self._context.log.exception("an update could not be handled")
            self._context.emit(kinds.Skipped(cause=type(error).__name__), update_id)

    def admits(self, user: int | str) -> bool:
        if user in self._context.settings.users:
            return True
        if user not in self._strangers and len(self._strangers) < _STRANGERS_LOGGED:
            self._strangers.add(user)
            self._context.emit(kinds.Ignored(), str(user))
        return False

    def once(self, mark: str, user: int | str, address: str, act: Callable[[str], object]) -> None:
        """Unless this mark has been seen, call `act` with the name of a user whom it `admits`.

        If that fails, nothing is changed, and they are told so at `address`.
        """
        if not self._records.is_new_update(mark):
            return
        self._context.outbox().heard()
        try:
            with self._store.savepoint():
                act(f"{self._context.name}:{user}")
        except Refusal as refusal:
            self.tell(str(refusal), address)
        except sqlite3.OperationalError:
            raise
        except Exception:
            self.tell(_FAILED, address)
            raise

    def hear(self, message: Typed) -> None:
        if rest := self._context.chat.hear(message):
            self.afterwards(lambda: rest)

    def tell(self, text: str, address: str, *, rings: bool = False) -> None:
        """Let it ring where the owner may have put the phone down, thinking that all is well."""
        self._context.notify(
            Notice(title="", text=text, priority="important" if rings else "reply", address=address)
        )

    def afterwards(self, work: Callable[[], Awaitable[None]]) -> None:
        async def run() -> None:
            await work()

        self._store.after_commit(lambda: self._context.spawn(run()))
