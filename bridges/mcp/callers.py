"""Which conversation a tool call comes from. MCP itself does not say."""

import re
from dataclasses import dataclass
from typing import Any

from pydantic import Field

from daemon.conversations.model import find_project
from daemon.plugin import (
    Call,
    Context,
    Conversation,
    Event,
    Model,
    NotFound,
    Principal,
    SessionRef,
    events,
)

AGENT = "mcp"
MOST_OPEN = 200

_OUR_TOOL = re.compile(r"mcp_+nightdesk_+(\w+)")


class Clues(Model):
    tool: str
    arguments: dict[str, Any]
    cwd: str = Field(max_length=4096)
    own: str = Field(min_length=1, max_length=200, description="This server's own session id")
    stated: str = Field("", description="The session that the call itself names")
    inherited: str = Field("", description="The session that the server was started for")
    previous: str = Field("", description="The conversation of the server's last call")


@dataclass(frozen=True, eq=False, kw_only=True)
class OpenCall:
    """A call to one of our tools that a hook has announced."""

    conversation: str
    id: int | None
    tool: str  # as the agent spells it, with the server's name
    fingerprint: str

    def fits(self, clues: Clues) -> bool:
        same_input = Call(kind="other", tool=self.tool, arguments=clues.arguments).fingerprint
        return self.tool.endswith(f"_{clues.tool}") and self.fingerprint == same_input


def choose(
    clues: Clues, project: str, live: list[Conversation], calling: set[str]
) -> Conversation | None:
    """None in case of doubt: a wrong guess would hand one agent another's messages.

    An inherited session ranks below an open call, since it outlives a /clear and is passed on to
    any agent that the first one starts.
    """
    if clues.stated:
        return next((who for who in live if who.session == clues.stated), None)
    inherited = [who for who in live if who.session == clues.inherited]
    here = [who for who in live if who.id in calling and who.project == project]
    # From the surest sign to the weakest. The first that fits one conversation alone decides.
    for matches in (
        [who for who in inherited if who.id in calling],
        [who for who in here if who.id == clues.previous],
        here,
        inherited,
    ):
        if len(matches) == 1:
            return matches[0]
    return None


def _speaks_for(principal: Principal, who: Conversation) -> bool:
    if who.host != principal.host:
        return False
    return principal.name in ("", who.host, who.agent)


class Callers:
    """Follows the calls to our tools that hooks announce, to match each with the call itself."""

    follows = (events.CallStarted, events.CallFinished, events.TurnEnded, events.ConversationEnded)

    def __init__(self, context: Context) -> None:
        self._context = context
        self._open: list[OpenCall] = []

    def see(self, event: Event) -> None:
        conversation = event.conversation or ""
        if started := event.of(events.CallStarted):
            if _OUR_TOOL.fullmatch(started.tool) and started.may_run:
                call = OpenCall(
                    conversation=conversation,
                    id=started.call,
                    tool=started.tool,
                    fingerprint=started.fingerprint,
                )
                self._open = [*self._open[-MOST_OPEN:], call]
        elif finished := event.of(events.CallFinished):
            over = (conversation, finished.call)
            self._open = [call for call in self._open if (call.conversation, call.id) != over]
        else:
            self._open = [call for call in self._open if call.conversation != conversation]

    def identify(self, clues: Clues, principal: Principal) -> Conversation:
        live = [who for who in self._context.conversations.live() if _speaks_for(principal, who)]
        fitting = [call for call in self._open if call.fits(clues)]
        project = find_project(clues.cwd, remote=bool(principal.host))
        who = choose(clues, project, live, {call.conversation for call in fitting})
        if who is None:
            return self._context.reports.started(self._servers_own(principal, clues.own, clues.cwd))
        if used := [call for call in fitting if call.conversation == who.id]:
            self._open.remove(used[0])
        return who

    def get(self, conversation: str, principal: Principal) -> Conversation:
        who = self._context.conversations.get(conversation)
        if not _speaks_for(principal, who):
            raise NotFound(f"there is no conversation {conversation}")
        return who

    def leave(self, principal: Principal, session: str) -> None:
        """A server has ended, and so has its own conversation, if it had one."""
        session_ref = self._servers_own(principal, session, "")
        if self._context.conversations.find(session_ref):
            self._context.reports.ended(session_ref, "the MCP client has gone")

    @staticmethod
    def _servers_own(principal: Principal, session: str, cwd: str) -> SessionRef:
        """The conversation that a server has for calls that fit no other."""
        agent = principal.name if principal.name != principal.host else ""
        return SessionRef(agent=agent or AGENT, session=session, cwd=cwd, host=principal.host)
