"""Asking for approvals, waiting on them, and deciding them."""

from typing import Literal

from pydantic import Field

from daemon.api.routing import Request, Route
from daemon.approvals.card import card
from daemon.approvals.model import Approval, Delivery, Status
from daemon.base.calls import Call
from daemon.base.clock import iso
from daemon.base.errors import Invalid, NotFound
from daemon.base.masking import mask_card
from daemon.base.wire import Model
from daemon.config.fields import parse_duration
from daemon.gate.model import ScriptRequest
from daemon.policy.granted import RuleScope
from daemon.runtime.wiring import Core

LONGEST_WAIT = 3600


class ApprovalRequest(Model):
    tool: Literal["shell", "read", "write", "fetch", "ask"]
    command: str | None = None
    path: str | None = None
    url: str | None = None
    text: str | None = None
    cwd: str = Field("", max_length=4096)
    conversation: str | None = Field(None, max_length=200)
    key: str | None = Field(None, max_length=200)
    timeout: float | str | None = None


class QuestionView(Model):
    text: str
    options: list[str]
    notes: list[str]
    multiple: bool


class ApprovalView(Model):
    id: str
    status: Status
    by: str | None
    reason: str | None
    delivery: Delivery
    kind: str
    tool: str
    title: str
    command: str = Field(description="The command, diff, plan or question, with secrets masked")
    language: str
    why: str
    caution: str
    rules: list[str]
    questions: list[QuestionView]
    agent: str
    host: str
    project: str
    cwd: str
    conversation: str | None
    created: str
    expires: str


class ApprovalList(Model):
    approvals: list[ApprovalView]


class Decision(Model):
    allow: bool
    reason: str | None = None
    remember: RuleScope | None = Field(None, description="Also add the approval's `rules`")
    answers: list[str] | None = Field(None, description="For a question: one text for each")


def view(approval: Approval) -> ApprovalView:
    subject = approval.subject
    return ApprovalView.model_validate(
        vars(subject)
        | vars(approval)
        | {
            "title": card(approval).title,
            "command": subject.body,
            "questions": [vars(question) for question in subject.questions],
            "created": iso(approval.created),
            "expires": iso(approval.expires),
        }
    )


def register(core: Core) -> None:
    async def ask(request: Request) -> ApprovalView:
        body = await request.body(ApprovalRequest)
        try:
            timeout = None if body.timeout is None else parse_duration(body.timeout)
        except ValueError as error:
            raise Invalid(f"timeout: {error}") from None
        petition = ScriptRequest(
            asker=request.principal.name,
            host=request.principal.host,
            session=body.conversation,
            key=body.key,
            timeout=timeout,
        )
        needed = {"shell": "command", "fetch": "url", "ask": "text"}.get(body.tool, "path")
        if not (content := getattr(body, needed) or "").strip():
            raise Invalid(f"{needed}: required for the tool {body.tool!r}")
        if not petition.host:
            await core.env_files.learn(body.cwd)
        if body.tool == "ask":
            masked = await core.workers.masked(mask_card, content)
            return view(core.scripts.ask(content, petition, body.cwd, masked=masked))
        if not body.cwd.startswith("/"):
            raise Invalid("cwd: an absolute path is required")
        call = Call(
            kind=body.tool,
            tool=body.tool,
            cwd=body.cwd,
            command=content if needed == "command" else "",
            url=content if needed == "url" else "",
            paths=(content,) if needed == "path" else (),
        )
        examined = await core.scripts.examine(call, petition)
        return view(core.scripts.submit(call, petition, examined))

    def own(request: Request) -> Approval:
        approval, principal = core.approvals.get(request.params["id"]), request.principal
        if principal.role != "owner" and approval.asker != principal.name:
            raise NotFound(f"there is no approval {approval.id!r}")
        return approval

    async def poll(request: Request) -> ApprovalView:
        patience = request.number("wait", 0, LONGEST_WAIT)
        return view(await core.approvals.settled(own(request).id, patience))

    async def withdraw(request: Request) -> ApprovalView:
        if (approval := own(request)).delivery == "none":
            core.approvals.cancel(approval.id, "asker", "the asker has withdrawn it")
        return view(core.approvals.get(approval.id))

    async def listing(request: Request) -> ApprovalList:
        status = request.raw.query.get("status")
        if status not in (None, "pending", "allowed", "denied", "expired", "cancelled"):
            raise Invalid("status must be pending, allowed, denied, expired or cancelled")
        if status == "pending":
            return ApprovalList(approvals=[view(a) for a in core.approvals.pending()])
        rows = await core.store.read(
            "SELECT * FROM approvals WHERE status = coalesce(?, status) "
            "ORDER BY rowid DESC LIMIT ?",
            (status, int(request.number("limit", 100, 1000))),
        )
        return ApprovalList(approvals=[view(Approval.from_row(row)) for row in rows])

    async def decide(request: Request) -> ApprovalView:
        body, approval_id, by = (
            await request.body(Decision),
            request.params["id"],
            request.principal.by,
        )
        if body.allow and body.answers:
            return view(core.cards.answer_in_words(approval_id, body.answers, by))
        if body.allow and body.remember:
            return view(core.cards.allow_with_rule(approval_id, body.remember, by))
        return view(
            core.approvals.decide(approval_id, allow=body.allow, by=by, reason=body.reason or "")
        )

    one = ApprovalView
    for route in (
        Route("POST", "/approvals", ask, "agent", "Ask for an approval", ApprovalRequest, one),
        Route("GET", "/approvals/{id}", poll, "agent", "Wait for one", reply=one, query=("wait",)),
        Route("DELETE", "/approvals/{id}", withdraw, "agent", "Withdraw one", reply=one),
        Route(
            "GET",
            "/approvals",
            listing,
            "owner",
            "List them",
            None,
            ApprovalList,
            ("status", "limit"),
        ),
        Route("POST", "/approvals/{id}/decision", decide, "owner", "Decide one", Decision, one),
    ):
        core.server.add(route)
