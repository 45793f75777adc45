"""Sending, marking and sweeping. Each change commits with its events and its copies."""

import asyncio

from bridges.mailbox.addresses import OWNER, Reader, is_crowd, is_one_agent
from bridges.mailbox.directory import Directory
from bridges.mailbox.kinds import MailAcked, MailSent, MailSwept
from bridges.mailbox.messages import Messages
from bridges.mailbox.model import Message
from bridges.mailbox.relay import Relay
from bridges.mailbox.roster import Roster
from bridges.mailbox.settings import Settings
from bridges.mailbox.stream import Stream
from bridges.mailbox.wire import Mail, Send
from daemon.plugin import Context, Event, Invalid, Press, Refusal

SWEEP_BATCH = 200


class Mailbox:
    """Makes every change to mail, and passes it on to the stream, to agents and to the owner.

    The routes check who may do what. They read through the parts that are public here.
    """

    def __init__(self, context: Context[Settings]) -> None:
        self._context = context
        self._store = context.store
        self._relay = Relay(context)
        self.messages = Messages(context)
        self.directory = Directory(context)
        self.roster = Roster(context)
        self.stream = Stream(context)

    def send(self, sent: Send) -> Mail:
        if sent.type in ("assign", "steer") and is_crowd(sent.to):
            raise Invalid(f"to: {sent.type} needs one agent or a role, not everyone or a session")
        for_owner = sent.to == OWNER
        if for_owner:
            self._check_owner_limit()
        who = self.directory.conversation(sent.to)
        for_one_conversation = who is not None and not is_crowd(sent.to)
        direct = for_owner or for_one_conversation or is_one_agent(sent.to)
        with self._store.transaction(durable=True):
            message = self.messages.add(sent, direct=direct)
            self.stream.publish("message.sent", message)
            event = MailSent(
                sender=sent.from_, recipient=sent.to, type=sent.type, priority=sent.priority
            )
            self._context.emit(event, message.id, None, "sent")
            if for_owner:
                self._relay.to_owner(message, self.directory.conversation(sent.from_))
            elif sent.audience == "all":
                targets = [who] if who else self.directory.with_role(sent.to)
                self._relay.to_conversations(message, targets)
        return message.view()

    def _check_owner_limit(self) -> None:
        most = self._context.settings.to_owner_per_hour
        if self.messages.recent_to(OWNER, 3600) >= most:
            cause = f"the owner takes at most {most} messages an hour"
            raise Refusal(cause, code="RATE_LIMITED", status=429)

    def mark(
        self,
        message: Message,
        reader: Reader,
        *,
        read: bool = True,
        completed: bool = False,
        outcome: str = "",
    ) -> Mail:
        """The message as the reader sees it afterwards."""
        seq = message.seq
        with self._store.transaction():
            if self.messages.mark(
                seq, reader.name, read=read, completed=completed, outcome=outcome
            ):
                self._relay.fetched(seq, reader)
                self.stream.publish("message.acked", message)
                event = MailAcked(reader=reader.name, read=read, completed=completed)
                self._context.emit(event, message.id)
            return self.messages.at(seq).view(reader)

    def delivered(self, event: Event) -> None:
        """What a hook has passed on to a conversation counts as read."""
        with self._store.transaction():
            if copy := self._relay.take_copy(int(event.subject or 0)):
                self.mark(self.messages.at(copy.message), Reader((copy.reader,)))

    def reply(self, press: Press) -> str:
        """The owner has answered a notice of mail."""
        message_id, _, to = press.id.partition(" ")
        if not press.text.strip():
            raise Invalid("Only text can be sent as a reply.")
        with self._store.transaction():
            asked = self.messages.get(message_id)
            if asked:
                self.mark(asked, Reader((OWNER,)), completed=True)
            # The usual "Re:" would put a peer's words into a message of the owner's.
            answer = {"from": OWNER, "to": to, "subject": "The owner's reply", "body": press.text}
            kind = "result" if asked and asked.type == "ask" else "note"
            self.send(Send.model_validate(answer | {"type": kind, "replyTo": message_id}))
        # For a conversation, the core gives a receipt.
        return "" if self.directory.conversation(to) else f"Sent to {to}."

    async def sweep(self) -> None:
        self.roster.sweep()
        online = [agent.agent_id for agent in self.roster.agents() if agent.online]
        while spent := await self.messages.spent(online, SWEEP_BATCH):
            with self._store.transaction():
                for gone in filter(None, map(self.messages.remove, spent)):
                    self._relay.forget(gone)
                self._context.emit(MailSwept(count=len(spent)), None)
            await asyncio.sleep(0)
        await self.stream.sweep()
