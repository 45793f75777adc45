"""Rules on the calls that agent bridges bring."""

import sqlite3
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from daemon.approvals.ledger import Approvals
from daemon.approvals.model import Approval, Hold
from daemon.base.calls import Call
from daemon.base.masking import excerpt
from daemon.budget.service import Budget
from daemon.config.model import Live
from daemon.conversations.model import Conversation, SessionRef, find_project
from daemon.conversations.open_calls import OpenCalls
from daemon.conversations.registry import Conversations
from daemon.gate import disposition
from daemon.gate.asking import Asking
from daemon.gate.desk import Desk
from daemon.gate.holding import Holding
from daemon.gate.model import Hook, HookConnection, Ruling, RunRules
from daemon.gate.pairing import GateRequest, Pairing
from daemon.gate.reports import Reports
from daemon.gate.verdicts import Judge, Prepared
from daemon.gate.waiting_hooks import WaitingHooks
from daemon.policy.model import Asker, NeedsTime, Verdict
from daemon.store.database import Row, Store


@dataclass
class Gate:
    """Both `before_call` and `permission` may be asked again for the same request, at any time."""

    store: Store
    conversations: Conversations
    reports: Reports
    calls: OpenCalls
    approvals: Approvals
    judge: Judge
    holding: Holding
    presence: WaitingHooks
    asking: Asking
    budget: Budget
    desk: Desk
    live: Live

    def __post_init__(self) -> None:
        self._runs: dict[str, RunRules] = {}
        self._pairing = Pairing(self.conversations, self.calls, self.approvals, self.presence)

    def govern(self, run: str, rules: RunRules) -> Callable[[], object]:
        """Judge a run's calls by these rules, until the returned function is called."""
        self._runs[run], self.budget.origins[run] = rules, rules.origin
        return lambda: (self._runs.pop(run, None), self.budget.origins.pop(run, None))

    def adopt(self, run: str, allow: Sequence[str]) -> None:
        """Add the owner's allow rules from the agent's own settings, until the next `govern`."""
        if rules := self._runs.get(run):
            self._runs[run] = replace(rules, adopted=tuple(allow))

    def governs(self, run: str) -> bool:
        return run in self._runs

    async def before_call(self, speaker: SessionRef, call: Call, hook: Hook) -> Ruling:
        """For the hook that fires before every call, in every permission mode."""
        return await self._rule(GateRequest(speaker, call, hook, prompting=False))

    async def permission(self, speaker: SessionRef, call: Call, hook: Hook) -> Ruling:
        """For the hook that fires where the agent would ask a person."""
        return await self._rule(GateRequest(speaker, call, hook, prompting=True))

    async def blocked(
        self, speaker: SessionRef, call: Call, hook: Hook, reason: str, *, may_retry: bool
    ) -> Ruling:
        """For the hook that fires when the agent's own safety check has refused a call.

        While the owner is away they are asked, if `may_retry`. An allow means that the agent should
        make the call again, and that `before_call` will then allow it.
        """
        case = GateRequest(
            speaker, call, replace(hook, terminal="over", unasked="none"), prompting=True
        )
        if not self._pairing.is_asked_again(case):
            ask = may_retry and self.desk.away
            if not self.reports.call_blocked(speaker, call, hook.call_id, reason, stays_open=ask):
                return Ruling(outcome="pass")
        return await self._rule(case)

    async def owners_word(self, who: Conversation, line: HookConnection) -> str:
        """For a hook that can wake a stopped agent: the owner's next message, or "" if none."""
        return await self.holding.for_owners_word(who, line)

    async def _rule(self, case: GateRequest) -> Ruling:
        if not case.speaker.session:
            return await self._unrecorded(case, "the hook's payload names no session")
        try:
            return await self._rule_on_record(case)
        except sqlite3.Error as error:
            if case.hook.line.polling:
                raise  # the client retries, so a call that waits outlasts a full disk
            return await self._unrecorded(case, f"its database cannot be written: {error}")

    async def _rule_on_record(self, case: GateRequest) -> Ruling:
        prepared: Prepared | None = None
        while True:
            if self._paused(case) and not await self._sit_out_pause(case):
                return self._refuse_paused(case)
            try:
                with self.store.transaction():
                    who = self.reports.working(case.speaker)
                    row, result = self._consider(case, who, prepared)
            except NeedsTime:
                who = self.conversations.meet(case.speaker)
                prepared = await self.judge.prepare(case.call, who, self._asker(case, who))
                continue
            if isinstance(result, Approval):
                ruling = await self.asking.await_answer(case, row, result)
                if ruling is None:
                    prepared = None
                    continue
                result = ruling
            return replace(result, conversation=who.id)

    def _paused(self, case: GateRequest) -> bool:
        """A call that is already before the owner is theirs to decide, pause or not."""
        if not self.desk.paused:
            return False
        who, request = self.conversations.find(case.speaker), case.hook.line.request
        alike = self.calls.alike(who.id, case.speaker.actor, case.call.fingerprint) if who else []
        if case.prompting:
            return not alike  # otherwise it came by before the pause
        return not any(request and row["request"] == request and row["approval"] for row in alike)

    async def _sit_out_pause(self, case: GateRequest) -> bool:
        if not case.hook.line.polling:
            who = self.reports.working(case.speaker)
            self.conversations.note(who, "call.held", why="pause")
        return await self.holding.while_paused(case.hook.line)

    def _refuse_paused(self, case: GateRequest) -> Ruling:
        ruling = Ruling(outcome="deny", reason="The owner has paused all work.", by="pause")
        with self.store.transaction():
            who = self.reports.working(case.speaker)
            self._record(case, who, None, Verdict(verdict="deny", reason=ruling.reason), "deny")
        return replace(ruling, conversation=who.id)

    def _consider(
        self, case: GateRequest, who: Conversation, prepared: Prepared | None
    ) -> tuple[Row, Ruling | Approval]:
        row, first = self._pairing.pair(case, who)
        if row["approval"]:
            earlier = self.approvals.get(row["approval"])
            given_up = earlier.status == "cancelled" and earlier.by in ("agent", "budget")
            if not given_up:
                return row, earlier
        verdict = self.judge.verdict(case.call, who, self._asker(case, who), prepared)
        if self._is_allowed_retry(case, who, verdict):
            verdict = Verdict(verdict="allow", reason="the owner allowed it", harmless=True)
        refusal = self._refusal(who)
        way, hold = self._way(case, verdict, granted_before=row["granted"])
        if refusal:
            way = "deny"
        if first:
            self._record(case, who, row["id"], verdict, way)
        if way == "hold":
            shown, rules = self.judge.subject(case.call, prepared), self._runs.get(who.run)
            return row, self.asking.open_card(
                case, who, row, verdict=verdict, shown=shown, hold=hold, rules=rules
            )
        if way == "deny":
            self.calls.remove(row["id"])
        elif way == "allow":
            self.calls.update(row["id"], granted=True)
        return row, refusal or Ruling(outcome=way, reason=verdict.reason)

    def _is_allowed_retry(self, case: GateRequest, who: Conversation, verdict: Verdict) -> bool:
        if case.prompting or verdict.harmless or verdict.verdict == "deny":
            return False
        return self.calls.take_retry(who.id, case.speaker.actor, case.call.fingerprint)

    def _asker(self, case: GateRequest, who: Conversation) -> Asker:
        rules = self._runs.get(who.run)
        return Asker(
            project=who.project,
            host=who.host,
            home=case.hook.line.home,
            conversation=who.id,
            profile=rules.profile if rules else None,
            origin=rules.origin if rules else "",
            adopted=rules.adopted if rules else (),
        )

    def _refusal(self, who: Conversation) -> Ruling | None:
        """A reason to end the turn, whatever the call."""
        rules = self._runs.get(who.run)
        if who.halted:
            reason, by = "The owner has stopped this conversation.", "owner"
        elif who.run and rules is None:
            reason, by = "This run has ended.", "run"
        elif rules and (limit := self.budget.check(who.agent, run=who.run, max_usd=rules.max_usd)):
            reason, by = limit.message, "budget"
        else:
            return None
        return Ruling(outcome="deny", reason=reason, by=by, halt=True)

    def _way(
        self, case: GateRequest, verdict: Verdict, *, granted_before: bool
    ) -> tuple[disposition.Disposition, Hold]:
        if case.prompting:
            return disposition.at_permission(verdict, case.hook, granted_before=granted_before), ""
        # The agent puts its own questions to a person in every mode, so they come back as prompts.
        judge_all = bool(case.speaker.run) or (
            self.live.core.policy.judge_all and case.call.kind not in ("question", "plan")
        )
        way = disposition.before_call(verdict, case.hook, away=self.desk.away, judge_all=judge_all)
        if way in ("allow", "pass") and self.desk.away and self.budget.reached(case.speaker.agent):
            return "hold", "budget"
        return way, ""

    def _record(
        self, case: GateRequest, who: Conversation, call_id: int | None, verdict: Verdict, way: str
    ) -> None:
        call = case.call
        self.conversations.note(
            who, "call.started", call=call_id, kind=call.kind, tool=call.tool,
            actor=case.speaker.actor, summary=excerpt(call.summary, 500),
            fingerprint=call.fingerprint, verdict=verdict.verdict, reason=verdict.reason, way=way,
            rules=verdict.rules, project=who.project, run=who.run,
        )  # fmt: skip

    async def _unrecorded(self, case: GateRequest, cause: str) -> Ruling:
        """Nothing can be stored and nobody asked, so whatever would be held is refused."""
        try:
            who = self.conversations.find(case.speaker)
            if who and (refusal := self._refusal(who)):
                return refusal
            reason = await self._objection(case, who)
        except sqlite3.Error:
            reason = "This call cannot be judged"
        if reason:
            return Ruling(outcome="deny", reason=f"{reason}; nightdesk cannot ask now, as {cause}")
        return Ruling(outcome="pass")

    async def _objection(self, case: GateRequest, who: Conversation | None) -> str:
        """From what can still be read: a lock or a full disk only keeps writers out."""
        speaker, call = case.speaker, case.call
        if speaker.run or self.desk.paused:
            return "Work is paused" if self.desk.paused else "A run needs its record"
        if self.desk.away and not case.prompting and self.budget.ceilings():
            return "The owner is away, and spending cannot be counted against their ceilings"
        project = find_project(speaker.cwd, remote=bool(speaker.host))
        asker = self._asker(case, who) if who else Asker(project=project, host=speaker.host)
        verdict = (await self.judge.in_full(call, who, asker)).verdict
        way, _ = self._way(replace(case, prompting=False), verdict, granted_before=False)
        return verdict.reason if way in ("deny", "hold") else ""
