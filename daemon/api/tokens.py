"""Named tokens, and who a token is."""

from dataclasses import dataclass

from pydantic import Field

from daemon.api.auth import Tokens
from daemon.api.routing import Request, Route
from daemon.api.topic import Ok, Topic
from daemon.base.clock import iso
from daemon.base.wire import Model
from daemon.config.model import Live
from daemon.notices.board import Notices
from daemon.notices.model import Notice


class TokenRequest(Model):
    name: str
    local: bool = False


class NewToken(TokenRequest):
    token: str


class TokenView(TokenRequest):
    created: str


class TokenList(Model):
    tokens: list[TokenView]


class Identity(Model):
    role: str
    name: str
    host: str
    features: list[str] = Field(description="The plug-ins that are on")


@dataclass(frozen=True, kw_only=True)
class TokensTopic(Topic):
    tokens: Tokens
    notices: Notices
    live: Live

    def routes(self) -> list[Route]:
        return [
            Route(
                "GET",
                "/whoami",
                self._whoami,
                access="agent",
                summary="Who this token is",
                reply=Identity,
            ),
            Route(
                "POST",
                "/tokens",
                self._add,
                access="owner",
                summary="Make a named token",
                body=TokenRequest,
                reply=NewToken,
            ),
            Route(
                "GET",
                "/tokens",
                self._list,
                access="owner",
                summary="List named tokens",
                reply=TokenList,
            ),
            Route(
                "DELETE",
                "/tokens/{name}",
                self._revoke,
                access="owner",
                summary="Revoke a named token",
                reply=Ok,
            ),
        ]

    async def _whoami(self, request: Request) -> Identity:
        caller = request.principal
        on = [name for name, mode in self.live.current.modes.items() if mode == "on"]
        return Identity(role=caller.role, name=caller.name, host=caller.host, features=on)

    async def _add(self, request: Request) -> NewToken:
        body = await request.body(TokenRequest)
        token = self.tokens.add(body.name, local=body.local)
        self.notices.post("tokens", Notice(title=f"A token was made for {body.name}"))
        return NewToken(name=body.name, local=body.local, token=token)

    async def _list(self, _: Request) -> TokenList:
        views = [
            TokenView(name=token.name, local=token.local, created=iso(token.created))
            for token in self.tokens.all()
        ]
        return TokenList(tokens=views)

    async def _revoke(self, request: Request) -> Ok:
        self.tokens.revoke(request.params["name"])
        return Ok()
