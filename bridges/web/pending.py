"""What the first view needs beyond the core's routes, and the poll that keeps the page live."""

import asyncio

from pydantic import Field

from daemon.base.clock import iso
from daemon.base.text import shorten
from daemon.plugin import Approval, Context, Model, Request, Route

NOTICE_HOURS = 72  # as far back as the page shows them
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
    reason: str | None
    decided: str


class DeskView(Model):
    now: str
    dismissed: list[int] = Field(description="Notices that were put away and not revised since")
    answered: dict[str, list[str]] = Field(description="By pending approval: its answers so far")
    settled: list[Settled] = Field(description="The latest approvals that were put to a person")


class Dismissal(Model):
    notices: list[int] = Field(max_length=1000)


class Change(Model):
    seq: int


def register(context: Context) -> None:
    store = context.store

    async def desk(_: Request) -> DeskView:
        now, pending = context.now(), context.approvals.pending()
        # What a rule decided was decided in the moment of its creation.
        latest = await store.read(
            "SELECT id FROM (SELECT id, created, decided FROM approvals ORDER BY rowid DESC "
            "LIMIT 2000) WHERE decided > max(created, ?) ORDER BY decided DESC LIMIT ?",
            (now - 86400, MOST_SETTLED),
        )
        dismissed = store.all(
            "SELECT id FROM web_dismissed JOIN notices ON id = notice "
            "WHERE notices.revision = web_dismissed.revision"
        )
        return DeskView(
            now=iso(now),
            dismissed=[row[0] for row in dismissed],
            answered={approval.id: _answers(approval) for approval in pending},
            settled=[_settled(context.approvals.get(row[0])) for row in latest],
        )

    async def dismiss(request: Request) -> Dismissal:
        body = await request.body(Dismissal)
        with store.transaction():
            store.execute(
                "REPLACE INTO web_dismissed SELECT id, revision FROM notices "
                "WHERE id IN (SELECT value FROM json_each(?, '$.notices'))",
                (body.model_dump_json(),),
            )
            store.execute(
                "DELETE FROM web_dismissed WHERE notice NOT IN "
                "(SELECT id FROM notices WHERE created >= ?)",
                (context.now() - NOTICE_HOURS * 3600,),
            )
            context.emit("web.dismissed", "web", notices=body.notices)
        return body

    async def changes(request: Request) -> Change:
        if request.number("after", -1, 2**53) == context.last_seq():
            # A notice that is edited in place rings this bell and writes no event.
            edited = asyncio.create_task(context.notices.changed.wait())
            unsubscribe = context.subscribe(lambda _: edited.cancel())
            try:
                await asyncio.wait([edited], timeout=LONGEST_WAIT)
            finally:
                unsubscribe()
                edited.cancel()
        return Change(seq=context.last_seq())

    for route in (
        Route("GET", "/web/desk", desk, summary="The page's own state", reply=DeskView),
        Route("POST", "/web/dismissed", dismiss, "owner", "Put notices away", Dismissal, Dismissal),
        Route("GET", "/web/changes", changes, "owner", "Wait for news", None, Change, ("after",)),
    ):
        context.route(route)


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
        label=subject.label,
        summary=shorten(text, 160),
        question=bool(subject.questions),
        status=approval.status,
        delivery=approval.delivery,
        by=approval.by,
        reason=approval.reason,
        decided=iso(approval.decided or approval.created),
    )
