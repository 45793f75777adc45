"""The accounts of conversations."""

from dataclasses import dataclass

from daemon.account.model import Account, Listing, Steps, Turn, Turns
from daemon.account.records import END
from daemon.account.service import CALLS, LISTED, TURNS, Accounts
from daemon.api.routing import Request, Route
from daemon.api.topic import Topic
from daemon.base.errors import Invalid, NotFound
from daemon.conversations.model import Conversation
from daemon.conversations.registry import Conversations

MOST_LISTED = 200
MOST_TURNS = 50
MOST_CALLS = 200


@dataclass(frozen=True, kw_only=True)
class AccountsTopic(Topic):
    accounts: Accounts
    conversations: Conversations

    def routes(self) -> list[Route]:
        return [
            Route(
                "GET",
                "/conversations",
                self._list,
                summary="The live conversations, then those that have ended lately",
                query=("limit",),
                reply=Listing,
            ),
            Route(
                "GET",
                "/conversations/{id}",
                self._account,
                summary="How one stands, and its newest turns",
                query=("turns", "calls"),
                reply=Account,
            ),
            Route(
                "GET",
                "/conversations/{id}/turns",
                self._turns,
                summary="Its older turns",
                query=("before", "limit", "calls"),
                reply=Turns,
            ),
            Route(
                "GET",
                "/conversations/{id}/turns/{turn}",
                self._turn,
                summary="One turn",
                query=("calls",),
                reply=Turn,
            ),
            Route(
                "GET",
                "/conversations/{id}/turns/{turn}/calls",
                self._calls,
                summary="A turn's older calls",
                query=("before", "limit"),
                reply=Steps,
            ),
        ]

    async def _list(self, request: Request) -> Listing:
        return self.accounts.listing(int(request.number("limit", LISTED, MOST_LISTED)))

    async def _account(self, request: Request) -> Account:
        turns = int(request.number("turns", TURNS, MOST_TURNS))
        return self.accounts.account(self._who(request), turns, _calls(request, "calls"))

    async def _turns(self, request: Request) -> Turns:
        return self.accounts.turns(
            self._who(request),
            before=_before(request),
            limit=int(request.number("limit", TURNS, MOST_TURNS)),
            calls=_calls(request, "calls"),
        )

    async def _turn(self, request: Request) -> Turn:
        return self.accounts.turn(self._who(request), _turn(request), _calls(request, "calls"))

    async def _calls(self, request: Request) -> Steps:
        who, limit = self._who(request), _calls(request, "limit")
        return self.accounts.calls(who, _turn(request), before=_before(request), limit=limit)

    def _who(self, request: Request) -> Conversation:
        """A run's id stands for its newest conversation."""
        try:
            return self.conversations.named(request.params["id"])
        except NotFound:
            if of_run := self.conversations.of_run(request.params["id"]):
                return of_run[0]
            raise


def _turn(request: Request) -> int:
    text = request.params["turn"]
    if not text.isdecimal() or len(text) > 18:
        raise Invalid("a turn is given by its number, such as 3")
    return int(text)


def _calls(request: Request, name: str) -> int:
    return int(request.number(name, CALLS, MOST_CALLS))


def _before(request: Request) -> int:
    return int(request.number("before", END, END))
