"""The table of spans: when each conversation was in a turn, and when in a call."""

import asyncio
import json
from dataclasses import dataclass, replace

from daemon.base.calls import within
from daemon.checkpoints.marks import marks_of
from daemon.checkpoints.model import MICROSECONDS, Span
from daemon.conversations.model import Conversation
from daemon.conversations.registry import SEEN_STEP
from daemon.store.database import Row, Store

_FLAGS = ("anywhere", "lingers", "asked", "finished", "unattended", "doubtful")


@dataclass(frozen=True, kw_only=True)
class Claim:
    """What a call may change. Its `Span` has the same fields, and the marks of these paths."""

    call: int  # its number among the open calls; 0 for one that was never announced
    actor: str
    paths: tuple[str, ...]
    anywhere: bool
    lingers: bool = False
    asked: bool = False


@dataclass(frozen=True, kw_only=True)
class OpenSpan:
    id: int
    checkout: str
    conversation: str
    turn: int
    call: int | None
    actor: str
    pid: int | None  # turn: the agent's process, if that is known


class Spans:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.opened = asyncio.Event()  # set at each new span

    def open_turn(
        self, who: Conversation, began: int, *, pid: int | None, unattended: bool
    ) -> None:
        self._insert(who, began=began, pid=pid, unattended=unattended)

    def open_call(self, who: Conversation, claim: Claim, began: int, *, is_held: bool) -> int:
        """It replaces an earlier one of that call. A held call's is empty until it is `resumed`."""
        if claim.call:
            self.drop_call(claim.call)
        return self._insert(
            who,
            call=claim.call,
            actor=claim.actor,
            began=began,
            ended=began if is_held else None,
            marks=json.dumps(sorted(marks_of(claim.paths))),
            anywhere=claim.anywhere,
            lingers=claim.lingers,
            asked=claim.asked,
        )

    def _insert(self, who: Conversation, **values: object) -> int:
        self.opened.set()
        place = {"checkout": who.project, "conversation": who.id, "turn": who.turn}
        return self._store.insert("spans", **place, **values)

    def of_call(self, call: int) -> int | None:
        found: int | None = self._store.value("SELECT id FROM spans WHERE call = ?", (call,))
        return found

    def resume(self, span: int, began: int, *, asked: bool) -> None:
        self.opened.set()
        self._store.execute(
            "UPDATE spans SET began = ?, ended = NULL, asked = ?, doubtful = 0 "
            "WHERE id = ? AND NOT finished",
            (began, asked, span),
        )

    def drop_call(self, call: int) -> None:
        self._store.execute("DELETE FROM spans WHERE call = ? AND NOT finished", (call,))

    def finish(self, span: int, ended: int, *, ran_from: int, doubtful: bool) -> None:
        """The call's result has come, even if it had been given up on."""
        self._store.update(
            "spans", span, ended=ended, ran_from=ran_from, finished=True, doubtful=doubtful
        )

    def close(self, span: int, ended: int, *, doubtful: bool) -> None:
        self._store.execute(
            "UPDATE spans SET ended = ?, doubtful = ? WHERE id = ? AND ended IS NULL",
            (ended, doubtful, span),
        )

    def mark_lingering(self, span: int) -> None:
        """Only its result has said that the call goes on in the background."""
        self._store.update("spans", span, lingers=True)

    def mark_asked(self, conversation: str, actor: str) -> None:
        self._store.execute(
            "UPDATE spans INDEXED BY spans_by_end SET asked = 1 "
            "WHERE ended IS NULL AND conversation = ? AND actor = ? AND call IS NOT NULL",
            (conversation, actor),
        )

    def mark_attended(self, checkout: str) -> None:
        """The owner may be at work there, during the turns that are open."""
        self._store.execute(
            "UPDATE spans SET unattended = 0 WHERE ended IS NULL AND checkout = ? AND unattended",
            (checkout,),
        )

    def still_open(self, checkout: str | None = None) -> list[OpenSpan]:
        rows = self._store.all(
            "SELECT id, checkout, conversation, turn, call, actor, pid FROM spans "
            "WHERE ended IS NULL AND checkout = coalesce(?, checkout)",
            (checkout,),
        )
        return [OpenSpan(**row) for row in rows]

    def start_of_those_open_at(self, checkout: str, moment: int) -> int:
        """That moment itself, if there were none."""
        sql = (
            "SELECT min(began) FROM spans WHERE checkout = ?1 AND began < ?2 "
            "AND (ended IS NULL OR ended > ?2)"
        )
        return int(self._store.value(sql, (checkout, moment)) or moment)

    def reaches_past(self, conversation: str, moment: int) -> bool:
        """Whether one of its spans is still open, or has ended without a scan since that one."""
        sql = "SELECT 1 FROM spans WHERE conversation = ? AND (ended IS NULL OR ended > ?) LIMIT 1"
        return bool(self._store.value(sql, (conversation, moment)))

    def first_turn(self, conversation: str) -> int | None:
        """Of those that it has spans of."""
        sql = "SELECT min(turn) FROM spans WHERE conversation = ?"
        found: int | None = self._store.value(sql, (conversation,))
        return found

    async def around(
        self, who: Conversation, turn: int | None, first_turn: int = 0
    ) -> tuple[Span, ...]:
        """Its own, and everyone's of that time in the checkouts that overlap its. Or none."""
        ((began, ended),) = await self._store.read(
            "SELECT min(began), max(coalesce(ended, ?)) FROM spans "
            "WHERE conversation = ? AND turn = coalesce(?, turn) AND turn >= ?",
            (2**63 - 1, who.id, turn, first_turn),
        )
        rows = await self._store.read(
            "SELECT * FROM spans WHERE (ended IS NULL OR ended >= ?) AND began <= ?", (began, ended)
        )
        spans = [
            _span(row)
            for row in rows
            if within(row["checkout"], who.project) or within(who.project, row["checkout"])
        ]
        silent = await self._never_heard_calling(spans)
        return tuple(
            replace(span, unattended=True) if span.conversation in silent else span
            for span in spans
        )

    async def of_runs_in(self, worktree: str) -> tuple[Span, ...]:
        """No calls of a run in its worktree are followed, so all its time counts as one call."""
        rows = await self._store.read(
            "SELECT id, started, seen, turn_started FROM conversations "
            "WHERE project = ? AND run != '' AND host = ''",
            (worktree,),
        )
        return tuple(
            Span(
                conversation=row["id"],
                turn=0,
                checkout=worktree,
                began=int(row["started"] * MICROSECONDS),
                # It may have been at work a little after it was last noted as seen.
                ended=(
                    None if row["turn_started"] else int((row["seen"] + SEEN_STEP) * MICROSECONDS)
                ),
                is_call=True,
            )
            for row in rows
        )

    async def _never_heard_calling(self, spans: list[Span]) -> set[str]:
        """An agent that announces no calls can only be followed by its turns."""
        unheard = {span.conversation for span in spans}
        unheard -= {span.conversation for span in spans if span.is_call}
        sql = (
            "SELECT 1 FROM events WHERE event = 'call.started' AND conversation = ?1 "
            "AND ts >= (SELECT started FROM conversations WHERE id = ?1) LIMIT 1"
        )
        return {one for one in unheard if not await self._store.read(sql, (one,))}


def _span(row: Row) -> Span:
    return Span(
        conversation=row["conversation"],
        turn=row["turn"],
        checkout=row["checkout"],
        began=row["began"],
        ended=row["ended"],
        ran_from=row["ran_from"],
        is_call=row["call"] is not None,
        marks=frozenset(json.loads(row["marks"])),
        **{flag: bool(row[flag]) for flag in _FLAGS},
    )
