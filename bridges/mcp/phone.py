"""The telegram_ tools. They go through the core's notices, so they reach only the owner."""

import re
from typing import Any

from bridges.mcp.tools import TelegramApprove, TelegramRead, TelegramSend
from daemon.base.clock import iso
from daemon.base.text import new_id
from daemon.gate.model import ScriptRequest
from daemon.plugin import (
    Approval,
    Channel,
    Context,
    Conversation,
    Forbidden,
    Invalid,
    NotFound,
    Notice,
    Refusal,
    excerpt,
)

LONGEST_MESSAGE = 3500
AGENTS_AT_FULL_RATE = 3  # a restart gives an agent a new conversation, so there is a total too


def _user_id(by: str) -> int | None:
    number = by.removeprefix("telegram:")
    return int(number) if number.isdecimal() else None


class Phone:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._sent: list[tuple[float, str]] = []

    def _chat(self, wanted: str | int | None) -> int:
        """The owner's chat, which is the only one that may be asked for."""
        self._context.lookup(Channel, "telegram")
        table = self._context.table("telegram")
        named = re.search(r"-?\d+", str(table.get("chat") or table.get("users")))
        if named is None:
            raise Refusal("no phone is paired; the owner pairs one with `nightdesk init`")
        chat = int(named[0])
        if wanted not in (None, "") and str(wanted).strip() != str(chat):
            raise Forbidden("chat_id: only the owner's chat is allowed; leave it out")
        return chat

    def _count(self, who: Conversation) -> None:
        now, most = self._context.now(), self._context.settings.messages_per_hour
        self._sent = [(at, by) for at, by in self._sent if abs(now - at) < 3600]
        own = sum(by == who.id for _, by in self._sent)
        if own >= most or len(self._sent) >= most * AGENTS_AT_FULL_RATE:
            cause = "the hourly limit of messages and questions to the owner is reached"
            raise Refusal(cause, code="RATE_LIMITED", status=429)
        self._sent.append((now, who.id))

    def send(self, who: Conversation, given: TelegramSend) -> dict[str, Any]:
        chat = self._chat(given.chat_id)
        self._count(who)
        text = excerpt(given.message, LONGEST_MESSAGE)
        with self._context.store.transaction(durable=True):
            notice = Notice(title=f"{who.label} writes", block=text, conversation=who.id)
            return {"ok": True, "message_id": self._context.notify(notice), "chat": {"id": chat}}

    def read(self, who: Conversation, given: TelegramRead) -> dict[str, Any]:
        chat, inbox = self._chat(given.chat_id), self._context.inbox
        letters = inbox.letters(who.id, "owner")
        kept = [letter for letter in letters if letter.id > (given.ack_last or 0)]
        shown, cleared = kept[: given.limit], letters[len(kept) :]
        with self._context.store.transaction():
            for letter in (*shown, *cleared):
                inbox.hand_over(letter.id)
            for letter in cleared:
                inbox.withdraw(letter.id)
        messages = [
            {
                "message_id": letter.id,
                "chat_id": chat,
                "chat_type": "group" if chat < 0 else "private",
                "from": letter.sender,
                "text": letter.text,
                "ts": iso(letter.created),
            }
            for letter in shown
        ]
        return {"buffer_total": len(kept), "acked": len(cleared), "messages": messages}

    async def approve(
        self, who: Conversation, given: TelegramApprove, asker: str
    ) -> dict[str, Any]:
        """A new question is answered with its id at once; a known one is waited for."""
        context, mark = self._context, f"mcp:{who.id}:"
        if given.approval_id:
            approval = context.approvals.get(given.approval_id)
            if not (approval.key or "").startswith(mark) or approval.asker != asker:
                raise NotFound(f"you have asked no question {given.approval_id!r}")
            return self._view(await context.approvals.settled(approval.id, context.settings.wait))
        if not given.prompt.strip():
            raise Invalid("prompt: required, unless approval_id is given")
        self._chat(given.chat_id)
        self._count(who)
        petition = ScriptRequest(
            asker=asker,
            host=who.host,
            key=mark + new_id(12),
            timeout=given.timeout_ms / 1000,
            label=who.agent,
        )
        text = f"{given.prompt}\n\n{given.details}".strip()
        return self._view(context.scripts.ask(text, petition, who.cwd))

    def _view(self, approval: Approval) -> dict[str, Any]:
        by = approval.by or "pending"
        result = {
            "approved": approval.status == "allowed",
            "status": approval.status,
            "approval_id": approval.id,
            "user_id": _user_id(by),
            "display_name": by,
            "from": by,
            "reason": approval.reason,
            "prompt_message_id": self._context.notices.find(f"approval:{approval.id}"),
        }
        return {key: value for key, value in result.items() if value is not None}
