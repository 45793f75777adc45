"""Rules on the calls that scripts bring. They get an approval at once, and poll it."""

from dataclasses import dataclass, replace

from daemon.approvals.ledger import Approvals
from daemon.approvals.model import Approval, Settlement, Subject
from daemon.base.calls import Call
from daemon.base.clock import Clock
from daemon.base.errors import Refusal
from daemon.base.masking import mask_card
from daemon.base.text import fingerprint
from daemon.conversations.model import Conversation, SessionRef, find_project
from daemon.conversations.registry import Conversations
from daemon.gate.desk import Desk
from daemon.gate.looking import Looking, with_findings
from daemon.gate.model import ScriptRequest
from daemon.gate.verdicts import Judge, Prepared
from daemon.policy.model import Asker, Verdict
from daemon.stakes.model import Findings
from daemon.store.database import Store

AGENT = "script"
TURN_GAP = 1800.0  # a script reports no turns, so this much silence ends one


@dataclass(kw_only=True)
class ScriptGate:
    """The gate for askers that have no hooks: the HTTP API, the CLI, MCP tools and jobs.

    Even a call that needs no person gets an approval, which is then settled from the start.
    """

    store: Store
    conversations: Conversations
    approvals: Approvals
    judge: Judge
    looking: Looking
    desk: Desk
    clock: Clock

    def ask(
        self,
        text: str,
        request: ScriptRequest,
        cwd: str = "",
        *,
        masked: str = "",
        found: Findings | None = None,
    ) -> Approval:
        """A yes-or-no question that only a person can answer.

        A caller that has had a long text masked off the event loop gives that as `masked`. One
        that asks whether to run a command gives what `look` has `found`.
        """
        content = fingerprint(text)
        if earlier := self._asked_before(request, content, cwd):
            return earlier
        subject = Subject(kind="ask", body=masked or mask_card(text), cwd=cwd)
        return self._open(with_findings(subject, found or Findings()), content, request)

    async def look(self, call: Call) -> Findings:
        """What is at stake in a call on this machine."""
        return await self.looking.at(call, Asker(project=find_project(call.cwd)), None)

    async def examine(self, call: Call, request: ScriptRequest) -> Prepared:
        """The part of a submission that may take long, and so comes before any transaction."""
        who = self._meet(request, call.cwd)
        project = who.project if who else find_project(call.cwd, remote=bool(request.host))
        asker = Asker(project=project, host=request.host, conversation=who.id if who else None)
        prepared = await self.judge.in_full(call, who, asker)
        subject = replace(prepared.subject, project=project)
        verdict = prepared.verdict.verdict
        if verdict == "ask" or (verdict == "allow" and self.desk.paused):
            subject = with_findings(subject, await self.looking.at(call, asker, None))
        return replace(prepared, subject=subject)

    def submit(self, call: Call, request: ScriptRequest, examined: Prepared) -> Approval:
        if earlier := self._asked_before(request, call.fingerprint, call.cwd):
            return earlier
        with self.store.transaction():
            who = self._meet(request, call.cwd)
            verdict = examined.verdict
            if who and who.halted:
                # A script sends no prompt that would lift a stop, so it refuses just this call.
                self.conversations.change(who, halted=False)
                verdict = Verdict(verdict="deny", reason="The owner has stopped this conversation.")
            subject = replace(
                examined.subject,
                why=verdict.reason,
                paths=verdict.paths if verdict.verdict == "ask" else (),
                rules=verdict.rules,
            )
            settled = None
            if verdict.verdict == "deny":
                settled = Settlement(status="denied", by="policy", reason=verdict.reason)
            elif verdict.verdict == "allow" and self.desk.paused:
                subject = replace(subject, hold="pause", why="all work is paused")
            elif verdict.verdict == "allow":
                settled = Settlement(status="allowed", by="policy", reason=verdict.reason)
            return self._open(subject, call.fingerprint, request, who=who, settled=settled)

    def withdraw(self, approval: Approval) -> None:
        """The asker needs no answer any more. Only what a script asked can be withdrawn."""
        subject = approval.subject
        if subject.call is None and not subject.run:
            self.approvals.cancel(approval.id, "asker", "the asker has withdrawn it")

    def _asked_before(self, request: ScriptRequest, content: str, cwd: str) -> Approval | None:
        """The approval that has this request's key. `content` is the call's fingerprint."""
        earlier = self.approvals.by_key(request.asker, request.key) if request.key else None
        if earlier and (earlier.fingerprint, earlier.subject.cwd) != (content, cwd):
            raise Refusal("this key was already used for another call")
        return earlier

    def _meet(self, request: ScriptRequest, cwd: str) -> Conversation | None:
        if not request.session:
            return None
        ref = SessionRef(
            agent=request.asker or AGENT, session=request.session, cwd=cwd, host=request.host
        )
        before = self.conversations.find(ref)
        who = self.conversations.meet(ref)
        if before and self.clock() - before.seen > TURN_GAP:
            # A denial holds for its turn. The wait for one is no silence that could end that turn.
            denials = self.approvals.denied_in_turn(who.id, who.turn)
            if all(self.clock() - (denial.decided or 0) > TURN_GAP for denial in denials):
                return self.conversations.change(who, turn=who.turn + 1)
        return who

    def _open(
        self,
        subject: Subject,
        content: str,
        request: ScriptRequest,
        *,
        who: Conversation | None = None,
        settled: Settlement | None = None,
    ) -> Approval:
        # A token that is named after its machine would make the card say "laptop on laptop".
        token_name = request.asker if request.asker != request.host else ""
        subject = replace(
            subject,
            agent=request.label or token_name or AGENT,
            host=request.host,
            own_deadline=request.timeout is not None,
        )
        return self.approvals.open(
            subject,
            timeout=request.timeout,
            conversation=who.id if who else None,
            turn=who.turn if who else 0,
            fingerprint=content,
            asker=request.asker,
            key=request.key,
            hooked=request.waits and not settled,
            settled=settled,
        )
