"""What becomes of a message that Telegram has refused in every form and every chat."""

from bridges.telegram.errors import refusal
from bridges.telegram.health import Health
from bridges.telegram.kinds import MessageRefused
from daemon.plugin import Context, Delivery, Notice

FIRST_RETRY = 5.0
LONGEST_PAUSE = 600.0
_REPORT_KEY = "telegram:refused:"


class Refusals:
    """An open card stays queued and is tried again. Of anything else, the owner is only told."""

    def __init__(self, context: Context, health: Health) -> None:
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
        self._health.failed("message", refusal(cause))
        if earlier_pause is None:
            self._report(delivery, cause)

    def settled(self, delivery: Delivery, *, got_through: bool) -> None:
        """A delivery is done. It has not `got_through` if it needed no call to Telegram."""
        was_refused = self._pauses.pop(delivery.id, None) is not None
        if (got_through or was_refused) and not self._pauses:
            self._health.worked("message")

    def _report(self, delivery: Delivery, cause: str) -> None:
        notice = delivery.notice
        self._context.emit(MessageRefused(title=notice.title, cause=cause), str(delivery.id))
        is_itself_a_report = notice.key.startswith(_REPORT_KEY)
        if not is_itself_a_report:
            where = "`nightdesk pending`" if notice.priority == "approval" else "`nightdesk open`"
            self._context.notify(
                Notice(
                    key=f"{_REPORT_KEY}{delivery.id}",
                    title="Telegram refused a message",
                    text=f"{notice.title}\nCause: {cause}\nRead it with {where}.",
                    priority="routine" if delivery.silent else "important",
                )
            )
