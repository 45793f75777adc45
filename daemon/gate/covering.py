"""Keeps a call that may change files waiting for its checkpoint, and judges it in that light."""

import asyncio
import re
from dataclasses import replace

from daemon.base.calls import Call
from daemon.base.masking import excerpt
from daemon.base.text import visible
from daemon.checkpoints.archive.terms import Needed
from daemon.checkpoints.scanner import needed_for
from daemon.checkpoints.spans import Claim
from daemon.checkpoints.trail import Cover, Trail
from daemon.conversations.model import Conversation
from daemon.gate.holding import Holding
from daemon.gate.model import GateRequest, StillWaiting
from daemon.gate.open_calls import OpenCall
from daemon.policy.model import Verdict

POLL = 5.0  # a hook's first reply must come well within the twenty seconds that its client waits
LONGEST_WAIT = 3600.0

_DETACHING = re.compile(r"(?<![&>|<])&(?![&>])|\b(?:nohup|setsid)\b")


class NeedsCheckpoint(Exception):
    """The call cannot be ruled on until its checkpoint is taken. Raised inside a transaction."""

    def __init__(self, verdict: Verdict) -> None:
        self.verdict = verdict


class Covering:
    def __init__(self, trail: Trail, holding: Holding) -> None:
        self._trail = trail
        self._holding = holding
        self._under_way: dict[str, asyncio.Task[Cover]] = {}  # by request, for its next poll

    def is_needed(self, verdict: Verdict, project: str, host: str) -> bool:
        if verdict.only_reads or verdict.verdict == "deny":
            return False
        return not self._trail.why_not_covered(project, host)

    def is_needed_for(self, verdict: Verdict, who: Conversation) -> bool:
        if not self.is_needed(verdict, who.project, who.host):
            return False
        return verdict.if_held is not None or self._trail.covers(who)

    async def cover(self, request: GateRequest, who: Conversation, verdict: Verdict) -> Cover:
        """Raises StillWaiting while a long one is being taken."""
        task = self._under_way.pop(request.id, None)
        if task is None:
            task = self._trail.before_call(who, about(request.call), _needed(verdict))
        patience = self._holding.patience(request.hook.connection, LONGEST_WAIT)
        comes_back = bool(request.id) and patience > POLL
        await asyncio.wait([task], timeout=POLL if comes_back else max(patience, 0))
        if task.done():
            return task.result()
        if not comes_back:
            return Cover(failure="it takes longer than the agent's hook waits")
        self._keep_for_next_poll(request.id, task)
        raise StillWaiting

    def _keep_for_next_poll(self, request_id: str, task: asyncio.Task[Cover]) -> None:
        """For a short while only: what it says of the files gets old."""

        def forget() -> None:
            if self._under_way.get(request_id) is task:
                del self._under_way[request_id]

        self._under_way[request_id] = task
        task.add_done_callback(lambda _: asyncio.get_running_loop().call_later(1, forget))

    def claim(
        self,
        request: GateRequest,
        who: Conversation,
        open_call: OpenCall,
        verdict: Verdict,
        *,
        is_held: bool,
    ) -> None:
        call = request.call
        claim = Claim(
            call=open_call.id,
            actor=request.ref.actor,
            paths=verdict.changes,
            anywhere=verdict.changes_more,
            lingers=call.background or bool(_DETACHING.search(call.command)),
            asked=is_held,
        )
        # While its dialog is open, a held call can be allowed at the terminal at any time.
        may_run = not is_held or (request.prompting and request.hook.terminal == "open")
        self._trail.claim(who, claim, is_held=not may_run)

    async def renew(self, request: GateRequest, who: Conversation, open_call: OpenCall) -> None:
        """A call that was held may go on, and much may have changed since its checkpoint."""
        if self._trail.has_claim(open_call.id) and self._trail.covers(who):
            await asyncio.wait([self._trail.before_call(who, about(request.call))], timeout=POLL)

    def go_on(self, who: Conversation, open_call: OpenCall, *, to_a_dialog: bool) -> None:
        self._trail.go_on(who, open_call.id, asked=to_a_dialog)

    def refused(self, open_call: OpenCall) -> None:
        self._trail.call_refused(open_call.id)


def about(call: Call) -> str:
    """How the list of checkpoints names a call."""
    return excerpt(call.summary, 100)


def under_cover(verdict: Verdict, cover: Cover | None) -> Verdict:
    """The verdict as the call's checkpoint leaves it. Raises NeedsCheckpoint if none was tried."""
    if cover is None:
        raise NeedsCheckpoint(verdict)
    if cover.failure:
        lack = f"no checkpoint could be taken: {_shown(cover.failure)}"
        reason = f"{verdict.reason}, and {lack}" if verdict.verdict == "ask" else lack
        return replace(verdict, verdict="ask", reason=reason, firm=True, harmless=False, rules=())
    lacking = cover.lacking or next((n for n in _needed(verdict) if n not in cover.needed), None)
    if lacking is None:
        return verdict.if_held or verdict
    why = _shown(cover.unheld or "the files are changing")
    losses = dict(zip(needed_for(verdict.stakes), verdict.losses, strict=True))
    if lacking in losses:
        reason = f"{_shown(losses[lacking])}, which could not be undone: {why}"
    else:
        reason = f"what it may overwrite could not be brought back: {why}"
    if held := verdict.if_held:
        has_other_cause = held.firm or held.risky
        return replace(
            verdict, reason=f"{held.reason}; and {reason}" if has_other_cause else reason
        )
    if verdict.doubts and not verdict.firm:
        reason = f"{verdict.reason}; and {reason}" if verdict.risky else reason
        rules = verdict.rules_if_unheld
        return replace(verdict, verdict="ask", reason=reason, risky=True, rules=rules)
    return verdict


def _needed(verdict: Verdict) -> tuple[Needed, ...]:
    return needed_for((*verdict.stakes, *(verdict.if_held or verdict).doubts))


def _shown(cause: str) -> str:
    return excerpt(visible(cause), 240)
