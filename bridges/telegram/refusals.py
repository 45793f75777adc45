"""What becomes of a message that Telegram has refused in every form and every chat."""

from dataclasses import dataclass

from bridges.telegram.api import refusal
from bridges.telegram.health import Health
from daemon.plugin import Context, Delivery, Notice

FIRST_RETRY = 5.0
LONGEST_PAUSE = 600.0
_KEY = "telegram:refused:"


@dataclass
class Refusals:
    """An open card stays queued and is tried again. Of anything else, the owner is only told."""

    context: Context
    health: Health

    def __post_init__(self) -> None:
        self._pauses: dict[int, float] = {}  # by notice, of the cards that have yet to arrive

    def refused(self, delivery: Delivery, cause: str) -> None:
        """Call this in a transaction."""
        notice, outbox = delivery.notice, self.context.outbox()
        earlier_pause = self._pauses.pop(delivery.id, None)
        if notice.priority == "approval" and notice.buttons:
            pause = min(2 * earlier_pause, LONGEST_PAUSE) if earlier_pause else FIRST_RETRY
            self._pauses[delivery.id] = pause
            outbox.postpone(delivery, pause)
        else:
            outbox.done(delivery)
        self.health.failed("message", refusal(cause))
        if earlier_pause is None:
            self._report(delivery, cause)

    def settled(self, delivery: Delivery, *, got_through: bool) -> None:
        """The delivery is done, though a card that was closed unsent needed no call."""
        was_refused = self._pauses.pop(delivery.id, None) is not None
        if (got_through or was_refused) and not self._pauses:
            self.health.worked("message")

    def _report(self, delivery: Delivery, cause: str) -> None:
        notice = delivery.notice
        self.context.emit("telegram.refused", str(delivery.id), title=notice.title, cause=cause)
        if not notice.key.startswith(_KEY):
            where = "`nightdesk pending`" if notice.priority == "approval" else "`nightdesk open`"
            self.context.notify(
                Notice(
                    key=f"{_KEY}{delivery.id}",
                    title="Telegram refused a message",
                    text=f"{notice.title}\nCause: {cause}\nRead it with {where}.",
                    priority="routine" if delivery.silent else "important",
                )
            )
