"""Tells the owner what an agent has said at the end of a turn."""

import contextlib
from dataclasses import dataclass, replace
from typing import Any, Literal

from daemon.base import plain
from daemon.base.clock import Clock
from daemon.base.errors import Refusal
from daemon.base.masking import excerpt
from daemon.base.questions import asks_a_question
from daemon.base.registry import Registry
from daemon.base.text import fingerprint, new_id, span
from daemon.checkpoints.messages.turns import AUTHOR, TurnMessages
from daemon.config.model import Live
from daemon.conversations.listening import Listening
from daemon.conversations.model import GONE
from daemon.conversations.registry import Conversations
from daemon.events.kinds import ConversationEnded, DeskAway, InboxDelivered
from daemon.events.model import Event
from daemon.gate.desk import Desk
from daemon.gate.replies import AgentReply
from daemon.gate.reports import error_fingerprint
from daemon.notices.board import Notices
from daemon.notices.model import Notice, Priority
from daemon.remote.model import FailureReporter
from daemon.store.database import Store

TURN_KEY = "turn:"  # how the key of such a notice begins
AWAITED = "awaited:"  # the key of a fact, before the id of a conversation that the owner wrote to
LONGEST_REPLY = 100_000
SAME_FAILURE_FOR = 12 * 3600  # after it was last seen, a failure is no news for this long
_FAILURES = "turn-failures"  # the key of a fact: by fingerprint, those that were told lately
UNTOLD_FOR = 3600  # an owner who has typed for this long since a turn has had time to see it
_UNTOLD = "untold-turns"  # the key of a fact: by conversation, a turn that waits for away to return

# Why the owner hears of a turn: they have written into it or stopped it, they are away, or it was
# too long for them to have watched.
Cause = Literal["awaited", "away", "long"]

_FAILED = {
    "gone": "has gone in the middle of a turn: its process has ended",
    "rate-limit": "was stopped by a rate limit",
    "login": "failed: it needs a login at its terminal",
}


@dataclass(kw_only=True)
class TurnEnds:
    store: Store
    conversations: Conversations
    notices: Notices
    messages: TurnMessages
    listening: Listening
    registry: Registry
    desk: Desk
    live: Live
    clock: Clock

    def on_event(self, event: Event) -> None:
        if (delivered := event.of(InboxDelivered)) and delivered.origin == "owner":
            self.store.put(f"{AWAITED}{event.conversation}", True)
        elif (ended := event.of(ConversationEnded)) and ended.reason == GONE:
            self._tell_gone(event)
        elif event.of(DeskAway):
            self._tell_untold()

    def _tell_gone(self, event: Event) -> None:
        """An agent that is killed reports no end of its turn."""
        if event.before != "idle" and event.conversation:
            who = self.conversations.get(event.conversation)
            with self.store.transaction():
                self.tell(
                    AgentReply(who=who, text="", failure="interrupted" if who.halted else "gone")
                )

    def tell(self, reply: AgentReply) -> None:
        """Call this in the transaction that ends the turn."""
        cause = self._cause(reply)
        self.store.put(AWAITED + reply.who.id, None)
        if not reply.failure:
            self._forget_failures(reply.who.agent)
        if self._waits_for_away(reply, cause):
            self._keep_untold(reply)
        elif cause:
            self._post(reply, cause)

    def _post(self, reply: AgentReply, cause: Cause) -> None:
        can_be_woken = reply.who.agent in self.listening.agents
        notice = turn_notice(reply, cause, self.clock(), can_be_woken=can_be_woken)
        if reply.goes_on:
            self.notices.post(AUTHOR, notice)
        elif has_failed(reply):
            self.messages.post(reply.who, self._once_per_failure(notice, reply, cause))
        else:
            self.messages.post(reply.who, notice)

    def _cause(self, reply: AgentReply) -> Cause | None:
        who = reply.who
        if who.run:
            return None  # whoever drives a run reports on it
        if who.halted or self.store.get(AWAITED + who.id):
            return "awaited"
        if reply.failure in self.registry.all(FailureReporter):
            return None
        if self.desk.away:
            return "away"
        if reply.failure == "interrupted" or reply.goes_on:
            return None
        return "long" if reply.tell or reply.seconds > self.live.core.notices.long_turn else None

    def _waits_for_away(self, reply: AgentReply, cause: Cause | None) -> bool:
        """After bedtime, the prompt that has ended away may have been the last of the evening."""
        if self.desk.returns_at is None or reply.who.run:
            return False
        if cause == "long":  # which would be sent without a sound
            return not reply.failure and asks_a_question(reply.text)
        is_told_by_another = reply.failure in self.registry.all(FailureReporter)
        return not (cause or reply.goes_on or reply.failure == "interrupted" or is_told_by_another)

    def _keep_untold(self, reply: AgentReply) -> None:
        said = {
            "text": excerpt(reply.text.strip(), LONGEST_REPLY),
            "seconds": reply.seconds,
            "failure": reply.failure,
            "resets_at": reply.resets_at,
            "continues_itself": reply.continues_itself,
        }
        turn = {"number": reply.who.turn, "at": self.clock(), "said": said}
        self.store.put(_UNTOLD, self._untold() | {reply.who.id: turn})

    def _untold(self) -> dict[str, Any]:
        kept = self.store.get(_UNTOLD) or {}
        return {who: turn for who, turn in kept.items() if self.clock() - turn["at"] < UNTOLD_FOR}

    def _tell_untold(self) -> None:
        """Leaves out a turn that another has followed: the owner has seen it."""
        with self.store.transaction():
            for conversation, turn in self._untold().items():
                with contextlib.suppress(Refusal):  # the conversation is no longer kept
                    who = self.conversations.get(conversation)
                    if who.turn == turn["number"]:
                        self._post(AgentReply(who=who, **turn["said"]), "away")
            self.store.put(_UNTOLD, None)

    def _once_per_failure(self, notice: Notice, reply: AgentReply, cause: Cause) -> Notice:
        """A failure rings once. Where it comes again, its message counts the times."""
        who, now = reply.who, self.clock()
        told = {
            mark: failure
            for mark, failure in (self.store.get(_FAILURES) or {}).items()
            if now - failure["at"] < SAME_FAILURE_FOR
        }
        error = fingerprint(who.agent, who.host, reply.failure, error_fingerprint(reply.text))
        is_known = any(failure["error"] == error for failure in told.values())
        # By name, since a script that starts the agent again and again makes a new conversation.
        mark = fingerprint(error, who.name)
        failure: dict[str, Any] = {
            "agent": who.agent,
            "error": error,
            "key": notice.key,
            "silent": is_known and cause != "awaited",
            "times": 0,
        }
        if cause != "awaited":
            failure = told.get(mark, failure)
        notice = replace(notice, key=failure["key"], silent=failure["silent"])
        times = failure["times"] + 1
        self.store.put(_FAILURES, told | {mark: failure | {"at": now, "times": times}})
        if times > 1:
            return replace(notice, title=f"{notice.title} ({times} times in a row)")
        return notice

    def _forget_failures(self, agent: str) -> None:
        if told := self.store.get(_FAILURES):
            others = {mark: each for mark, each in told.items() if each["agent"] != agent}
            self.store.put(_FAILURES, others or None)


def has_failed(reply: AgentReply) -> bool:
    return reply.failure not in (None, "interrupted")


def turn_notice(reply: AgentReply, cause: Cause, now: float, *, can_be_woken: bool) -> Notice:
    who = reply.who
    words = excerpt(reply.text.strip(), LONGEST_REPLY)
    asks = not reply.failure and asks_a_question(words)
    needs_owner = (has_failed(reply) and not reply.continues_itself) or (
        asks and cause != "long" and not (reply.goes_on or who.halted)
    )
    # Quiet hours hold back only what is routine.
    priority: Priority = "reply" if cause == "awaited" else "routine"
    lines = [_after_the_limit(reply, now)]
    if len(words) == LONGEST_REPLY:
        lines.append(f"Its reply is cut at {LONGEST_REPLY:,} characters.")
    if words:
        lines.append(f"{who.agent} {'reports' if reply.failure else 'says'}:")
    how_to_answer = "Reply to this message to answer."
    if not can_be_woken:
        how_to_answer = "It cannot be woken from here. A reply reaches it with its next prompt."
    return Notice(
        key=TURN_KEY + new_id(16),
        title=f"{who.name} {_outcome(reply, asks)}",
        text="\n".join(filter(None, lines)),
        block=words,
        block_is_masked=True,
        language="" if reply.failure else "markdown",
        quoted=True,
        footer=how_to_answer if asks and who.state != "ended" else "",
        priority="important" if needs_owner else priority,
        conversation=who.id,
    )


def _outcome(reply: AgentReply, asks: bool) -> str:
    after = f" after {span(reply.seconds)}"
    if reply.goes_on:
        return "goes on with your message"
    if reply.failure == "interrupted":
        return "has stopped, as you asked" if reply.who.halted else f"broke off{after}"
    if plain.failure(reply.failure or "", reply.text) == plain.CONTEXT_IS_FULL:
        return f"failed: {plain.CONTEXT_IS_FULL}"
    if reply.failure:
        return _FAILED.get(reply.failure, f"failed{after}")
    return f"finished{after}{', and asks you' if asks else ''}"


def _after_the_limit(reply: AgentReply, now: float) -> str:
    if not reply.resets_at or reply.resets_at <= now:
        return ""
    then = ", and the agent then goes on by itself" if reply.continues_itself else ""
    return f"The limit resets in {span(reply.resets_at - now)}{then}."
