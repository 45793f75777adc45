"""Rules on the calls that agent bridges bring.

The policy gives a verdict on a call: allow, ask or deny. The gate turns that into a disposition,
which also depends on the hook that asks and on where the owner is. The bridge gets a ruling.
"""

import sqlite3
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from daemon.approvals.ledger import Approvals
from daemon.approvals.model import OUTDATED, Approval, Hold, Pinned, Subject
from daemon.base import attachments
from daemon.base.calls import Call
from daemon.base.errors import Refusal
from daemon.base.masking import excerpt
from daemon.budget.service import Budget
from daemon.checkpoints.trail import Cover
from daemon.config.model import Live
from daemon.conversations.model import Conversation, SessionRef, find_project
from daemon.conversations.registry import Conversations
from daemon.events.kinds import OWNER_ALLOWED, CallHeld, CallStarted
from daemon.gate.asking import Asking, lets_it_run
from daemon.gate.covering import Covering, NeedsCheckpoint, under_cover
from daemon.gate.desk import Desk
from daemon.gate.handiwork import Handiwork
from daemon.gate.holding import Holding
from daemon.gate.looking import Looking, NeedsLook, NeedsSecondLook, with_findings
from daemon.gate.model import GateRequest, Hook, HookConnection, Ruling, RunRules
from daemon.gate.open_calls import OpenCall, OpenCalls
from daemon.gate.putting_off import NeedsPin, PuttingOff, pinned_or_refused, ruling_on_put_off
from daemon.gate.reports import Reports
from daemon.gate.scratch import Scratch
from daemon.gate.verdicts import Judge, Prepared
from daemon.policy.model import Asker, NeedsTime, Verdict
from daemon.stakes.model import Findings
from daemon.stakes.service import may_have_stakes
from daemon.store.database import Store

# pass: no opinion, so the agent does as it would without nightdesk. hold: ask a person.
Disposition = Literal["allow", "deny", "pass", "hold"]
Way = Disposition | Literal["put-off"]  # kept back for the owner, while the agent goes on

_CHANGED = "what it would do has changed since your Allow, or could not be checked again"


@dataclass(slots=True)
class _SoFar:
    """What has been done for one request outside the transaction that rules on it."""

    prepared: Prepared | None = None
    cover: Cover | None = None
    pinned: Pinned | Refusal | None = None
    findings: Findings | None = None
    confirmed: str = ""  # the approval whose card has turned out to be still true
    outdated: str = ""  # the one whose card has not

    def require_confirmed(self, approval: Approval) -> None:
        if approval.subject.seal and approval.id != self.confirmed:
            raise NeedsSecondLook(approval)


@dataclass(kw_only=True)
class Gate:
    """Answers each hook that asks about a call: at once, or when a person has decided.

    It may be asked again for the same request at any time. All that it knows of a call is in the
    database, so a poll, a lost connection and a restart each just find the call as it was left.
    """

    store: Store
    conversations: Conversations
    reports: Reports
    calls: OpenCalls
    approvals: Approvals
    judge: Judge
    holding: Holding
    asking: Asking
    putting_off: PuttingOff
    covering: Covering
    looking: Looking
    scratch: Scratch
    handiwork: Handiwork
    budget: Budget
    desk: Desk
    live: Live
    _runs: dict[str, RunRules] = field(default_factory=dict, init=False)

    # What bridges ask

    async def before_call(self, ref: SessionRef, call: Call, hook: Hook) -> Ruling:
        """For the hook that fires before every call, in every permission mode."""
        return await self._rule(GateRequest(ref, call, hook, prompting=False))

    async def permission(self, ref: SessionRef, call: Call, hook: Hook) -> Ruling:
        """For the hook that fires where the agent would ask a person."""
        return await self._rule(GateRequest(ref, call, hook, prompting=True))

    async def blocked(
        self, ref: SessionRef, call: Call, hook: Hook, reason: str, *, may_retry: bool
    ) -> Ruling:
        """For the hook that fires when the agent's own safety check has refused a call.

        While the owner is away they are asked, if `may_retry`. An allow means that the agent should
        make the call again, and that `before_call` will then allow it.
        """
        hook = replace(hook, terminal="over", unasked="none")
        request = GateRequest(ref, call, hook, prompting=True)
        who = self.conversations.find(ref)
        is_asked_again = who is not None and self.calls.has_prompted(who, request)
        if not is_asked_again:
            worth_asking = may_retry and self.desk.away
            is_still_open = self.reports.call_blocked(
                ref, call, hook.call_id, reason, stays_open=worth_asking
            )
            if not is_still_open:
                return Ruling(outcome="pass")
        return await self._rule(request)

    async def before_request(self, ref: SessionRef, hook: Hook) -> Ruling:
        """For a hook that can refuse a request to the model, and with it the turn.

        A ceiling holds the request where it would hold a call, so that nothing is spent meanwhile.
        """
        who = self.conversations.find(ref)
        if who and (halt := self._reason_to_halt(who)):
            return halt
        is_over_budget = self.desk.away and not ref.run and self.budget.reached(ref.agent)
        if not (is_over_budget or hook.connection.polling):
            return Ruling(outcome="pass")
        request = Call(kind="internal", tool="its model", cwd=ref.cwd)
        ruling = await self.before_call(ref, request, hook)
        if ruling.outcome != "deny" and ruling.conversation:
            self.reports.call_finished(ref, request)
        return ruling

    async def owners_word(self, who: Conversation, connection: HookConnection) -> str:
        """For a hook that can wake a stopped agent: the owner's next message, or "" if none."""
        return await self.holding.for_owners_word(who, connection)

    # Runs that the daemon has started

    def govern(self, run: str, rules: RunRules) -> Callable[[], object]:
        """Judge a run's calls by these rules, until the returned function is called."""
        self._runs[run] = rules
        self.budget.origins[run] = rules.origin

        def release() -> None:
            self._runs.pop(run, None)
            self.budget.origins.pop(run, None)

        return release

    def adopt(self, run: str, allow: Sequence[str]) -> None:
        """Add the owner's allow rules from the agent's own settings, until the next `govern`."""
        if rules := self._runs.get(run):
            self._runs[run] = replace(rules, adopted=tuple(allow))

    def governs(self, run: str) -> bool:
        return run in self._runs

    # The path of a call

    async def _rule(self, request: GateRequest) -> Ruling:
        if not request.ref.session:
            return await self._rule_off_record(request, "the hook's payload names no session")
        try:
            return await self._rule_on_record(request)
        except sqlite3.Error as error:
            if request.hook.connection.polling:
                self.holding.waiting_hooks.turned_away()
                raise  # the client retries, so a call that waits outlasts a full disk
            return await self._rule_off_record(request, f"its database cannot be written: {error}")

    async def _rule_on_record(self, request: GateRequest) -> Ruling:
        """A read is done in one pass. Several things make a call start over, as noted below."""
        so_far = _SoFar()
        while True:
            if self._is_held_by_pause(request):
                has_resumed = await self._wait_for_resume(request)
                if not has_resumed:
                    return self._refuse_paused(request)
                so_far = _SoFar(outdated=so_far.outdated)
            try:
                with self.store.transaction():
                    who = self.reports.working(request.ref)
                    open_call, result = self._consider(request, who, so_far)
            except NeedsTime:
                # Too much work for the event loop. The transaction is undone, a worker does the
                # slow part, and the call starts over with that in hand.
                who = self.conversations.meet(request.ref)
                asker = self._asker(request, who)
                so_far.prepared = await self.judge.prepare(request.call, who, asker)
                continue
            except NeedsCheckpoint as needs:
                # Likewise. If this call is the first sign of a turn, the turn begins before it.
                who = self.reports.working(request.ref)
                so_far.cover = await self.covering.cover(request, who, needs.verdict)
                continue
            except NeedsPin as needs:
                # Likewise, for an outward call of a run.
                so_far.pinned = await pinned_or_refused(needs.pin, request)
                continue
            except NeedsLook:
                # Likewise, for what its card says is at stake.
                asker = self._asker(request, self.conversations.meet(request.ref))
                so_far.findings = await self.looking.at(request.call, asker, so_far.cover)
                continue
            except NeedsSecondLook as needs:
                # Likewise, for a call that is made again on an earlier Allow.
                who = self.conversations.meet(request.ref)
                if await self._is_still_true(request, who, needs.approval):
                    so_far.confirmed = needs.approval.id
                else:
                    so_far.outdated = needs.approval.id
                continue
            if isinstance(result, Ruling):
                return result
            approval = await self.asking.await_answer(request, who, open_call, result)
            if approval.status == "cancelled" and approval.by == "budget":
                so_far = _SoFar()  # the ceiling that held the call no longer does
            elif lets_it_run(approval) and not await self._is_still_true(request, who, approval):
                so_far = _SoFar(outdated=approval.id)
            else:
                ruling = self.asking.hand_over(request, who, open_call, approval.id)
                if ruling.outcome == "allow":
                    self.handiwork.allowed(open_call)
                return replace(ruling, conversation=who.id)

    async def _is_still_true(
        self, request: GateRequest, who: Conversation, approval: Approval
    ) -> bool:
        """Whether the call would do what its card said. If not, the Allow is void."""
        if not approval.subject.seal:
            return True
        with self.holding.waiting_hooks.connected(approval):
            if not await self.looking.has_changed(request, self._asker(request, who), approval):
                return True
        self.approvals.outdated(self.approvals.get(approval.id))
        return False

    def _consider(
        self, request: GateRequest, who: Conversation, so_far: _SoFar
    ) -> tuple[OpenCall, Ruling | Approval]:
        """Judge and record the call. Gives its ruling, or the approval to wait for."""
        open_call, is_new = self.calls.pair(who, request)
        if open_call.approval:
            earlier = self.approvals.get(open_call.approval)
            # A card that was closed because its hook stayed away, or because its ceiling was
            # lifted, has decided nothing.
            is_void = earlier.status == "cancelled" and earlier.by in ("agent", "budget")
            if earlier.delivery == "lost" and earlier.reason == OUTDATED:
                so_far.outdated = earlier.id  # perhaps found so in an earlier poll
            elif not is_void:
                return open_call, earlier

        verdict = self._verdict(request, who, so_far)
        halt = self._reason_to_halt(who)
        rules = self._runs.get(who.run)
        if rules and rules.only_reads and not self._is_plain_read(request, verdict, open_call):
            verdict = Verdict(verdict="deny", reason="You may only read here. Go on without this.")

        def subject(hold: Hold = "") -> Subject:
            shown = self.judge.subject(request.call, so_far.prepared)
            return self.asking.subject(
                request, who, open_call, verdict=verdict, shown=shown, hold=hold, rules=rules
            )

        def record(way: Way) -> None:
            if is_new:
                self._record(request, who, open_call, verdict, way)

        if rules and rules.pin and not halt and self._is_to_be_pinned(request, verdict, rules):
            if (pinned := so_far.pinned) is None:
                raise NeedsPin(rules.pin)
            if isinstance(pinned, Pinned):
                record("put-off")
                queued = self.putting_off.queue(request, who, subject(), pinned, verdict)
                return open_call, self._go_on_without(open_call, queued)
            if rules.confined:  # outside a cell, the agent can still make the call itself
                verdict = Verdict(verdict="deny", reason=str(pinned))

        is_covered = not halt and self.covering.is_needed_for(verdict, who)
        if is_covered:
            verdict = under_cover(verdict, so_far.cover)
        disposition, hold = self._disposition(request, verdict, granted_before=open_call.granted)
        if halt:
            disposition = "deny"
        elif so_far.outdated and disposition != "deny":
            disposition = "hold"

        late_allow = None
        if disposition != "deny":
            needs_person = disposition == "hold" or verdict.verdict == "ask"
            before = self.putting_off.earlier(request, who, subject, needs_person=needs_person)
            if before and before.status == "pending":
                record("put-off")
                return open_call, self._go_on_without(open_call, before)
            if before:
                so_far.require_confirmed(before)
                disposition, late_allow = "allow", before
        if disposition == "hold" and so_far.findings is None and may_have_stakes(request.call):
            raise NeedsLook

        record(disposition)
        if disposition != "deny":
            is_held = disposition == "hold"
            self.scratch.note(who.id, verdict)
            self.handiwork.expect(who, request.call, open_call, verdict, is_held=is_held)
            if is_covered:
                self.covering.claim(request, who, open_call, verdict, is_held=is_held)

        if late_allow:
            return open_call, self.asking.take_late_allow(request, who, open_call, late_allow)
        if disposition == "hold":
            shown = with_findings(subject(hold), so_far.findings or Findings())
            if so_far.outdated:
                besides = f"; {verdict.reason}" if verdict.verdict == "ask" else ""
                shown = replace(shown, why=_CHANGED + besides)
            return open_call, self.asking.open_card(request, who, open_call, shown, rules)
        if disposition == "deny":
            self.calls.close(open_call)
            self.covering.refused(open_call)
        elif disposition == "allow":
            self.calls.mark_granted(open_call)
        if halt:
            return open_call, replace(halt, conversation=who.id)
        return open_call, Ruling(outcome=disposition, reason=verdict.reason, conversation=who.id)

    def _is_plain_read(self, request: GateRequest, verdict: Verdict, call: OpenCall) -> bool:
        """It changes nothing, reaches nobody, and needs no person."""
        disposition, _ = self._disposition(request, verdict, granted_before=call.granted)
        is_read = verdict.verdict == "allow" and verdict.only_reads and not verdict.outward
        return is_read and disposition != "hold"

    def _is_to_be_pinned(self, request: GateRequest, verdict: Verdict, rules: RunRules) -> bool:
        """In a cell an outward command cannot work, so there it is pinned even if it is allowed."""
        if not (verdict.outward and request.call.kind == "shell"):
            return False
        disposition, _ = self._disposition(request, verdict, granted_before=False)
        return disposition == "hold" or (rules.confined and disposition != "deny")

    def _go_on_without(self, open_call: OpenCall, approval: Approval) -> Ruling:
        self.calls.close(open_call)
        self.covering.refused(open_call)
        return ruling_on_put_off(approval)

    def _verdict(self, request: GateRequest, who: Conversation, so_far: _SoFar) -> Verdict:
        """The policy's, unless this is the retry of a blocked call that the owner has allowed."""
        verdict = self.judge.verdict(request.call, who, self._asker(request, who), so_far.prepared)
        may_be_retry = not (request.prompting or verdict.harmless or verdict.verdict == "deny")
        if may_be_retry and self.calls.take_retry(who, request) and not so_far.outdated:
            if allowed := self.approvals.last_allowed(who.id, request.call.fingerprint):
                so_far.require_confirmed(allowed)
            return Verdict(
                verdict="allow",
                reason=OWNER_ALLOWED,
                harmless=True,
                only_reads=verdict.only_reads,
                stashes_in=verdict.stashes_in,
            )
        return verdict

    def _asker(self, request: GateRequest, who: Conversation) -> Asker:
        rules = self._runs.get(who.run)
        return Asker(
            project=who.project,
            host=who.host,
            home=request.hook.connection.home,
            conversation=who.id,
            holder=attachments.holder(who.run, who.id),
            profile=rules.profile if rules else None,
            in_cell=rules.confined if rules else request.ref.confined,
            origin=rules.origin if rules else "",
            adopted=rules.adopted if rules else (),
            scratch=self.scratch.of(who.id),
            made=self.handiwork.files(who.id),
            stashes=self.handiwork.stashes(who.id),
        )

    def _reason_to_halt(self, who: Conversation) -> Ruling | None:
        """The ruling that ends the turn whatever the call, if there is cause for one."""
        if who.halted:
            return _halt("The owner has stopped this conversation.", by="owner")
        rules = self._runs.get(who.run)
        if rules is None:
            return _halt("This run has ended.", by="run") if who.run else None
        if ceiling := self.budget.check(who.agent, run=who.run, max_usd=rules.max_usd):
            return _halt(ceiling.message, by="budget")
        return None

    def _disposition(
        self, request: GateRequest, verdict: Verdict, *, granted_before: bool
    ) -> tuple[Disposition, Hold]:
        """What to do with the call, and "budget" if only a ceiling keeps it from running."""
        if request.prompting:
            is_needless = request.ref.confined and request.hook.own_rules == "none"
            insists = granted_before and not is_needless
            return _at_permission(verdict, request.hook, granted_before=insists), ""
        # The agent puts its own questions to a person in every mode, so they come back as prompts.
        comes_back = request.call.kind in ("question", "plan")
        judge_all = bool(request.ref.run) or (self.live.core.policy.judge_all and not comes_back)
        away = self.desk.away
        # A prompt that is typed after bedtime may be the last of the evening.
        may_have_left = away or (verdict.verdict == "ask" and self.desk.returns_at is not None)
        disposition = _before_call(verdict, request.hook, away=may_have_left, judge_all=judge_all)
        if away and disposition in ("allow", "pass") and self.budget.reached(request.ref.agent):
            return "hold", "budget"
        return disposition, ""

    def _record(
        self,
        request: GateRequest,
        who: Conversation,
        open_call: OpenCall | None,
        verdict: Verdict,
        way: Way,
    ) -> None:
        call = request.call
        started = CallStarted(
            call=open_call.id if open_call else None,
            kind=call.kind,
            tool=call.tool,
            actor=request.ref.actor,
            summary=excerpt(call.summary, 500),
            fingerprint=call.fingerprint,
            verdict=verdict.verdict,
            reason=verdict.reason,
            way=way,
            rules=verdict.rules,
            project=who.project,
            run=who.run,
        )
        self.conversations.note(who, started)

    # While all work is paused

    def _is_held_by_pause(self, request: GateRequest) -> bool:
        if not self.desk.paused:
            return False
        who = self.conversations.find(request.ref)
        if who is None:
            return True
        if request.prompting:
            # A call that was announced has come by before the pause began.
            return not self.calls.is_open(who, request)
        # A call that is already before the owner is theirs to decide, pause or not.
        return not self.calls.was_held(who, request)

    async def _wait_for_resume(self, request: GateRequest) -> bool:
        """False if the pause outlasts the hook."""
        connection = request.hook.connection
        if not connection.polling:  # or each poll would record it again
            self.conversations.note(self.reports.working(request.ref), CallHeld(why="pause"))
        return await self.holding.while_paused(connection)

    def _refuse_paused(self, request: GateRequest) -> Ruling:
        reason = "The owner has paused all work."
        with self.store.transaction():
            who = self.reports.working(request.ref)
            self._record(request, who, None, Verdict(verdict="deny", reason=reason), "deny")
        return Ruling(outcome="deny", reason=reason, by="pause", conversation=who.id)

    # When the call cannot be recorded

    async def _rule_off_record(self, request: GateRequest, cause: str) -> Ruling:
        """Nothing can be stored and nobody asked, so whatever would be held is refused.

        The call is still judged, since a lock or a full disk only keeps writers out.
        """
        try:
            who = self.conversations.find(request.ref)
            if who and (halt := self._reason_to_halt(who)):
                return halt
            objection = await self._objection(request, who)
        except sqlite3.Error:
            objection = "This call cannot be judged"
        if not objection:
            return Ruling(outcome="pass")
        return Ruling(outcome="deny", reason=f"{objection}; nightdesk cannot ask now, as {cause}")

    async def _objection(self, request: GateRequest, who: Conversation | None) -> str:
        """Why the call must not be left to the agent; empty if it may."""
        ref = request.ref
        if self.desk.paused:
            return "Work is paused"
        if ref.run:
            return "A run needs its record"
        if self.desk.away and not request.prompting and self.budget.ceilings():
            return "The owner is away, and spending cannot be counted against their ceilings"
        if who:
            asker = self._asker(request, who)
        else:
            asker = Asker(project=find_project(ref.cwd, remote=bool(ref.host)), host=ref.host)
        verdict = (await self.judge.in_full(request.call, who, asker)).verdict
        # Judged as an announcement: where the agent would ask a person, its own dialog still can.
        announcement = replace(request, prompting=False)
        disposition, _ = self._disposition(announcement, verdict, granted_before=False)
        if disposition in ("deny", "hold"):
            return verdict.reason
        if not request.prompting and self.covering.is_needed(verdict, asker.project, asker.host):
            return "It may change files, and no checkpoint can be recorded"
        return ""


def _before_call(verdict: Verdict, hook: Hook, *, away: bool, judge_all: bool) -> Disposition:
    """Every call comes by here, also in modes in which the agent itself would ask nothing."""
    if verdict.verdict == "deny":
        return "deny"
    if hook.own_rules == "asks":
        return "hold"
    if verdict.verdict == "allow":
        return "allow" if _may_grant(verdict, hook) else "pass"
    # The policy would ask. That is mostly left to the agent, whose permission mode the owner chose.
    if verdict.firm or judge_all:
        return "hold"
    nobody_looks_inside = verdict.opaque and not hook.reviewed
    return "hold" if away and (verdict.risky or nobody_looks_inside) else "pass"


def _at_permission(verdict: Verdict, hook: Hook, *, granted_before: bool) -> Disposition:
    """The agent would ask a person.

    If it does so although nightdesk has allowed this very call, one of its own rules demands a
    person, and that is never overridden.
    """
    if verdict.verdict == "deny":
        return "deny"
    if verdict.verdict == "allow" and _may_grant(verdict, hook) and not granted_before:
        return "allow"
    return "hold"


def _may_grant(verdict: Verdict, hook: Hook) -> bool:
    return hook.unasked == "any" or (hook.unasked == "harmless" and verdict.harmless)


def _halt(reason: str, *, by: str) -> Ruling:
    return Ruling(outcome="deny", reason=reason, by=by, halt=True)
