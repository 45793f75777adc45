"""The owner's rules over HTTP."""

from dataclasses import dataclass

from daemon.api.routing import Request, Route
from daemon.api.topic import Ok, Topic
from daemon.base.wire import Model
from daemon.config.model import Profile
from daemon.gate.rule_book import KnownPlace, Place, RuleBook, Tried
from daemon.policy.listing import ListedRule
from daemon.policy.suggestions import Suggestion


class RuleList(Model):
    rules: list[ListedRule]  # from cards and suggestions, oldest first
    configured: list[ListedRule]
    suggestions: list[Suggestion]
    places: list[KnownPlace]  # in which a command can be tried


class TrialOrder(Place):
    command: str
    profile: Profile | None = None


class Acceptance(Model):
    rule: str
    project: str
    host: str = ""


class RulesChanged(Ok):
    message: str


@dataclass(frozen=True, kw_only=True)
class RulesTopic(Topic):
    book: RuleBook

    def routes(self) -> list[Route]:
        return [
            Route(
                "GET",
                "/rules",
                self._list,
                access="owner",
                summary="The rules from cards, those of the config, and suggestions",
                reply=RuleList,
            ),
            Route(
                "POST",
                "/rules",
                self._accept,
                access="owner",
                summary="Make a rule of a suggestion",
                body=Acceptance,
                reply=RulesChanged,
            ),
            Route(
                "POST",
                "/rules/check",
                self._check,
                access="owner",
                summary="Judge a command without running it",
                body=TrialOrder,
                reply=Tried,
            ),
            Route(
                "DELETE",
                "/rules/{id}",
                self._remove,
                access="owner",
                summary="Remove a rule that is not the config's",
                reply=RulesChanged,
            ),
        ]

    async def _list(self, _: Request) -> RuleList:
        return RuleList(
            places=await self.book.places(),
            suggestions=await self.book.suggestions(),
            rules=self.book.from_cards(),
            configured=self.book.configured(),
        )

    async def _accept(self, request: Request) -> RulesChanged:
        taken = await request.body(Acceptance)
        by = request.principal.by
        return RulesChanged(message=self.book.accept(taken.rule, taken.project, taken.host, by))

    async def _check(self, request: Request) -> Tried:
        order = await request.body(TrialOrder)
        return await self.book.check(order.command, order, order.profile)

    async def _remove(self, request: Request) -> RulesChanged:
        return RulesChanged(message=self.book.remove(request.params["id"], request.principal.by))
