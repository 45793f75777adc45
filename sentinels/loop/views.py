"""A run on the wire."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

from pydantic import Field

from daemon.agents.supervision.model import Outcome
from daemon.base import plain
from daemon.base.clock import iso
from daemon.base.masking import mask
from daemon.base.patch_view import PatchView
from daemon.base.text import visible
from daemon.budget.model import Spend
from daemon.config.model import Profile
from daemon.network.model import Outcome as VisitOutcome
from daemon.network.model import Visit
from daemon.plugin import Model, excerpt
from sentinels.loop import cards
from sentinels.loop.backlog.repeats import repeats
from sentinels.loop.backlog.waits import Cause, Entry
from sentinels.loop.model import Landed, LandingAction, Run, Status, StopReason, Turn
from sentinels.loop.offers import Offer, offers
from sentinels.loop.outward.reports import PutOffView, listed
from sentinels.loop.parts import Loop

GEMINI = "gemini-cli"


class CheckView(Model):
    passed: bool
    exit: int | None
    output: str


class TurnView(Model):
    turn: int
    started: str
    seconds: float
    outcome: Outcome
    reply: str
    error: str | None
    changed: bool
    cost_usd: float
    check: CheckView | None


class WarningView(Model):
    kind: str  # docs/review.md lists them
    paths: list[str]
    text: str


class RefusalView(Model):
    action: LandingAction
    code: str
    text: str


class LoopRunView(Model):
    run_id: str
    status: Status
    turns: int
    stop_reason: StopReason | None
    cost_usd: float
    tokens: int
    stop_detail: str | None
    outcome: str | None  # how it ended, in plain words
    detail_in_words: str | None  # likewise `stopDetail`
    denied_in_words: list[str]
    goal: str
    goal_prompt: str | None  # the goal again, where the agent is Gemini CLI
    agent: str
    model: str | None
    profile: Profile
    cwd: str
    project: str
    worktree: str | None
    branch: str | None
    base: str | None
    confined: bool
    unconfined_because: str | None
    job: str | None
    check: str | None
    max_turns: int
    max_usd: float | None
    doing: str
    resumes_at: str | None
    conversation: str | None
    billing: str
    denied: list[str]
    put_off: list[PutOffView]
    warnings: list[WarningView]
    diffstat: str | None
    undoable: list[str]  # the conversations to give to `changes` and `undo`, newest first
    started: str  # of a task that has not, when it was added
    ended: str | None
    added: str | None  # to the queue
    position: int | None  # in the queue, from 1
    waits_for: Cause | None  # what else than a place keeps it there
    after: str | None
    same_as: str | None  # an earlier run with this goal and project, while neither has ended
    handed_over: str | None = Field(serialization_alias="from")
    handed_over_files: list[str]  # the owner's uncommitted work that it holds
    account: str | None  # the agent's last reply, once the run has ended
    check_passed: bool | None  # after the last turn
    advice: str | None
    to_review: bool
    changed_nothing: bool  # a task that is done all the same
    offers: list[Offer]
    landing: LandingAction | None  # under way
    refusal: RefusalView | None  # of the last landing
    landed: Landed | None
    landed_at: str | None
    landed_note: str | None
    pull_request: str | None


class VisitView(Model):
    host: str
    port: int | None
    outcome: VisitOutcome
    step: str  # that first asked for it
    why: str | None


class LoopRunDetail(LoopRunView):
    hosts: list[VisitView]
    history: list[TurnView]


class LoopRunList(Model):
    runs: list[LoopRunView]
    active: int
    queued: int


class Admitted(Model):
    run_id: str
    status: Status


class Diff(Model):
    diff: str
    by_file: PatchView | None  # in place of `diff`, if that was asked for
    diffstat: str | None
    unknown: str | None  # why an empty diff does not mean that nothing has changed


class Steering(Model):
    text: str


def listing(loop: Loop, runs: Sequence[Run]) -> LoopRunList:
    queue = {entry.run.id: entry for entry in loop.backlog.entries()}
    same = repeats(loop.records)
    return LoopRunList(
        runs=[_run_view(loop, run, queue.get(run.id), same, whole=False) for run in runs],
        active=sum(run.status in ("running", "paused") for run in runs),
        queued=sum(run.status == "queued" for run in runs),
    )


def detail(loop: Loop, run: Run) -> LoopRunDetail:
    # A turn joins the history with its check's result, and never changes afterwards.
    turns = loop.records.turns(run.id)
    judged = turns[:-1] if run.phase == "judge" and run.status != "ended" else turns
    entry = loop.backlog.entry(run.id) if run.status == "queued" else None
    same = {} if run.ended else repeats(loop.records)
    return LoopRunDetail(
        **dict(_run_view(loop, run, entry, same, whole=True)),
        history=[_turn_view(turn) for turn in judged],
        hosts=[_visit_view(*each) for each in loop.records.hosts.visits(run.id)],
    )


def _run_view(
    loop: Loop, run: Run, entry: Entry | None, same: Mapping[str, str], *, whole: bool
) -> LoopRunView:
    """Unless it is `whole`, a long goal and the agent's account are shortened."""
    context, order = loop.context, run.order
    ending = run.ending if run.status == "ended" else None
    goal = mask(order.goal) if whole else excerpt(order.goal, 500)
    is_untouched = entry and not run.conversations
    spent = Spend() if is_untouched else context.budget.spent_by_run(run.id)
    last = next(iter(loop.records.turns(run.id, last=1)), None) if ending else None
    account = run.without_marker(last.reply) if last else ""
    wait = entry.wait if entry else None
    detail = mask(ending.detail) if ending and ending.detail else None
    return LoopRunView(
        run_id=run.id,
        status=run.status,
        turns=run.turns,
        stop_reason=ending.reason if ending else None,
        stop_detail=detail,
        outcome=cards.outcome(run) if ending else None,
        detail_in_words=detail and plain.sentence(detail),
        denied_in_words=list(map(plain.sentence, run.denied)),
        cost_usd=round(spent.usd, 6),
        tokens=spent.tokens,
        goal=goal,
        goal_prompt=goal if order.agent == GEMINI else None,
        agent=order.agent,
        model=order.model,
        profile=order.profile,
        cwd=order.cwd,
        project=run.project,
        worktree=run.worktree,
        branch=run.branch,
        base=run.base,
        confined=order.confined,
        unconfined_because=order.unconfined_because or None,
        job=order.job,
        check=order.check and mask(order.check),
        max_turns=order.max_turns,
        max_usd=order.max_usd,
        doing=entry.doing if entry else cards.doing(run, context.config.zone),
        resumes_at=iso(run.resumes_at) if run.resumes_at else None,
        conversation=run.conversation,
        billing=run.billing,
        denied=run.denied,
        put_off=[] if is_untouched else listed(context, run),
        warnings=[
            WarningView(kind=w.kind, paths=list(w.paths), text=w.text) for w in run.all_warnings
        ],
        diffstat=run.diffstat or None,
        undoable=list(run.undoable),
        started=iso(run.started),
        ended=iso(run.ended) if run.ended else None,
        added=iso(run.added) if run.added else None,
        position=entry.position if entry else None,
        waits_for=wait.cause if wait else None,
        after=order.after,
        same_as=same.get(run.id),
        handed_over=run.handover.conversation if run.handover else None,
        handed_over_files=list(map(visible, run.handover.paths)) if run.handover else [],
        account=(account if whole else excerpt(account, 500)) if account else None,
        check_passed=last.check.passed if last and last.check else None,
        advice=run.advice or None,
        to_review=run.to_review,
        changed_nothing=run.changed_nothing,
        offers=offers(run, context.now(), wait),
        landing=run.landing.action if run.landing else None,
        refusal=RefusalView(**asdict(run.refusal)) if run.refusal else None,
        landed=run.landed,
        landed_at=iso(run.landed_at) if run.landed_at else None,
        landed_note=run.landed_note or None,
        pull_request=run.pull_request,
    )


def _visit_view(step: str, visit: Visit) -> VisitView:
    return VisitView(
        host=mask(visit.host.name),
        port=visit.host.port,
        outcome=visit.outcome,
        step=step,
        why=mask(visit.why) or None,
    )


def _turn_view(turn: Turn) -> TurnView:
    ran = turn.check
    return TurnView(
        turn=turn.number,
        started=iso(turn.started),
        seconds=turn.seconds,
        outcome=turn.outcome,
        reply=turn.reply,
        error=turn.error or None,
        changed=turn.changed,
        cost_usd=turn.usd,
        check=CheckView(passed=ran.passed, exit=ran.status, output=ran.output) if ran else None,
    )
