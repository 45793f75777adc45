"""Reads accounts, for the API, the chats and `export`."""

from daemon.account.model import Account, Listing, Standing, Steps, Turn, Turns
from daemon.account.records import END, Query, Records
from daemon.account.standing import read_standing
from daemon.account.turns import Stretch, message, read_turn, steps_of, stretches
from daemon.base.clock import Clock
from daemon.base.errors import NotFound
from daemon.base.text import count
from daemon.conversations.model import Conversation
from daemon.conversations.registry import LIVE_FOR

LISTED = 50
TURNS = 5
CALLS = 20  # of the newest turn that is asked for
CALLS_OF_EARLIER_TURNS = 3

_DELETED = "older than `[logs] retention`, and"


class Accounts:
    """No answer takes longer for a long conversation, so all may be asked for on the event loop."""

    def __init__(self, query: Query, clock: Clock) -> None:
        self._query = query
        self._clock = clock

    def listing(self, limit: int = LISTED, *, only_live: bool = False) -> Listing:
        """The live ones, then those that have ended within a day.

        The live ones are in the order of their beginning, newest first, so that they stand still.
        """
        recent = "FROM conversations WHERE seen >= ?"
        if only_live:
            recent += " AND state != 'ended'"
        since = self._clock() - LIVE_FOR
        # Where the list is cut, those in a turn stay in it.
        chosen = f"SELECT * {recent} ORDER BY state = 'ended', state = 'idle', seen DESC LIMIT ?"
        order = "state = 'ended', iif(state = 'ended', seen, started) DESC"
        rows = self._query(f"SELECT * FROM ({chosen}) ORDER BY {order}", (since, limit))
        total = self._query(f"SELECT count(*) {recent}", (since,))[0][0]
        cut = f"{len(rows):,} of {count(total, 'conversation')} of the last day are shown."
        return Listing(
            conversations=[self.standing(Conversation.from_row(row)) for row in rows],
            total=total,
            cut=cut if total > len(rows) else "",
        )

    def standing(self, who: Conversation) -> Standing:
        return read_standing(self._records(who), who, self._clock())

    def account(self, who: Conversation, turns: int = TURNS, calls: int = CALLS) -> Account:
        """With its newest turns."""
        records = self._records(who)
        return Account(
            conversation=self.standing(who),
            queued=[message(records, entry) for entry in records.queued()],
            **dict(self.turns(who, limit=turns, calls=calls)),
        )

    def turns(
        self,
        who: Conversation,
        *,
        before: int | None = None,
        limit: int = TURNS,
        calls: int = CALLS,
    ) -> Turns:
        """The newest turns with a number below `before`."""
        records = self._records(who)
        found = stretches(records, who, limit + 1, before)
        older, removed = None, ""
        if len(found) > limit:
            older = found.pop(0).number + 1
        else:
            oldest = (
                found[0].number if found else min(who.turn + 1, END if before is None else before)
            )
            removed = _removed(oldest - 1) if self._has_lost_records(who) else ""
        few = min(calls, CALLS_OF_EARLIER_TURNS)
        read = [
            read_turn(records, who, each, calls if each is found[-1] else few) for each in found
        ]
        return Turns(turns=read, older=older, removed=removed)

    def turn(self, who: Conversation, number: int, calls: int = CALLS) -> Turn:
        return read_turn(self._records(who), who, self._stretch(who, number), calls)

    def calls(
        self, who: Conversation, turn: int, *, before: int | None = None, limit: int = CALLS
    ) -> Steps:
        """A turn's newest calls, or those before the `older` of an earlier answer."""
        stretch = self._stretch(who, turn)
        return steps_of(self._records(who), stretch, limit, END if before is None else before)

    def _stretch(self, who: Conversation, number: int) -> Stretch:
        if 0 <= number <= who.turn:
            for stretch in stretches(self._records(who), who, 1, number + 1):
                if stretch.number == number:
                    return stretch
            if number and self._has_lost_records(who):
                raise NotFound(f"turn {number} is {_DELETED} has been deleted")
            if number:
                raise NotFound(f"turn {number} is not on record: a script reports no turns")
        raise NotFound(f"there is no turn {number}: {who.id} has had {count(who.turn, 'turn')}")

    def _has_lost_records(self, who: Conversation) -> bool:
        """Whether retention has reached it. The event of its start comes a moment after that."""
        oldest = self._query("SELECT min(ts) FROM events", ())[0][0]
        return oldest is None or oldest > who.started + 1

    def _records(self, who: Conversation) -> Records:
        return Records(self._query, who.id)


def _removed(last: int) -> str:
    if last < 1:
        return ""
    if last == 1:
        return f"Turn 1 is {_DELETED} has been deleted."
    return f"Turns 1 to {last:,} are {_DELETED} have been deleted."
