"""Sending a notice, and reading and pressing notices without a chat."""

from pydantic import Field

from daemon.api.routing import Request, Route
from daemon.base.clock import iso
from daemon.base.masking import mask
from daemon.base.wire import Model
from daemon.notices.model import Notice, Priority
from daemon.runtime.wiring import Core


class NoticeRequest(Model):
    text: str = Field(pattern=r"\S")
    ring: bool = False


class Posted(Model):
    id: int


class ButtonView(Model):
    label: str
    token: str


class NoticeView(Model):
    id: int
    created: str
    title: str
    text: str
    block: str
    footer: str
    priority: Priority
    conversation: str | None
    buttons: list[ButtonView]


class NoticeList(Model):
    notices: list[NoticeView]


class Pressed(Model):
    message: str


def register(core: Core) -> None:
    async def post(request: Request) -> Posted:
        body, name = await request.body(NoticeRequest), request.principal.name
        title = f"From {name}" if name else ""
        notice = Notice(
            title=title,
            text=await core.workers.masked(mask, body.text),
            text_is_masked=True,
            priority="important" if body.ring else "routine",
        )
        with core.store.transaction(durable=True):
            return Posted(id=core.notices.post("script", notice))

    async def listing(request: Request) -> NoticeList:
        since = core.clock() - request.number("hours", 24, 24 * 365) * 3600
        views = []
        for notice_id, created, notice in core.notices.recent(since):
            buttons = [
                ButtonView(label=b.label, token=b.token) for row in notice.buttons for b in row
            ]
            extra = {"id": notice_id, "created": iso(created), "buttons": buttons}
            views.append(NoticeView.model_validate(vars(notice) | extra))
        return NoticeList(notices=views)

    async def press(request: Request) -> Pressed:
        with core.store.transaction(durable=True):
            return Pressed(message=core.chat.press(request.params["token"], request.principal.by))

    for route in (
        Route("POST", "/notices", post, "agent", "Tell the owner something", NoticeRequest, Posted),
        Route("GET", "/notices", listing, "owner", "Recent notices", None, NoticeList, ("hours",)),
        Route("POST", "/buttons/{token}", press, "owner", "Press a notice's button", None, Pressed),
    ):
        core.server.add(route)
