"""Asking for approvals, waiting on them, and deciding them."""

from dataclasses import dataclass
from typing import Literal, get_args

from pydantic import Field

from daemon.api.routing import Request, Route
from daemon.api.topic import Topic
from daemon.approvals.actions import CardActions
from daemon.approvals.card import note, outcome, title, while_put_off
from daemon.approvals.ledger import Approvals
from daemon.approvals.model import Approval, Delivery, Result, Status
from daemon.base import plain
from daemon.base.calls import Call
from daemon.base.clock import iso
from daemon.base.errors import Invalid, NotFound
from daemon.base.masking import mask, mask_card
from daemon.base.wire import Model
from daemon.config.fields import parse_duration
from daemon.conversations.env_files import EnvFiles
from daemon.execution.workers import Workers
from daemon.gate.model import ScriptRequest
from daemon.gate.scripts import ScriptGate
from daemon.gate.waiting_hooks import WaitingHooks
from daemon.policy.granted import RuleScope

LONGEST_WAIT = 3600

_FIELD_OF_TOOL = {
    "shell": "command",
    "read": "path",
    "write": "path",
    "fetch": "url",
    "ask": "text",
}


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
    waits: bool = Field(False, description="The asker polls with an agent's token to the end")


class QuestionView(Model):
    text: str
    options: list[str]
    notes: list[str]
    multiple: bool


class ChoiceView(Model):
    name: str
    label: str


class ApprovalView(Model):
    id: str
    status: Status
    by: str | None
    reason: str | None
    delivery: Delivery
    kind: str
    tool: str
    title: str
    name: str = Field(description="Who asks: the conversation's task, project, agent and branch")
    command: str = Field(description="The command, diff, plan or question, with secrets masked")
    language: str
    agents_reason: str = Field(description="The agent's own words, which nothing has checked")
    stakes: list[str] = Field(description="What nightdesk has found the call to do, in paragraphs")
    why: str
    why_in_words: str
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
    put_off_at: str | None = Field(description="When it is put off instead, if still unanswered")
    message: str = Field(description="What has come of it so far, in words. Empty while pending")
    run: str
    put_off: bool = Field(description="No hook waits for it, and its card makes no sound")
    note: str = Field(description="Once put off: what it stands on, and what an answer would do")
    choices: list[ChoiceView] = Field(description="Ways to allow it. A plain allow is the first")
    choice: str = Field(description="The name of the one that was taken")
    result: Result | None = Field(description="Of a run's outward call, once it is allowed")
    output: str = Field(description="The end of that call's output, with secrets masked")


class ApprovalList(Model):
    approvals: list[ApprovalView]


class Decision(Model):
    allow: bool
    reason: str | None = None
    remember: RuleScope | None = Field(None, description="Also add the approval's `rules`")
    answers: list[str] | None = Field(None, description="For a question: one text for each")
    choice: str | None = Field(None, description="The name of one of the approval's `choices`")


@dataclass(frozen=True, kw_only=True)
class ApprovalsTopic(Topic):
    approvals: Approvals
    cards: CardActions
    scripts: ScriptGate
    waiting_hooks: WaitingHooks
    env_files: EnvFiles
    workers: Workers

    def routes(self) -> list[Route]:
        return [
            Route(
                "POST",
                "/approvals",
                self._ask,
                access="agent",
                summary="Ask for an approval",
                body=ApprovalRequest,
                reply=ApprovalView,
            ),
            Route(
                "GET",
                "/approvals/{id}",
                self._poll,
                access="agent",
                summary="Wait for one",
                query=("wait",),
                reply=ApprovalView,
            ),
            Route(
                "DELETE",
                "/approvals/{id}",
                self._withdraw,
                access="agent",
                summary="Withdraw one",
                reply=ApprovalView,
            ),
            Route(
                "GET",
                "/approvals",
                self._list,
                access="owner",
                summary="List them",
                query=("status", "limit"),
                reply=ApprovalList,
            ),
            Route(
                "POST",
                "/approvals/{id}/decision",
                self._decide,
                access="owner",
                summary="Decide one",
                body=Decision,
                reply=ApprovalView,
            ),
            Route(
                "POST",
                "/approvals/{id}/later",
                self._put_off,
                access="owner",
                summary="Put one off",
                reply=ApprovalView,
            ),
        ]

    async def _ask(self, request: Request) -> ApprovalView:
        body = await request.body(ApprovalRequest)
        terms = ScriptRequest(
            asker=request.principal.name,
            host=request.principal.host,
            session=body.conversation,
            key=body.key,
            timeout=_timeout(body),
            waits=body.waits,
        )
        content = _content(body)
        if not terms.host:
            await self.env_files.learn(body.cwd)
        if body.tool == "ask":
            masked = await self.workers.masked(mask_card, content)
            return self._callers_view(
                request, self.scripts.ask(content, terms, body.cwd, masked=masked)
            )
        if not body.cwd.startswith("/"):
            raise Invalid("cwd: an absolute path is required")
        call = Call(
            kind=body.tool,
            tool=body.tool,
            cwd=body.cwd,
            command=content if body.tool == "shell" else "",
            url=content if body.tool == "fetch" else "",
            paths=(content,) if body.tool in ("read", "write") else (),
        )
        examined = await self.scripts.examine(call, terms)
        return self._callers_view(request, self.scripts.submit(call, terms, examined))

    async def _poll(self, request: Request) -> ApprovalView:
        patience = request.number("wait", 0, LONGEST_WAIT)
        approval = self._callers_own(request)
        is_owed = approval.delivery == "awaited" and approval.subject.call is None
        if not is_owed or request.principal.role == "owner":
            return self._callers_view(request, await self.approvals.settled(approval.id, patience))
        with self.waiting_hooks.connected(approval):
            approval = await self.approvals.settled(approval.id, patience)
        if approval.status != "pending" and approval.delivery == "awaited":
            self.approvals.taken(approval)
        return self._callers_view(request, self.approvals.get(approval.id))

    async def _withdraw(self, request: Request) -> ApprovalView:
        approval = self._callers_own(request)
        self.scripts.withdraw(approval)
        return self._callers_view(request, self.approvals.get(approval.id))

    def _callers_view(self, request: Request, approval: Approval) -> ApprovalView:
        """The stakes tell of files that the daemon can read, and an asker perhaps cannot."""
        view = self._view(approval)
        return view if request.principal.role == "owner" else view.model_copy(update={"stakes": []})

    def _callers_own(self, request: Request) -> Approval:
        """The approval in the path. To an agent, that of another token does not exist."""
        approval = self.approvals.get(request.params["id"])
        caller = request.principal
        if caller.role != "owner" and approval.asker != caller.name:
            raise NotFound(f"there is no approval {approval.id!r}")
        return approval

    async def _list(self, request: Request) -> ApprovalList:
        status = request.raw.query.get("status")
        if status is not None and status not in get_args(Status):
            raise Invalid("status must be pending, allowed, denied, expired or cancelled")
        if status == "pending":
            found = self.approvals.pending()
        else:
            found = await self.approvals.latest(status, int(request.number("limit", 100, 1000)))
        return ApprovalList(approvals=[self._view(approval) for approval in found])

    async def _decide(self, request: Request) -> ApprovalView:
        body = await request.body(Decision)
        approval_id = request.params["id"]
        by = request.principal.by
        if body.allow and body.answers:
            return self._view(self.cards.answer_in_words(approval_id, body.answers, by))
        if body.allow and body.remember:
            return self._view(self.cards.allow_with_rule(approval_id, body.remember, by))
        decided = self.approvals.decide(
            approval_id, allow=body.allow, by=by, reason=body.reason or "", choice=body.choice or ""
        )
        return self._view(decided)

    async def _put_off(self, request: Request) -> ApprovalView:
        return self._view(self.approvals.put_off(request.params["id"], request.principal.by))

    def _view(self, approval: Approval) -> ApprovalView:
        subject = approval.subject
        notes = (mask(note(approval)), while_put_off(approval))
        put_off_at = self.approvals.put_off_at(approval)
        return ApprovalView.model_validate(
            vars(subject)
            | vars(approval)
            | {
                "title": title(subject),
                "name": subject.name,
                "why_in_words": plain.sentence(subject.why),
                "put_off_at": None if put_off_at is None else iso(put_off_at),
                "message": "" if approval.status == "pending" else outcome(approval),
                "command": subject.body,
                "questions": [vars(question) for question in subject.questions],
                "choices": [vars(choice) for choice in subject.choices],
                "note": "\n".join(filter(None, notes)),
                "created": iso(approval.created),
                "expires": iso(approval.expires),
            }
        )


def _timeout(body: ApprovalRequest) -> float | None:
    try:
        return None if body.timeout is None else parse_duration(body.timeout)
    except ValueError as error:
        raise Invalid(f"timeout: {error}") from None


def _content(body: ApprovalRequest) -> str:
    """What is asked about: the one field that the body's tool needs."""
    needed = _FIELD_OF_TOOL[body.tool]
    content: str = getattr(body, needed) or ""
    if not content.strip():
        raise Invalid(f"{needed}: required for the tool {body.tool!r}")
    return content
