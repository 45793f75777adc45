"""Sending files to a conversation's agent."""

import asyncio
import base64
from dataclasses import dataclass

from pydantic import Field

from daemon.api.conversations import Written
from daemon.api.routing import MAX_BODY, Request, Route
from daemon.api.topic import Topic
from daemon.base import attachments
from daemon.base.errors import Invalid, Refusal
from daemon.base.home import Home
from daemon.base.wire import Model
from daemon.conversations.registry import Conversations
from daemon.notices.chat import Chat

LONGEST_BODY = attachments.LARGEST * 4 // 3 + MAX_BODY


class AttachedFile(Model):
    name: str = Field(max_length=4096)
    content: str = Field(description="In Base64")


class WordsWithFiles(Model):
    text: str = Field(default="", max_length=8000)
    files: list[AttachedFile] = Field(min_length=1)


@dataclass(frozen=True, kw_only=True)
class AttachmentsTopic(Topic):
    home: Home
    conversations: Conversations
    chat: Chat

    def routes(self) -> list[Route]:
        return [
            Route(
                "POST",
                "/conversations/{id}/attachments",
                self._send,
                access="owner",
                summary="Write to one, with files for its agent to read",
                body=WordsWithFiles,
                reply=Written,
                max_body=LONGEST_BODY,
            )
        ]

    async def _send(self, request: Request) -> Written:
        who = self.conversations.named(request.params["id"])
        attachments.check_machine(who.host)
        if (request.raw.content_length or 0) > LONGEST_BODY:
            raise attachments.too_large()
        message = await request.body(WordsWithFiles)
        words = await asyncio.to_thread(self._keep, message)
        try:
            return Written(message=self.chat.say(who.id, words, request.principal.by))
        except Refusal:
            attachments.discard(self.home, words)
            raise

    def _keep(self, message: WordsWithFiles) -> str:
        try:
            files = [(f.name, base64.b64decode(f.content, validate=True)) for f in message.files]
        except ValueError:
            raise Invalid("files: a content is not in Base64") from None
        return attachments.keep(self.home, message.text, files)
