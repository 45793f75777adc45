"""The one message in a conversation's thread that says how it stands."""

from daemon.base.masking import excerpt
from daemon.base.text import visible
from daemon.conversations.model import Conversation
from daemon.events import kinds
from daemon.notices.model import Notice

STATE_CHANGES = (
    kinds.ConversationStarted,
    kinds.ConversationWaiting,
    kinds.ConversationResumed,
    kinds.ConversationEnded,
    kinds.TurnStarted,
    kinds.TurnEnded,
)
_STATES = {
    "working": "⚙️ Working",
    "waiting": "✋ Waiting for you",
    "idle": "💤 Idle",
    "ended": "🏁 Ended",
}


def status_of(who: Conversation, footer: str) -> Notice:
    title = visible(excerpt(f"{_STATES[who.state]}: {who.name}", 300))
    return Notice(title=title, block=visible(excerpt(who.focus, 300)), footer=footer)
