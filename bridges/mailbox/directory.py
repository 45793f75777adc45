"""Which conversations an address stands for, and under which names a token may act."""

import contextlib
import re

from bridges.mailbox.addresses import (
    OWNER,
    SESSION,
    Reader,
    base,
    check_not_reserved,
    poses_as_owner,
)
from daemon.plugin import Context, Conversation, Forbidden, Invalid, NotFound, Principal

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def _names(who: Conversation) -> tuple[str, ...]:
    # An agent picks its own session id. Were any text good, another machine could pick the name
    # of a mailbox and be handed its mail.
    trusted = _UUID.fullmatch(who.session) or not (who.host or poses_as_owner(who.session))
    return (who.id, who.session) if trusted else (who.id,)


def _holds(principal: Principal, who: Conversation) -> bool:
    """A named token speaks for the conversations of its machine, and for those that it opened."""
    return who.host == principal.name or (who.host, who.agent) == (principal.host, principal.name)


class Directory:
    """Joins the mailbox's names to the daemon's conversations and tokens."""

    def __init__(self, context: Context) -> None:
        self._conversations = context.conversations

    def conversation(self, address: str) -> Conversation | None:
        """The one with this id or session. Of several that claim a session, the first has it."""
        with contextlib.suppress(NotFound):
            return self._conversations.get(address)
        claims = self._conversations.with_session(address.removeprefix(SESSION))
        return next(
            (c for c in claims if address.startswith(SESSION) or address in _names(c)), None
        )

    def with_role(self, role: str) -> list[Conversation]:
        return [who for who in self._conversations.live() if who.agent == role]

    def reader(self, name: str, role: str = "") -> Reader:
        names = [name]
        groups = [role] if role else []
        who = self.conversation(name)
        # Mail to a session belongs to the first conversation that claimed that session.
        if who and self.conversation(SESSION + who.session) == who:
            names += [other for other in _names(who) if other != name]
            groups.append(SESSION + who.session)
        return Reader(tuple(names), tuple(groups))

    def role(self, name: str) -> str:
        """The one role whose mail a named token may read under this name."""
        who = self.conversation(name)
        return who.agent if who else base(name)

    def may_be(self, principal: Principal, name: str) -> bool:
        if principal.name in ("", name):
            return True
        who = self.conversation(name)
        return who is not None and _holds(principal, who)

    def check_own(self, principal: Principal, field: str, name: str) -> None:
        if not self.may_be(principal, name):
            raise Forbidden(f"{field}: this token acts only as {principal.name!r}")

    def check_actor(self, principal: Principal, field: str, name: str) -> None:
        """For a name that will be stored as the one who did something."""
        check_not_reserved(field, name)
        if poses_as_owner(name) and (principal.role, name) != ("owner", OWNER):
            raise Invalid(f"{field}: only the owner's token may act as {OWNER!r}")
        self.check_own(principal, field, name)
