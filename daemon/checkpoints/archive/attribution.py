"""Whose a change is, by what was going on in the checkout when it happened."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

from daemon.base.calls import within
from daemon.checkpoints import marks
from daemon.checkpoints.archive.entries import Change, is_folder, is_left_out
from daemon.checkpoints.archive.terms import Whose
from daemon.checkpoints.model import Span

# contested: it is this conversation's or another's.
# unsure: it is this conversation's or, as likely, the owner's.
Share = Literal["own", "contested", "unsure", "other"]

FORMATTING = 5_000_000  # a formatter may rewrite a file for this long after the call that wrote it

WHY_UNATTRIBUTED = {
    "contested": "Another conversation was at work in this checkout at the same time",
    "unsure": "It changed during the turn, but at a time when no call is known to have run",
}


class Run(NamedTuple):
    """Changes to one path with nobody else's between them, taken as one."""

    first: Change
    last: Change

    @property
    def is_untouched(self) -> bool:
        """The file has not been written. Only the rules for it have changed."""
        return 0 < self.last.written <= self.first.since


class Attribution:
    """Tells one conversation's changes, or one turn's, from everyone else's."""

    def __init__(self, checkout: str, whose: Whose) -> None:
        self._checkout = checkout
        self._whose = whose
        self._covering: dict[int, list[Span]] = {}
        self._calls: dict[tuple[str, int], list[Span]] = defaultdict(list)
        for span in whose.spans:
            if span.is_call:
                self._calls[span.conversation, span.turn].append(span)

    @property
    def start(self) -> int:
        """None of its changes is older than this moment."""
        return min(span.began for span in self._whose.spans if self._whose.covers(span))

    def share(self, change: Change) -> Share:
        if change.is_undo:
            return "other"
        path = f"{self._checkout}/{change.path}"
        spans = [span for span in self._spans_around(change) if within(path, span.checkout)]
        suspects = self._suspects(change, path, spans)
        if not suspects:
            return "unsure" if any(map(self._whose.covers, spans)) else "other"
        if len({span.conversation for span in suspects}) > 1:
            return "contested" if any(map(self._whose.covers, suspects)) else "other"
        # A subagent's call may reach into its conversation's next turn. It counts for one only.
        return "own" if self._whose.covers(max(suspects, key=lambda span: span.turn)) else "other"

    def _spans_around(self, change: Change) -> list[Span]:
        if change.moment not in self._covering:
            self._covering[change.moment] = [
                span
                for span in self._whose.spans
                if span.began < change.moment and (span.ended is None or span.ended > change.since)
            ]
        return self._covering[change.moment]

    def _suspects(self, change: Change, path: str, spans: list[Span]) -> list[Span]:
        """The spans that account for it best. None, if the owner would do as well."""
        # A call whose dialog was shown, and of which no result came, may never have run.
        calls = [span for span in spans if span.is_call and (span.finished or not span.asked)]
        if naming := [call for call in calls if _names(call, path, change)]:
            return naming
        calls = [call for call in calls if not (call.doubtful or _came_in_its_dialog(call, change))]
        if opaque := [call for call in calls if call.anywhere]:
            return opaque
        brief = [call for call in calls if call.finished and not call.asked]
        turns = [span for span in spans if not span.is_call and not span.doubtful]
        if any(self._acts_between_calls(turn, path, change) for turn in turns):
            return brief + turns
        return brief

    def _acts_between_calls(self, turn: Span, path: str, change: Change) -> bool:
        if turn.unattended:
            return True
        for call in self._calls[turn.conversation, turn.turn]:
            if call.ended is None or call.ended > change.since:
                continue
            is_soon_after = 0 < change.written <= call.ended + FORMATTING
            if call.lingers or (is_soon_after and marks.names(call.marks, path)):
                return True
        return False


def _came_in_its_dialog(call: Span, change: Change) -> bool:
    return call.asked and 0 < change.written < call.ran_from


def _names(call: Span, path: str, change: Change) -> bool:
    """Whether the call names the path, a folder around it, or a file that it was made for."""
    is_new_folder = change.old is None and is_folder(change.new)
    if is_new_folder and marks.names_something_in(call.marks, path):
        return True
    return marks.names_it_or_its_folder(call.marks, path)


def in_effect(changes: Sequence[Change]) -> set[int]:
    """Of one path's changes, the moments of those that no undo has taken back for good."""
    effective: frozenset[int] = frozenset()
    states = [(0, effective)]
    undos: dict[int, tuple[frozenset[int], frozenset[int]]] = {}  # the states around each
    for change in changes:
        before = effective
        if change.back_to:
            effective = next(state for at, state in reversed(states) if at <= change.back_to)
        elif change.reverts and change.reverts[0] in undos:
            old, new = undos[change.reverts[0]]
            effective = effective - (new - old) | (old - new)
        elif change.reverts:
            effective = effective.difference(change.reverts)
        else:
            effective = effective | {change.moment}
        if change.is_undo:
            undos[change.moment] = (before, effective)
        states.append((change.moment, effective))
    return set(effective)


def runs(changes: Sequence[Change]) -> list[Run]:
    """Oldest first, and without those that leave the path as they found it."""
    found: list[Run] = []
    for change in changes:
        if found and _goes_on(found[-1], change):
            found[-1] = Run(found[-1].first, change)
        else:
            found.append(Run(change, change))
        if found[-1].first.old == change.new:
            found.pop()
    return found


def _goes_on(run: Run, change: Change) -> bool:
    """A path that was left out begins anew once it is held, since an undo can go back that far."""
    was_taken_in = is_left_out(run.first.old) and change.old and not is_left_out(change.old)
    return run.last.new == change.old and (not was_taken_in or run.first.old == change.new)
