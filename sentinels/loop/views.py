"""A run on the wire."""

from daemon.agents.supervision.model import Outcome
from daemon.base.clock import iso
from daemon.base.masking import mask
from daemon.budget.model import Spend
from daemon.config.model import Profile
from daemon.network.model import Outcome as VisitOutcome
from daemon.network.model import Visit
from daemon.plugin import Model, excerpt
from sentinels.loop.model import Run, Status, StopReason, Turn
from sentinels.loop.outward.reports import PutOffView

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
    kind: str  # left-out
    paths: list[str]
    text: str


class LoopRunView(Model):
    run_id: str
    status: Status
    turns: int
    stop_reason: StopReason | None
    cost_usd: float
    tokens: int
    stop_detail: str | None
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
    started: str
    ended: str | None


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


class Admitted(Model):
    run_id: str
    status: Status


class Diff(Model):
    diff: str


class Steering(Model):
    text: str


def run_view(
    run: Run, spent: Spend, doing: str, put_off: list[PutOffView], *, whole: bool
) -> LoopRunView:
    """Unless it is `whole`, a long goal is shortened."""
    order = run.order
    ending = run.ending if run.status == "ended" else None
    goal = mask(order.goal) if whole else excerpt(order.goal, 500)
    return LoopRunView(
        run_id=run.id,
        status=run.status,
        turns=run.turns,
        stop_reason=ending.reason if ending else None,
        stop_detail=mask(ending.detail) if ending and ending.detail else None,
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
        doing=doing,
        resumes_at=iso(run.resumes_at) if run.resumes_at else None,
        conversation=run.conversation,
        billing=run.billing,
        denied=run.denied,
        put_off=put_off,
        warnings=[WarningView(kind=w.kind, paths=list(w.paths), text=w.text) for w in run.warnings],
        diffstat=run.diffstat or None,
        undoable=list(run.undoable),
        started=iso(run.started),
        ended=iso(run.ended) if run.ended else None,
    )


def visit_view(step: str, visit: Visit) -> VisitView:
    return VisitView(
        host=mask(visit.host.name),
        port=visit.host.port,
        outcome=visit.outcome,
        step=step,
        why=mask(visit.why) or None,
    )


def turn_view(turn: Turn) -> TurnView:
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
