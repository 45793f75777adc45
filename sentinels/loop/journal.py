"""A run's transitions. Each stores its state, its event and its notice together."""

from typing import Any

from daemon.plugin import Context, Notice, SessionRef, excerpt
from sentinels.loop import cards
from sentinels.loop.model import Order, Run, Turn
from sentinels.loop.records import Records


class Journal:
    def __init__(self, context: Context, records: Records) -> None:
        self._context, self._records, self._store = context, records, context.store
        self.awaited: set[str] = set()  # runs whose job is there to report their end

    def cost(self, run: Run) -> float:
        return round(self._context.budget.spent_by_run(run.id).usd, 6)

    def announce(self, run_id: str, order: Order, project: str, branch: str | None) -> None:
        self._context.emit(
            "loop.started", run_id, None, "running", goal=excerpt(order.goal, 500),
            agent=order.agent, cwd=order.cwd, project=project, branch=branch, job=order.job,
            profile=order.profile, maxTurns=order.max_turns,
        )  # fmt: skip

    def started(self, run: Run) -> None:
        with self._store.transaction(durable=True):
            self._records.add(run)
            self.announce(run.id, run.order, run.project, run.branch)
            self.show(run)

    def change(self, run_id: str, **values: Any) -> Run:
        """For a change that the progress message shows."""
        with self._store.transaction():
            run = self._records.change(run_id, **values)
            self.show(run)
        return run

    def paused(self, run_id: str, why: str, until: float | None, **values: Any) -> None:
        with self._store.transaction():
            before = self._records.get(run_id).status
            self.change(run_id, status="paused", paused_for=why, resumes_at=until, **values)
            self._context.emit("loop.paused", run_id, before, "paused", why=why, until=until)

    def resumed(self, run_id: str) -> None:
        with self._store.transaction():
            self._records.change(run_id, status="running", paused_for="", resumes_at=None)
            self._context.emit("loop.resumed", run_id, "paused", "running")

    def judged(self, run: Run, turn: Turn, **values: Any) -> None:
        with self._store.transaction():
            self._records.save_turn(run.id, turn)
            self._records.change(run.id, phase="ready", **values)
            self._context.emit(
                "loop.turn", run.id, conversation=run.conversation, turn=turn.number,
                outcome=turn.outcome, changed=turn.changed, seconds=turn.seconds,
                check=turn.check and turn.check.status, costUsd=turn.usd,
                passed=turn.check and turn.check.passed, error=turn.error or None,
            )  # fmt: skip

    def ended(self, run_id: str, diffstat: str, diff: str) -> None:
        context, now = self._context, self._context.now()
        with self._store.transaction(durable=True):
            before = self._records.get(run_id).status
            run = self.change(
                run_id, status="ended", ended=now, diffstat=diffstat, paused_for="", resumes_at=None
            )
            assert run.ending
            order, usd = run.order, self.cost(run)
            self._records.save_diff(run.id, diff)
            self.leave_conversation(run)
            context.emit(
                "loop.ended", run.id, before, "ended", goal=excerpt(order.goal, 500),
                stopReason=run.ending.reason, stopDetail=run.ending.detail, turns=run.turns,
                costUsd=usd, branch=run.branch, diffstat=diffstat, denied=run.denied,
                agent=order.agent, project=run.project, job=order.job, billing=run.billing,
            )  # fmt: skip
            news = run.ending.reason == "login-expired" and self.set_login(order.agent, ok=False)
            if run.id not in self.awaited:
                context.notify(cards.last_message(run, self._records.turns(run.id, 1), usd))
            elif news:
                title = f"{order.agent} needs a login; its jobs are held until then"
                context.notify(Notice(title=title, text=run.ending.detail, priority="important"))
            self._records.forget(now - context.config.logs.retention)

    def leave_conversation(self, run: Run) -> None:
        if run.session:
            who = SessionRef(
                agent=run.order.agent, session=run.session, cwd=run.workdir, run=run.id
            )
            self._context.reports.ended(who, "the run has left it")

    def set_login(self, agent: str, *, ok: bool) -> bool:
        """True if that is news."""
        key, expired = f"loop:login-expired:{agent}", None if ok else True
        if news := bool(self._store.get(key) != expired):
            self._store.put(key, expired)
        return news

    def show(self, run: Run) -> None:
        if not run.order.job:
            turns, zone = self._records.turns(run.id, 1), self._context.config.zone
            card = cards.progress(run, turns, self.cost(run), zone)
            self._context.notices.post(self._context.name, card, closed=run.status == "ended")
