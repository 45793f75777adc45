"""Follows the calls of one run: which of them wait for a person, and which were denied."""

from collections.abc import Callable, Iterable

from daemon.agents.supervision.model import Denials
from daemon.agents.supervision.rewording import is_reworded
from daemon.base.masking import excerpt
from daemon.events import kinds
from daemon.events.model import Event
from daemon.gate.model import NOT_IN_THIS_FORM

MOST_DENIALS = 100
LONGEST_CALL = 300
_RECOGNISED_BY = 60  # this much of the gate's wording of a call is sought in the agent's
_FOR_ITS_FORM = f"policy: {NOT_IN_THIS_FORM}"


def with_denial(known: Denials, call: str, why: str = "") -> Denials:
    """The gate and the agent both report a denial, each in its own words. List it once.

    Only the gate says why, so a report without a reason is the agent's.
    """
    call = " ".join(call.split())
    is_echo = not why and any(other[:_RECOGNISED_BY] in call for other in known)
    if is_echo or len(known) >= MOST_DENIALS:
        return known
    return {**known, call: why or "reported by the agent"}


class CallWatch:
    """Learns from the gate's events what becomes of a run's calls, while its turn is under way."""

    EVENTS = (
        kinds.CallStarted,
        kinds.ApprovalRequested,
        kinds.ApprovalPutOff,
        kinds.ApprovalDecided,
        kinds.ApprovalExpired,
        kinds.ApprovalCancelled,
    )

    def __init__(self, run: str, denials: Denials, on_denial: Callable[[Denials], object]) -> None:
        self.denials = denials
        self.pending: set[str | None] = set()  # the approvals that wait for a person
        self._held: dict[int | None, str] = {}  # by the call's id, the start of its wording
        self._put_off: set[str] = set()  # likewise. The agent takes these for denials
        # By denial for its form: the call in full, and all that has been put off since.
        self._tries: dict[str, tuple[str, list[str]]] = {
            call: (call, []) for call, why in denials.items() if why.startswith(_FOR_ITS_FORM)
        }
        self._run = run
        self._on_denial = on_denial

    def see(self, event: Event) -> None:
        if call := event.of(kinds.CallStarted):
            if call.run == self._run:
                self._see_call(call)
        elif event.read(kinds.ApprovalEvent).run == self._run:
            self._see_approval(event)

    def add_agents_own(self, denied: Iterable[str]) -> None:
        """Take the denials that the agent lists at the end of its turn."""
        for call in denied:
            if not any(start in " ".join(call.split()) for start in self._put_off):
                self.denials = with_denial(self.denials, excerpt(call, LONGEST_CALL))

    def _see_call(self, call: kinds.CallStarted) -> None:
        start = " ".join(call.summary.split())[:_RECOGNISED_BY]
        if call.verdict == "deny":
            self._denied(call.summary, f"policy: {call.reason}")
            if call.reason.startswith(NOT_IN_THIS_FORM):
                listed = " ".join(excerpt(call.summary, LONGEST_CALL).split())
                self._tries[listed] = (call.summary, [])
        elif call.way == "put-off":
            self._put_off.add(start)
            self._forget_first_tries(call.summary)
        elif call.way == "hold":
            self._held[call.call] = start

    def _forget_first_tries(self, put_off: str) -> None:
        """A call that was denied for its form is no loss once the agent has found a better one."""
        for _, since in self._tries.values():
            since.append(put_off)
        tries = {listed for listed, attempt in self._tries.items() if is_reworded(*attempt)}
        self._tries = {key: attempt for key, attempt in self._tries.items() if key not in tries}
        if tries:
            self._put_off.update(call[:_RECOGNISED_BY] for call in tries)
            self.denials = {call: why for call, why in self.denials.items() if call not in tries}
            self._on_denial(self.denials)

    def _see_approval(self, event: Event) -> None:
        about = event.read(kinds.ApprovalEvent)
        if about.put_off and about.call in self._held:
            self._put_off.add(self._held.pop(about.call))
        if event.is_a(kinds.ApprovalRequested):
            if not about.put_off:
                self.pending.add(event.subject)
            return
        self.pending.discard(event.subject)
        settled = event.read(kinds.ApprovalSettled)
        if event.after == "denied":
            self._denied(settled.summary, f"denied by {settled.by}")
        elif event.after == "expired":
            self._denied(settled.summary, "nobody answered in time")

    def _denied(self, call: str, why: str) -> None:
        self.denials = with_denial(self.denials, excerpt(call, LONGEST_CALL), why)
        self._on_denial(self.denials)
