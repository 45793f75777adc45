"""Named tokens, and the rules that were added from cards."""

from pydantic import Field

from daemon.api.routing import Request, Route
from daemon.api.switches import Ok
from daemon.base.clock import iso
from daemon.base.wire import Model
from daemon.notices.model import Button, ChatCommand, Notice, Press
from daemon.runtime.wiring import Core


class TokenRequest(Model):
    name: str
    local: bool = False


class NewToken(TokenRequest):
    token: str


class TokenView(TokenRequest):
    created: str


class TokenList(Model):
    tokens: list[TokenView]


class RuleView(Model):
    id: str
    scope: str
    host: str
    target: str
    rule: str
    created: str


class RuleList(Model):
    rules: list[RuleView]


class Identity(Model):
    role: str
    name: str
    host: str
    features: list[str] = Field(description="The plug-ins that are on")


def register(core: Core) -> None:
    async def whoami(request: Request) -> Identity:
        on = [name for name, mode in core.live.current.modes.items() if mode == "on"]
        return Identity.model_validate(vars(request.principal) | {"features": on})

    async def add_token(request: Request) -> NewToken:
        body = await request.body(TokenRequest)
        token = core.tokens.add(body.name, local=body.local)
        core.notices.post("tokens", Notice(title=f"A token was made for {body.name}"))
        return NewToken(name=body.name, local=body.local, token=token)

    async def tokens(_: Request) -> TokenList:
        rows = (dict(row) | {"created": iso(row["created"])} for row in core.tokens.all())
        return TokenList(tokens=[TokenView.model_validate(row) for row in rows])

    async def revoke(request: Request) -> Ok:
        core.tokens.revoke(request.params["name"])
        return Ok()

    async def rules(_: Request) -> RuleList:
        rows = (dict(row) | {"created": iso(row["created"])} for row in core.rules.all())
        return RuleList(rules=[RuleView.model_validate(row) for row in rows])

    async def remove_rule(request: Request) -> Ok:
        core.rules.remove(request.params["id"], request.principal.by)
        return Ok()

    def chat_rules(_: ChatCommand) -> Notice | str:
        rows = core.rules.all()[-40:]
        lines = [f"{row['id']}  {row['rule']}  ({row['scope']} {row['target']})" for row in rows]
        buttons = tuple((Button(f"Remove {row['id']}", "remove", row["id"]),) for row in rows)
        notice = Notice(title="Rules added from cards", block="\n".join(lines), buttons=buttons)
        return notice if rows else "No rule has been added from a card."

    def tap_remove(press: Press) -> str:
        core.rules.remove(press.id, press.by)
        return "Removed."

    core.chat.add_command("policy", "rules", "Rules that you added from cards", chat_rules)
    core.chat.add_action("policy", "remove", tap_remove)
    for route in (
        Route("GET", "/whoami", whoami, "agent", "Who this token is", None, Identity),
        Route("POST", "/tokens", add_token, "owner", "Make a named token", TokenRequest, NewToken),
        Route("GET", "/tokens", tokens, "owner", "List named tokens", None, TokenList),
        Route("DELETE", "/tokens/{name}", revoke, "owner", "Revoke a named token", None, Ok),
        Route("GET", "/rules", rules, "owner", "Rules added from cards", None, RuleList),
        Route("DELETE", "/rules/{id}", remove_rule, "owner", "Remove such a rule", None, Ok),
    ):
        core.server.add(route)
