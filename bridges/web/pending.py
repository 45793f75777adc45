"""What the first view needs beyond the core's routes, and the poll that keeps the page live."""

import asyncio

from pydantic import Field

from bridges.web.dismissed import DismissedNotices
from daemon.base import plain
from daemon.base.clock import iso
from daemon.base.text import shorten
from daemon.plugin import Approval, Context, Model, Request, Route

MOST_SETTLED = 6
LONGEST_WAIT = 25  # below the idle limit of common proxies


class Settled(Model):
    id: str
    label: str
    summary: str
    question: bool
    status: str
    delivery: str
    by: str | None
    how: str = Field(description="`by` in plain words, such as “on Telegram”")
    reason: str | None
    decided: str
    put_off: bool
    result: str | None
    output: str


class PageState(Model):
    now: str
    dismissed: list[int] = Field(description="Notices that were put away and not revised since")
    answered: dict[str, list[str]] = Field(description="By pending approval: its answers so far")
    settled: list[Settled] = Field(description="The latest approvals that were put to a person")


class Dismissal(Model):
    notices: list[int] = Field(max_length=1000)


class Change(Model):
    seq: int


def register(context: Context) -> None:
    dismissed = DismissedNotices(context)

    async def page_state(_: Request) -> PageState:
        now = context.now()
        pending = context.approvals.pending()
        settled = await context.queries.approvals.settled(since=now - 86400, limit=MOST_SETTLED)
        return PageState(
            now=iso(now),
            dismissed=dismissed.ids(),
            answered={approval.id: _answers(approval) for approval in pending},
            settled=[_settled(approval) for approval in settled],
        )

    async def dismiss(request: Request) -> Dismissal:
        body = await request.body(Dismissal)
        dismissed.add(body.notices)
        return body

    async def changes(request: Request) -> Change:
        if request.number("after", -1, 2**53) == context.last_seq():
            await _wait_for_news(context)
        return Change(seq=context.last_seq())

    for route in (
        Route("GET", "/web/desk", page_state, summary="The page's own state", reply=PageState),
        Route(
            "POST",
            "/web/dismissed",
            dismiss,
            summary="Put notices away",
            body=Dismissal,
            reply=Dismissal,
        ),
        Route(
            "GET", "/web/changes", changes, summary="Wait for news", reply=Change, query=("after",)
        ),
    ):
        context.route(route)


async def _wait_for_news(context: Context) -> None:
    """Return at the next event or edit of a notice, or after LONGEST_WAIT."""
    # An edit writes no event, so the wait is for the notices' bell, and an event cuts it short.
    waiting = context.spawn(context.notices.changed.wait())
    unsubscribe = context.subscribe(lambda _: waiting.cancel())
    try:
        await asyncio.wait([waiting], timeout=LONGEST_WAIT)
    finally:
        unsubscribe()
        waiting.cancel()


def _answers(approval: Approval) -> list[str]:
    pairs = zip(approval.answers, approval.subject.questions, strict=True)
    return [answer.words(question) for answer, question in pairs if answer.complete]


def _settled(approval: Approval) -> Settled:
    subject = approval.subject
    text = subject.body or " ".join(question.text for question in subject.questions)
    if subject.language == "diff" and subject.paths:
        text = ", ".join(subject.paths)
    return Settled(
        id=approval.id,
        label=subject.name,
        summary=shorten(text, 160),
        question=bool(subject.questions),
        status=approval.status,
        delivery=approval.delivery,
        by=approval.by,
        how=plain.how(approval.by),
        reason=approval.reason,
        decided=iso(approval.decided or approval.created),
        put_off=approval.put_off,
        result=approval.result,
        output=approval.output[-1500:],
    )
