"""A run's transitions."""

from dataclasses import replace
from typing import Any

from daemon.plugin import Context, SessionRef, events, excerpt
from sentinels.loop.changes import RunChanges
from sentinels.loop.messages import Messages
from sentinels.loop.model import Ending, Landed, Landing, Refused, Run, Turn
from sentinels.loop.records import Records
from sentinels.loop.settings import Settings


class Journal:
    """Makes each transition in one transaction: the stored run, its event and its notice."""

    def __init__(self, context: Context[Settings], records: Records) -> None:
        self._context = context
        self._records = records
        self._store = context.store
        self.messages = Messages(context, records)
        self.awaited: set[str] = set()  # runs whose job is there to report their end

    def cost(self, run: Run) -> float:
        return round(self._context.budget.spent_by_run(run.id).usd, 6)

    def announce_task(self, run: Run) -> None:
        order = run.order
        queued = events.LoopQueued(
            goal=excerpt(order.goal, 500),
            agent=order.agent,
            project=run.project,
            base=run.base,
            after=order.after,
            handed_over=run.handover.conversation if run.handover else None,
            job=order.job,
        )
        self._context.emit(queued, run.id, None, "queued")

    def queued(self, run: Run) -> Run:
        run = replace(run, status="queued", added=run.started)
        with self._store.transaction(durable=True):
            self._records.add(run)
            self._records.place_in_queue(run.id)
            self.announce_task(run)
        return run

    def moved(self, run_id: str, position: int, by: str) -> None:
        with self._store.transaction(durable=True):
            self._records.place_in_queue(run_id, position)
            self._context.emit(events.LoopMoved(by=by, position=position), run_id)

    def held(self, run_id: str, why: str) -> None:
        with self._store.transaction(durable=True):
            self._records.change(run_id, held=why)
            self._context.emit(events.LoopHeld(why=why), run_id)

    def released(self, run: Run, by: str) -> Run:
        """Each release lifts one cause: first the hold, then the wait for a run that failed."""
        with self._store.transaction(durable=True):
            self._context.emit(events.LoopReleased(by=by), run.id)
            return self._records.change(run.id, held="", released=run.released or not run.held)

    def reassigned(self, run: Run, agent: str) -> Run:
        own = run.order.agent
        first = run.instead_of or own
        others = tuple(name for name in (own, *run.order.stand_ins) if name != agent)
        why = "needs a login" if run.paused_for == "login" else "is at a limit"
        with self._store.transaction():
            self.leave_conversation(run)
            event = events.LoopReassigned(agent=agent, instead_of=own, why=f"{own} {why}")
            self._context.emit(event, run.id)
            return self._records.change(
                run.id,
                order=replace(run.order, agent=agent, stand_ins=others),
                instead_of="" if agent == first else first,
                handle=None,
                session=None,
                billing="unknown",
                retries=0,
                resumes_at=None,
            )

    def left_queue(self, run_id: str) -> Run:
        with self._store.transaction(durable=True):
            run = self.change(run_id, status="running", started=self._context.now(), was=None)
            self.announce(run, "queued")
        return run

    def announce(self, run: Run, before: str | None = None) -> None:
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
        self._context.emit(started, run.id, before, "running")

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

    def show(self, run: Run) -> None:
        self.messages.progress(run)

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

    def ended(self, run_id: str, changes: RunChanges) -> Run:
        context = self._context
        now = context.now()
        with self._store.transaction(durable=True):
            run = self._records.get(run_id)
            assert run.ending
            before = run.status
            detail = " ".join((run.ending.detail, *changes.remarks)).strip()
            run = self._records.change(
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
            context.emit(self._ended_event(run, run.ending), run.id, before, "ended")
            if before != "queued":  # else the owner has cancelled it, and needs no word of that
                self.leave_conversation(run)
                self.show(run)
                self.messages.ended(run, job_reports=run.id in self.awaited)
            self._records.forget(now - context.config.logs.retention, now)
        return run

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
            warnings=tuple(dict.fromkeys(warning.kind for warning in run.all_warnings)),
        )

    def continued(self, run: Run, words: str, by: str) -> Run:
        """`run` is as it is to be stored."""
        with self._store.transaction(durable=True):
            self._records.save(run)
            self._records.place_in_queue(run.id, 1)
            event = events.LoopContinued(by=by, text=excerpt(words, 500))
            self._context.emit(event, run.id, "ended", "queued")
            self.messages.changed(run)
        return run

    def not_continued(self, was: Run) -> Run:
        """Put a run back as it had ended."""
        assert was.ending
        with self._store.transaction(durable=True):
            self._records.save(was)
            self._context.emit(self._ended_event(was, was.ending), was.id, "queued", "ended")
            self.messages.changed(was)
        return was

    def landing(self, run_id: str, landing: Landing) -> Run:
        with self._store.transaction(durable=True):
            run = self._records.change(run_id, landing=landing, refusal=None)
            self._context.emit(events.LoopLanding(action=landing.action, by=landing.by), run.id)
            self.messages.changed(run)
        return run

    def landed(
        self, run_id: str, landing: Landing, landed: Landed | None, note: str, **values: Any
    ) -> Run:
        """`values` are other fields of the run that change with it."""
        with self._store.transaction(durable=True):
            before = self._records.get(run_id).landed
            run = self._records.change(
                run_id,
                landing=None,
                refusal=None,
                landed=landed,
                landed_at=self._context.now() if landed else None,
                landed_note=note,
                **values,
            )
            event = events.LoopLanded(action=landing.action, by=landing.by, note=note)
            self._context.emit(event, run.id, before, landed)
            self.messages.landing_is_over(run, landing)
        return run

    def not_landed(self, run_id: str, landing: Landing, code: str, why: str) -> Run:
        refusal = Refused(action=landing.action, code=code, text=why)
        with self._store.transaction(durable=True):
            run = self._records.change(run_id, landing=None, refusal=refusal)
            event = events.LoopNotLanded(action=landing.action, code=code, why=excerpt(why, 500))
            self._context.emit(event, run.id)
            self.messages.landing_is_over(run, landing)
        return run

    def leave_conversation(self, run: Run) -> None:
        if run.session:
            ref = SessionRef(
                agent=run.order.agent, session=run.session, cwd=run.workdir, run=run.id
            )
            self._context.reports.ended(ref, "the run has left it")
