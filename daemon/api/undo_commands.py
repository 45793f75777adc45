"""The chat commands /changes and /undo."""

import re
from dataclasses import dataclass
from functools import partial

from daemon.api.topic import Topic
from daemon.base.clock import Clock
from daemon.base.errors import Invalid
from daemon.checkpoints.messages.errand import SOURCE, Action, Errand, Scope
from daemon.checkpoints.messages.errands import Errands
from daemon.checkpoints.naming import all_named
from daemon.checkpoints.review import Review
from daemon.conversations.model import Conversation
from daemon.conversations.registry import LIVE_FOR, Conversations
from daemon.notices.chat import Chat
from daemon.notices.model import ChatCommand, Notice

MOST_CHOICES = 10
_TURN = re.compile(r"all|[1-9][0-9]{0,4}")  # shorter than the id of any conversation or run


@dataclass(frozen=True, kw_only=True)
class UndoCommandsTopic(Topic):
    conversations: Conversations
    review: Review
    errands: Errands
    clock: Clock

    def add_to_chat(self, chat: Chat) -> None:
        summaries: dict[Action, str] = {
            "changes": "What an agent's last turn changed",
            "undo": "Take a turn back, after a look at the plan",
        }
        for name, summary in summaries.items():
            chat.add_command(SOURCE, name, summary, partial(self._command, name))

    def _command(self, action: Action, command: ChatCommand) -> Notice | None:
        words = command.arguments.lower().split()
        turn = words.pop() if words and _TURN.fullmatch(words[-1]) else ""
        if len(words) > 1:
            raise Invalid(f"Write /{action} [ID] [TURN or all]. Turns are counted from 1.")
        if command.conversation and not words:
            words = [command.conversation]
        choices = all_named(words[0], self.conversations, self.review) if words else self._recent()
        is_a_run = words == [choices[0].run]
        if is_a_run and not turn:
            turn = "all"
        buttons = [_scope(who, turn).button(f"{who.name} {who.id}", action) for who in choices]
        if len(buttons) > 1:
            return Notice(
                title="Which one?",
                text="\n".join(who.name for who in choices),
                footer="The run has had several. Undo them from the top." if is_a_run else "",
                buttons=tuple((button,) for button in buttons),
            )
        self.errands.add(
            Errand(action=action, button_id=buttons[0].id, by=command.by, address=command.address)
        )
        return None

    def _recent(self) -> list[Conversation]:
        """Ended ones too. If none has checkpoints, the latest, whose answer will say why."""
        seen = [who for who in self.conversations.seen_since(self.clock() - LIVE_FOR) if who.turn]
        if not seen:
            raise Invalid("No conversation has had a turn in the last day. Name one by its id.")
        return list(filter(self.review.covers, seen))[:MOST_CHOICES] or seen[:1]


def _scope(who: Conversation, turn: str) -> Scope:
    """The latest turn, unless one is named."""
    number = None if turn == "all" else int(turn or who.turn) or None
    return Scope(conversation=who.id, turn=number)
