"""What becomes of a message that the service has refused in every form and place."""

from typing import Any

from daemon.chats import kinds
from daemon.chats.health import Health
from daemon.notices.model import Delivery, Notice
from daemon.runtime.context import Context

FIRST_RETRY = 5.0
LONGEST_PAUSE = 600.0
_REPORT = ":refused:"  # in the key of a report, between the names of the chat and of the notice


class Refusals:
    """An open card stays queued and is tried again. Of anything else, the owner is only told."""

    def __init__(self, context: Context[Any], health: Health) -> None:
        self._context = context
        self._health = health
        self._pauses: dict[int, float] = {}  # by notice, of the cards that have yet to arrive

    def refused(self, delivery: Delivery, cause: str) -> None:
        """Call this in a transaction."""
        notice = delivery.notice
        outbox = self._context.outbox()
        earlier_pause = self._pauses.pop(delivery.id, None)
        if notice.priority == "approval" and notice.buttons:
            pause = min(2 * earlier_pause, LONGEST_PAUSE) if earlier_pause else FIRST_RETRY
            self._pauses[delivery.id] = pause
            outbox.postpone(delivery, pause)
        else:
            outbox.done(delivery)
        self._health.failed("message", self._health.service.refusal(cause))
        if earlier_pause is None:
            self._report(delivery, cause)

    def settled(self, delivery: Delivery, *, got_through: bool) -> None:
        """A delivery is done. It has not `got_through` if it needed no call to the service."""
        was_refused = self._pauses.pop(delivery.id, None) is not None
        if (got_through or was_refused) and not self._pauses:
            self._health.worked("message")

    def _report(self, delivery: Delivery, cause: str) -> None:
        notice = delivery.notice
        self._context.emit(kinds.Refused(title=notice.title, cause=cause), str(delivery.id))
        is_itself_a_report = _REPORT in notice.key  # perhaps of another chat
        if not is_itself_a_report:
            where = "`nightdesk pending`" if notice.priority == "approval" else "`nightdesk open`"
            self._context.notify(
                Notice(
                    key=f"{self._context.name}{_REPORT}{delivery.id}",
                    title=f"{self._health.service.title} refused a message",
                    text=f"{notice.title}\nCause: {cause}\nRead it with {where}.",
                    priority="routine" if delivery.silent else "important",
                )
            )
