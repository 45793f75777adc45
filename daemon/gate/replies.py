"""What an agent has said as it stopped, for whoever tells the owner."""

from dataclasses import dataclass

from daemon.conversations.model import Conversation


@dataclass(frozen=True, kw_only=True)
class AgentReply:
    who: Conversation
    text: str  # not yet masked. After a failure, the agent's account of that
    seconds: float = 0  # how long the turn took
    failure: str | None = None  # as in `turn.ended`
    resets_at: float | None = None
    continues_itself: bool = False
    tell: bool = False  # the owner is to hear of it, however short the turn was
    goes_on: bool = False  # the owner's words keep the turn going
