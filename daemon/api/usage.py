"""The hub's side of daemon/usage_client.py: takes the usage that other machines report."""

from typing import Annotated, Any

from pydantic import Field

from daemon.api.routing import Request, Route
from daemon.base.wire import Model
from daemon.budget.transcripts import Piece, TranscriptFormat, Transcripts, reported_name
from daemon.conversations.model import SessionRef
from daemon.conversations.registry import Conversations
from daemon.usage_client import FILES_AT_ONCE, ROWS

Position = Annotated[int, Field(ge=0, lt=2**63)]


class UsageFormat(Model):
    needles: list[str] = Field(description="Only a line that contains one of these is sent")
    fields: list[str] = Field(description="The dotted paths that are sent of it")
    companions: list[str] = Field(description="Glob patterns for the files of subagents")


class UsagePiece(Model):
    path: str
    inode: Position
    size: Position
    start: Position = 0
    end: Position = Field(0, description="With no end, this only asks for the position")
    rows: list[dict[str, Any]] = Field(default_factory=list, max_length=ROWS)


class UsageReport(Model):
    session: str = Field(min_length=1)
    cwd: str = ""
    pieces: list[UsagePiece] = Field(max_length=FILES_AT_ONCE)
    complete: str = Field("", description="A transcript that was sent whole, companions included")


class UsagePositions(Model):
    positions: list[int] = Field(description="For each piece, where the next of its file starts")


def usage_routes(
    agent: str, form: TranscriptFormat, transcripts: Transcripts, conversations: Conversations
) -> list[Route]:
    async def describe(_: Request) -> UsageFormat:
        needles = [needle.decode() for needle in form.needles]
        return UsageFormat(
            needles=needles, fields=list(form.fields), companions=list(form.companions)
        )

    async def receive(request: Request) -> UsagePositions:
        report = await request.body(UsageReport)
        sender = request.principal
        ref = SessionRef(agent=agent, session=report.session, cwd=report.cwd, host=sender.host)
        who = conversations.find(ref) or conversations.meet(ref)
        positions = [
            await transcripts.receive(
                who, reported_name(sender.name, piece.path), Piece(**dict(piece)), form
            )
            for piece in report.pieces
        ]
        if report.complete:
            await transcripts.settle(who, reported_name(sender.name, report.complete))
        return UsagePositions(positions=positions)

    path = f"/hooks/{agent}/usage"
    return [
        Route("GET", path, describe, "agent", "What to send of a transcript", None, UsageFormat),
        Route("POST", path, receive, "agent", "Report usage", UsageReport, UsagePositions),
    ]
