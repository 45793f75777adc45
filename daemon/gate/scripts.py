"""Rules on the calls that scripts bring. They get an approval at once, and poll it."""

from dataclasses import dataclass, replace

from daemon.approvals.ledger import Approvals
from daemon.approvals.model import Approval, Status, Subject
from daemon.base.calls import Call
from daemon.base.clock import Clock
from daemon.base.errors import Refusal
from daemon.base.masking import mask_card
from daemon.base.text import fingerprint
from daemon.conversations.model import Conversation, SessionRef, find_project
from daemon.conversations.registry import Conversations
from daemon.gate.desk import Desk
from daemon.gate.model import ScriptRequest
from daemon.gate.verdicts import Judge, Prepared
from daemon.policy.model import Asker, Verdict
from daemon.store.database import Store

AGENT = "script"
TURN_GAP = 1800.0  # a script reports no turns, so this much silence ends one


@dataclass
class ScriptGate:
    store: Store
    conversations: Conversations
    approvals: Approvals
    judge: Judge
    desk: Desk
    clock: Clock

    def ask(
        self, text: str, petition: ScriptRequest, cwd: str = "", *, masked: str = ""
    ) -> Approval:
        """A yes-or-no question that only a person can answer.

        A caller that has had a long text masked off the event loop gives that as `masked`.
        """
        subject = Subject(kind="ask", body=masked or mask_card(text), cwd=cwd)
        return self._repeat(petition, fingerprint(text), cwd) or self._open(
            subject, fingerprint(text), petition, None, None
        )

    async def examine(self, call: Call, petition: ScriptRequest) -> Prepared:
        """The part of a submission that may take long, and so comes before any transaction."""
        who = self._meet(petition, call.cwd)
        project = who.project if who else find_project(call.cwd, remote=bool(petition.host))
        asker = Asker(project=project, host=petition.host, conversation=who.id if who else None)
        prepared = await self.judge.in_full(call, who, asker)
        return replace(prepared, subject=replace(prepared.subject, project=project))

    def submit(self, call: Call, petition: ScriptRequest, examined: Prepared) -> Approval:
        if repeat := self._repeat(petition, call.fingerprint, call.cwd):
            return repeat
        with self.store.transaction():
            who, verdict = self._meet(petition, call.cwd), examined.verdict
            if who and who.halted:
                self.conversations.change(who, halted=False)
                verdict = Verdict(verdict="deny", reason="The owner has stopped this conversation.")
            subject = replace(
                examined.subject,
                why=verdict.reason,
                paths=verdict.paths if verdict.verdict == "ask" else (),
                rules=verdict.rules,
            )
            settled: tuple[Status, str, str] | None = None
            if verdict.verdict == "deny":
                settled = ("denied", "policy", verdict.reason)
            elif verdict.verdict == "allow" and self.desk.paused:
                subject = replace(subject, hold="pause", why="all work is paused")
            elif verdict.verdict == "allow":
                settled = ("allowed", "policy", verdict.reason)
            return self._open(subject, call.fingerprint, petition, who, settled)

    def _repeat(self, petition: ScriptRequest, mark: str, cwd: str) -> Approval | None:
        earlier = self.approvals.by_key(petition.asker, petition.key) if petition.key else None
        if earlier and (earlier.fingerprint, earlier.subject.cwd) != (mark, cwd):
            raise Refusal("this key was already used for another call")
        return earlier

    def _meet(self, petition: ScriptRequest, cwd: str) -> Conversation | None:
        if not petition.session:
            return None
        speaker = SessionRef(
            agent=petition.asker or AGENT, session=petition.session, cwd=cwd, host=petition.host
        )
        before, who = self.conversations.find(speaker), self.conversations.meet(speaker)
        if before and self.clock() - before.seen > TURN_GAP:
            denials = self.approvals.denied_in_turn(who.id, who.turn)
            if all(self.clock() - (denial.decided or 0) > TURN_GAP for denial in denials):
                return self.conversations.change(who, turn=who.turn + 1)
        return who

    def _open(
        self,
        subject: Subject,
        mark: str,
        petition: ScriptRequest,
        who: Conversation | None,
        settled: tuple[Status, str, str] | None,
    ) -> Approval:
        agent = petition.label or (petition.asker if petition.asker != petition.host else "")
        return self.approvals.open(
            replace(subject, agent=agent or AGENT, host=petition.host),
            timeout=petition.timeout,
            conversation=who.id if who else None,
            turn=who.turn if who else 0,
            fingerprint=mark,
            asker=petition.asker,
            key=petition.key,
            settled=settled,
        )
