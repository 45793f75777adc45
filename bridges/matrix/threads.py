"""A thread for each conversation. The message at its head says how the conversation stands."""

from dataclasses import replace

from bridges.matrix import render
from bridges.matrix.link import Link
from daemon.chats.records import Topic
from daemon.chats.threads import status_of
from daemon.plugin import Conversation, NotFound


class Threads:
    def __init__(self, link: Link) -> None:
        self._link = link

    async def head_of(self, conversation: str | None) -> str:
        """The event under which its notices go. Empty for those that go to the room itself."""
        context = self._link.context
        if not (conversation and context.settings.threads):
            return ""
        topic = self._link.records.topic(self._link.room.id, conversation)
        try:
            if not self._link.sender.is_scarce():  # otherwise no message waits for a new thread
                topic = await self._open(context.conversations.get(conversation))
        except NotFound:
            return ""
        return (topic and self._link.ledger.get(topic.thread).event) or ""

    async def show_status(self, who: Conversation) -> None:
        link = self._link
        topic, status = await self._open(who), _status(who)
        if topic and topic.shown != status.mark:
            head = str(link.ledger.get(topic.thread).event)
            await link.post(render.edit(head, status.content({}, render.SILENT)))
            await self._save(replace(topic, shown=status.mark))

    async def _open(self, who: Conversation) -> Topic[str] | None:
        link, status = self._link, _status(who)
        topic = link.records.topic(link.room.id, who.id)
        if topic is None and who.state == "ended":
            return None

        def plan() -> Topic[str]:
            head = link.ledger.add(link.room.id, msgtype=render.SILENT)
            planned = Topic(link.room.id, who.id, head.number, shown=status.mark)
            link.records.save_topic(planned)
            return planned

        topic = topic or await link.records.commit(plan)
        head = link.ledger.get(topic.thread)
        if head.event is None:
            if topic.shown != status.mark:  # an earlier try may have arrived, with other words
                topic = await self._save(replace(topic, shown=""))
            await link.send(head, status.content({}, render.SILENT))
        return topic

    async def _save(self, topic: Topic[str]) -> Topic[str]:
        await self._link.records.commit(lambda: self._link.records.save_topic(topic))
        return topic


def _status(who: Conversation) -> render.Rendered:
    return render.render(status_of(who, "Write in this thread to reach it."))
