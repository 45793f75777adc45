"""The telegram_ tools. They post notices, so they work with any chat and reach only the owner."""

from typing import Any

from bridges.mcp.settings import Settings
from bridges.mcp.tools import TelegramApprove, TelegramRead, TelegramSend
from daemon.approvals.model import card_key
from daemon.base.clock import iso
from daemon.base.text import new_id
from daemon.gate.model import ScriptRequest
from daemon.notices.channel import owner_chats
from daemon.plugin import (
    Approval,
    Channel,
    Context,
    Conversation,
    Disabled,
    Forbidden,
    Invalid,
    NotFound,
    Notice,
    OwnerChat,
    Refusal,
    excerpt,
)

LONGEST_MESSAGE = 3500
AGENTS_AT_FULL_RATE = 3  # a restart gives an agent a new conversation, so there is a total too


def _user_id(by: str) -> int | None:
    """The number in "CHANNEL:USER", where a chat numbers its users."""
    _, _, user = by.partition(":")
    return int(user) if user.isdecimal() else None


class PhoneTools:
    """Lets an agent write to its owner, read their answers and ask them, so many times an hour."""

    def __init__(self, context: Context[Settings]) -> None:
        self._context = context
        self._sent: list[tuple[float, str]] = []  # when, and by which conversation

    def _owner_chat(self, wanted: str | int | None) -> OwnerChat:
        """Check the tool's `chat_id`. It steers nothing: a notice goes to every channel."""
        channels = self._context.providers(Channel)
        if not channels:
            raise Disabled("nothing that is on provides 'telegram' or any other chat")
        chats = owner_chats(channels)
        if not chats:
            raise Refusal("no phone is paired; the owner pairs one with `nightdesk init`")
        if wanted in (None, ""):
            return chats[0]
        for chat in chats:
            if str(chat.id) == str(wanted).strip():
                return chat
        raise Forbidden("chat_id: only the owner's chat is allowed; leave it out")

    def _count_message(self, who: Conversation) -> None:
        now = self._context.now()
        most = self._context.settings.messages_per_hour
        self._sent = [(at, by) for at, by in self._sent if abs(now - at) < 3600]
        own = sum(by == who.id for _, by in self._sent)
        if own >= most or len(self._sent) >= most * AGENTS_AT_FULL_RATE:
            cause = "the hourly limit of messages and questions to the owner is reached"
            raise Refusal(cause, code="RATE_LIMITED", status=429)
        self._sent.append((now, who.id))

    def send(self, who: Conversation, given: TelegramSend) -> dict[str, Any]:
        chat = self._owner_chat(given.chat_id)
        self._count_message(who)
        text = excerpt(given.message, LONGEST_MESSAGE)
        notice = Notice(title=f"{who.name} writes", block=text, conversation=who.id)
        with self._context.store.transaction(durable=True):
            notice_id = self._context.notify(notice)
        return {"ok": True, "message_id": notice_id, "chat": {"id": chat.id}}

    def read(self, who: Conversation, given: TelegramRead) -> dict[str, Any]:
        chat = self._owner_chat(given.chat_id)
        inbox = self._context.inbox
        entries = inbox.entries(who.id, "owner")
        last_acked = given.ack_last or 0
        kept = [entry for entry in entries if entry.id > last_acked]
        cleared = [entry for entry in entries if entry.id <= last_acked]
        shown = kept[: given.limit]
        with self._context.store.transaction():
            for entry in (*shown, *cleared):
                inbox.hand_over(entry.id)
            for entry in cleared:
                inbox.withdraw(entry.id)
        messages = [
            {
                "message_id": entry.id,
                "chat_id": chat.id,
                "chat_type": "group" if chat.is_group else "private",
                "from": entry.sender,
                "text": entry.text,
                "ts": iso(entry.created),
            }
            for entry in shown
        ]
        return {"buffer_total": len(kept), "acked": len(cleared), "messages": messages}

    async def approve(
        self, who: Conversation, given: TelegramApprove, asker: str
    ) -> dict[str, Any]:
        """A new question is answered with its id at once; a known one is waited for."""
        context = self._context
        own_keys = f"mcp:{who.id}:"  # how the keys of this conversation's questions begin
        if given.approval_id:
            approval = context.approvals.get(given.approval_id)
            if not (approval.key or "").startswith(own_keys) or approval.asker != asker:
                raise NotFound(f"you have asked no question {given.approval_id!r}")
            return self._view(await context.approvals.settled(approval.id, context.settings.wait))
        if not given.prompt.strip():
            raise Invalid("prompt: required, unless approval_id is given")
        self._owner_chat(given.chat_id)
        self._count_message(who)
        request = ScriptRequest(
            asker=asker,
            host=who.host,
            key=own_keys + new_id(12),
            timeout=given.timeout_ms / 1000,
            label=who.agent,
        )
        text = f"{given.prompt}\n\n{given.details}".strip()
        return self._view(context.scripts.ask(text, request, who.cwd))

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
            "prompt_message_id": self._context.notices.find(card_key(approval.id)),
        }
        return {key: value for key, value in result.items() if value is not None}
