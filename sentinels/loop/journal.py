"""A run's transitions."""

from dataclasses import replace
from typing import Any

from daemon.plugin import Context, Notice, SessionRef, events, excerpt
from sentinels.loop import cards
from sentinels.loop.changes import RunChanges
from sentinels.loop.model import Ending, Run, Turn
from sentinels.loop.outward.reports import listed
from sentinels.loop.records import Records
from sentinels.loop.settings import Settings


class Journal:
    """Makes each transition in one transaction: the stored run, its event and its notice."""

    def __init__(self, context: Context[Settings], records: Records) -> None:
        self._context = context
        self._records = records
        self._store = context.store
        self.awaited: set[str] = set()  # runs whose job is there to report their end

    def cost(self, run: Run) -> float:
        return round(self._context.budget.spent_by_run(run.id).usd, 6)

    def announce(self, run: Run) -> None:
        order = run.order
        started = events.LoopStarted(
            goal=excerpt(order.goal, 500),
            agent=order.agent,
            cwd=order.cwd,
            project=run.project,
            branch=run.branch,
            job=order.job,
            profile=order.profile,
            max_turns=order.max_turns,
        )
        self._context.emit(started, run.id, None, "running")

    def started(self, run: Run) -> None:
        with self._store.transaction(durable=True):
            self._records.add(run)
            self.announce(run)
            self.show(run)

    def change(self, run_id: str, **values: Any) -> Run:
        """For a change that the progress message shows."""
        with self._store.transaction():
            run = self._records.change(run_id, **values)
            self.show(run)
        return run

    def paused(self, run_id: str, why: str, until: float | None) -> None:
        with self._store.transaction():
            before = self._records.get(run_id).status
            self.change(run_id, status="paused", paused_for=why, resumes_at=until)
            self._context.emit(events.LoopPaused(why=why, until=until), run_id, before, "paused")

    def resumed(self, run_id: str) -> None:
        with self._store.transaction():
            self._records.change(run_id, status="running", paused_for="", resumes_at=None)
            self._context.emit(events.LoopResumed(), run_id, "paused", "running")

    def judged(self, run: Run, turn: Turn, ending: Ending | None) -> None:
        judged = events.LoopTurn(
            turn=turn.number,
            outcome=turn.outcome,
            changed=turn.changed,
            seconds=turn.seconds,
            check=turn.check.status if turn.check else None,
            cost_usd=turn.usd,
            passed=turn.check.passed if turn.check else None,
            error=turn.error or None,
        )
        with self._store.transaction():
            self._records.save_turn(run.id, turn)
            self._records.change(run.id, phase="ready", ending=ending)
            self._context.emit(judged, run.id, conversation=run.conversation)

    def ended(self, run_id: str, changes: RunChanges) -> None:
        context = self._context
        now = context.now()
        with self._store.transaction(durable=True):
            run = self._records.get(run_id)
            assert run.ending
            before = run.status
            detail = " ".join((run.ending.detail, *changes.remarks)).strip()
            run = self.change(
                run_id,
                status="ended",
                ending=replace(run.ending, detail=detail),
                ended=now,
                diffstat=changes.diffstat,
                undoable=changes.undoable,
                paused_for="",
                resumes_at=None,
            )
            assert run.ending
            self._records.save_diff(run.id, changes.diff)
            self.leave_conversation(run)
            context.emit(self._ended_event(run, run.ending), run.id, before, "ended")
            self._tell_of_end(run, run.ending)
            self._records.forget(now - context.config.logs.retention)

    def _ended_event(self, run: Run, ending: Ending) -> events.LoopEnded:
        return events.LoopEnded(
            goal=excerpt(run.order.goal, 500),
            stop_reason=ending.reason,
            stop_detail=ending.detail,
            turns=run.turns,
            cost_usd=self.cost(run),
            branch=run.branch,
            diffstat=run.diffstat,
            denied=tuple(run.denied),
            left_out=tuple(run.left_out),
            agent=run.order.agent,
            project=run.project,
            job=run.order.job,
            billing=run.billing,
        )

    def _tell_of_end(self, run: Run, ending: Ending) -> None:
        agent = run.order.agent
        newly_logged_out = ending.reason == "login-expired" and self.set_login(agent, ok=False)
        if run.id not in self.awaited:
            turns = self._records.turns(run.id, last=1)
            offers = self._context.checkpoints.buttons
            put_off = [call.text for call in listed(self._context, run)]
            self._context.notify(cards.last_message(run, turns, self.cost(run), offers, put_off))
        elif newly_logged_out:
            title = f"{agent} needs a login; its jobs are held until then"
            self._context.notify(Notice(title=title, text=ending.detail, priority="important"))

    def leave_conversation(self, run: Run) -> None:
        if run.session:
            ref = SessionRef(
                agent=run.order.agent, session=run.session, cwd=run.workdir, run=run.id
            )
            self._context.reports.ended(ref, "the run has left it")

    def set_login(self, agent: str, *, ok: bool) -> bool:
        """Remember whether the agent's login works. Returns True if that is news."""
        key = f"loop:login-expired:{agent}"
        expired = None if ok else True
        if self._store.get(key) == expired:
            return False
        self._store.put(key, expired)
        return True

    def show(self, run: Run) -> None:
        """Post or edit the run's progress message. A job's run has none."""
        if not run.order.job:
            turns = self._records.turns(run.id, last=1)
            card = cards.progress(run, turns, self.cost(run), self._context.config.zone)
            self._context.notices.post(self._context.name, card, closed=run.status == "ended")
