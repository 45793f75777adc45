"""The allow rules that were added from cards."""

from dataclasses import asdict, dataclass

from daemon.api.routing import Request, Route
from daemon.api.topic import Ok, Topic
from daemon.base.clock import iso
from daemon.base.wire import Model
from daemon.notices.chat import Chat
from daemon.notices.model import Button, ChatCommand, Notice, Press
from daemon.policy.granted import GrantedRules

MOST_IN_CHAT = 40


class RuleView(Model):
    id: str
    scope: str
    host: str
    target: str
    rule: str
    created: str


class RuleList(Model):
    rules: list[RuleView]


@dataclass(frozen=True, kw_only=True)
class RulesTopic(Topic):
    rules: GrantedRules

    def routes(self) -> list[Route]:
        return [
            Route(
                "GET",
                "/rules",
                self._list,
                access="owner",
                summary="Rules added from cards",
                reply=RuleList,
            ),
            Route(
                "DELETE",
                "/rules/{id}",
                self._remove,
                access="owner",
                summary="Remove such a rule",
                reply=Ok,
            ),
        ]

    def add_to_chat(self, chat: Chat) -> None:
        chat.add_command("policy", "rules", "Rules that you added from cards", self._command)
        chat.add_action("policy", "remove", self._tap_remove)

    def _views(self) -> list[RuleView]:
        return [
            RuleView.model_validate(asdict(rule) | {"created": iso(rule.created)})
            for rule in self.rules.all()
        ]

    async def _list(self, _: Request) -> RuleList:
        return RuleList(rules=self._views())

    async def _remove(self, request: Request) -> Ok:
        self.rules.remove(request.params["id"], request.principal.by)
        return Ok()

    def _command(self, _: ChatCommand) -> Notice | str:
        newest = self._views()[-MOST_IN_CHAT:]
        if not newest:
            return "No rule has been added from a card."
        lines = [f"{view.id}  {view.rule}  ({view.scope} {view.target})" for view in newest]
        buttons = tuple((Button(f"Remove {view.id}", "remove", view.id),) for view in newest)
        return Notice(title="Rules added from cards", block="\n".join(lines), buttons=buttons)

    def _tap_remove(self, press: Press) -> str:
        self.rules.remove(press.id, press.by)
        return "Removed."
