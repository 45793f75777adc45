"""Sending a notice, and reading and pressing notices without a chat."""

from dataclasses import asdict, dataclass
from typing import Literal

from pydantic import Field

from daemon.api.routing import Request, Route
from daemon.api.topic import Topic
from daemon.base.clock import Clock, iso
from daemon.base.errors import NotFound
from daemon.base.masking import mask
from daemon.base.wire import Model
from daemon.checkpoints.messages.errand import SOURCE, Scope
from daemon.conversations.model import Conversation
from daemon.conversations.registry import Conversations
from daemon.execution.workers import Workers
from daemon.notices.board import Notices
from daemon.notices.chat import Chat
from daemon.notices.model import NO_CHAT, Button, Notice, Priority
from daemon.store.database import Store


class NoticeRequest(Model):
    text: str = Field(pattern=r"\S")
    ring: bool = False


class Posted(Model):
    id: int


class ChangesLink(Model):
    """For a page, which shows a diff or the plan of an undo itself."""

    action: Literal["diff", "undo"]
    conversation: str
    turn: int | None


class ButtonView(Model):
    label: str
    token: str
    plugin: str
    action: str
    id: str
    opens: ChangesLink | None


class NoticeView(Model):
    id: int
    created: str
    title: str
    text: str
    block: str
    block_first: bool = Field(description="The block goes above the text")
    quoted: bool = Field(description="The block is an agent's words, in Markdown")
    footer: str
    takes_replies: bool = Field(description="In a chat. Its footer then says what a reply does")
    priority: Priority
    conversation: str | None
    name: str = Field(description="Of that conversation")
    agent: str
    buttons: list[ButtonView]


class NoticeList(Model):
    notices: list[NoticeView]
    more: bool = Field(description="Older ones of these hours are left out")


class Pressed(Model):
    message: str


@dataclass(frozen=True, kw_only=True)
class NoticesTopic(Topic):
    store: Store
    notices: Notices
    chat: Chat
    conversations: Conversations
    workers: Workers
    clock: Clock

    def routes(self) -> list[Route]:
        return [
            Route(
                "POST",
                "/notices",
                self._post,
                access="agent",
                summary="Tell the owner something",
                body=NoticeRequest,
                reply=Posted,
            ),
            Route(
                "GET",
                "/notices",
                self._list,
                access="owner",
                summary="Recent notices",
                query=("hours", "limit"),
                reply=NoticeList,
            ),
            Route(
                "POST",
                "/buttons/{token}",
                self._press,
                access="owner",
                summary="Press a notice's button",
                reply=Pressed,
            ),
        ]

    async def _post(self, request: Request) -> Posted:
        body = await request.body(NoticeRequest)
        sender = request.principal.name
        notice = Notice(
            title=f"From {sender}" if sender else "",
            text=await self.workers.masked(mask, body.text),
            text_is_masked=True,
            priority="important" if body.ring else "routine",
        )
        with self.store.transaction(durable=True):
            return Posted(id=self.notices.post("script", notice))

    async def _list(self, request: Request) -> NoticeList:
        hours = request.number("hours", 24, 24 * 365)
        limit = int(request.number("limit", 100, 1000))
        recent = self.notices.recent(self.clock() - hours * 3600, limit + 1)
        views = [
            _view(notice_id, created, notice, self._about(notice.conversation))
            for notice_id, created, notice in recent[:limit]
        ]
        return NoticeList(notices=views, more=len(recent) > limit)

    def _about(self, conversation: str | None) -> Conversation | None:
        try:
            return self.conversations.get(conversation) if conversation else None
        except NotFound:  # it is no longer kept
            return None

    async def _press(self, request: Request) -> Pressed:
        token = request.params["token"]
        with self.store.transaction(durable=True):
            return Pressed(message=self.chat.press(token, request.principal.by, NO_CHAT))


def _view(notice_id: int, created: float, notice: Notice, who: Conversation | None) -> NoticeView:
    return NoticeView(
        id=notice_id,
        created=iso(created),
        title=notice.title,
        text=notice.text,
        block=notice.block,
        block_first=notice.block_first,
        quoted=notice.quoted,
        footer=notice.footer,
        takes_replies=notice.quoted or notice.on_reply is not None,
        priority=notice.priority,
        conversation=notice.conversation,
        name=who.name if who else "",
        agent=who.agent if who else "",
        buttons=[
            ButtonView(**asdict(button), opens=_link(button))
            for row in notice.buttons
            for button in row
        ],
    )


def _link(button: Button) -> ChangesLink | None:
    if button.plugin != SOURCE or button.action not in ("diff", "undo"):
        return None
    scope = Scope.of_button(button.id)
    if scope.redo or scope.unattributed:
        return None
    return ChangesLink.model_validate(
        {"action": button.action, "conversation": scope.conversation, "turn": scope.turn}
    )
