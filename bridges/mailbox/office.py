"""Sending, marking and sweeping. Each change commits with its events and its copies."""

import asyncio
import sqlite3

from bridges.mailbox.addresses import OWNER, Reader, is_crowd, is_one_agent
from bridges.mailbox.directory import Directory
from bridges.mailbox.messages import Messages, view
from bridges.mailbox.presence import Presence
from bridges.mailbox.relay import Relay
from bridges.mailbox.stream import Stream
from bridges.mailbox.wire import Mail, Send
from daemon.plugin import Context, Event, Invalid, Press, Refusal

SWEEP_BATCH = 200


class Office:
    def __init__(self, context: Context) -> None:
        self.context, self.store = context, context.store
        self.messages, self.directory = Messages(context), Directory(context)
        self.presence, self.stream = Presence(context), Stream(context)
        self._relay = Relay(context)

    def send(self, sent: Send) -> Mail:
        if sent.type in ("assign", "steer") and is_crowd(sent.to):
            raise Invalid(f"to: {sent.type} needs one agent or a role, not everyone or a session")
        for_owner = sent.to == OWNER
        if for_owner:
            self._spare_owner()
        who = self.directory.conversation(sent.to)
        direct = for_owner or is_one_agent(sent.to) or bool(who and not is_crowd(sent.to))
        with self.store.transaction(durable=True):
            message = self.messages.add(sent, direct=direct)
            self.stream.publish("message.sent", message)
            self.context.emit(
                "mailbox.sent", message["id"], None, "sent",
                sender=sent.from_, recipient=sent.to, type=sent.type, priority=sent.priority,
            )  # fmt: skip
            if for_owner:
                self._relay.to_owner(message, self.directory.conversation(sent.from_))
            elif sent.audience == "all":
                targets = [who] if who else self.directory.playing(sent.to)
                self._relay.to_conversations(message, targets)
        return view(message)

    def _spare_owner(self) -> None:
        most = self.context.settings.to_owner_per_hour
        if self.messages.recent_to(OWNER, 3600) >= most:
            cause = f"the owner takes at most {most} messages an hour"
            raise Refusal(cause, code="RATE_LIMITED", status=429)

    def mark(
        self,
        message: sqlite3.Row,
        reader: Reader,
        *,
        read: bool = True,
        completed: bool = False,
        outcome: str = "",
    ) -> Mail:
        """The message as the reader sees it afterwards."""
        seq = message["seq"]
        with self.store.transaction():
            if self.messages.mark(
                seq, reader.name, read=read, completed=completed, outcome=outcome
            ):
                self._relay.fetched(seq, reader)
                self.stream.publish("message.acked", message)
                self.context.emit(
                    "mailbox.acked", message["id"],
                    reader=reader.name, read=read, completed=completed,
                )  # fmt: skip
            return view(self.messages.at(seq), reader)

    def delivered(self, event: Event) -> None:
        """What a hook has passed on to a conversation counts as read."""
        with self.store.transaction():
            for copy in self._relay.arrived(int(event.subject or 0)):
                self.mark(self.messages.at(copy["message"]), Reader((copy["reader"],)))

    def reply(self, press: Press) -> str:
        """The owner has answered a notice of mail."""
        message_id, _, to = press.id.partition(" ")
        if not press.text.strip():
            raise Invalid("Only text can be sent as a reply.")
        with self.store.transaction():
            asked = self.messages.get(message_id)
            if asked:
                self.mark(asked, Reader((OWNER,)), completed=True)
            # The usual "Re:" would put a peer's words into a message of the owner's.
            answer = {"from": OWNER, "to": to, "subject": "The owner's reply", "body": press.text}
            kind = "result" if asked and asked["type"] == "ask" else "note"
            self.send(Send.model_validate(answer | {"type": kind, "replyTo": message_id}))
        # For a conversation, the core gives a receipt.
        return "" if self.directory.conversation(to) else f"Sent to {to}."

    async def sweep(self) -> None:
        self.presence.sweep()
        online = [agent.agent_id for agent in self.presence.agents() if agent.online]
        while spent := await self.messages.spent(online, SWEEP_BATCH):
            with self.store.transaction():
                for gone in filter(None, map(self.messages.remove, spent)):
                    self._relay.forget(gone["seq"], withdraw=bool(gone["expires_at"]))
                self.context.emit("mailbox.swept", None, count=len(spent))
            await asyncio.sleep(0)
        await self.stream.sweep()
