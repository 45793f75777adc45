"""An account, as the API sends it and as every shell shows it. All its texts are masked."""

from typing import Literal

from daemon.base.wire import Model
from daemon.conversations.model import State

# Finer than the state. unheard: silent for so long that nothing is known of it.
Phase = Literal[
    "working",
    "card",
    "terminal",
    "paused",
    "stopping",
    "idle",
    "asks",
    "failed",
    "stopped",
    "unheard",
    "gone",
    "ended",
]
# unknown: its turn is over, and no result was reported.
CallOutcome = Literal[
    "running", "waiting", "put-off", "succeeded", "failed", "refused", "blocked", "unknown"
]
TurnOutcome = Literal["running", "finished", "failed", "interrupted", "gone", "unknown"]
# Where a prompt came from. owner: through nightdesk. automatic: a program's text, which is not
# shown. none: the agent was first seen at work.
Origin = Literal["prompt", "owner", "run", "automatic", "none"]


class Standing(Model):
    """A conversation in a list."""

    id: str
    name: str
    agent: str
    host: str
    session: str
    project: str
    task: str
    branch: str
    run: str
    state: State
    phase: Phase
    words: str  # its state for a person. It may quote a command
    needs_owner: bool
    live: bool
    can_stop: bool  # it is in a turn or will begin one by itself, and has not been stopped
    approvals: list[str]  # the ids of its cards that are pending, put off or not
    turn: int
    started: str
    seen: str
    usd: float
    estimated: bool  # a model in it has no known price


class Listing(Model):
    conversations: list[Standing]
    total: int
    cut: str  # empty, or a sentence on what is left out


class Step(Model):
    """One call."""

    seq: int
    at: str
    kind: str
    tool: str
    actor: str
    summary: str
    verdict: str  # the policy's: allow, ask or deny
    reason: str  # the policy's
    approval: str | None
    by: str  # who decided, as in an approval; empty if nobody has, or it was left to the agent
    decision: str  # such as "Allowed on Telegram"
    outcome: CallOutcome
    result: str  # such as "Failed: exit code 1"
    seconds: float | None  # from its announcement to its result, with any wait for a person
    files: list[str]  # those that it wrote, for a tool that names them


class Steps(Model):
    calls: list[Step]  # oldest first
    total: int  # of the turn
    older: int | None  # give it as `before` for the calls before these


class Message(Model):
    """Words that the owner sent through nightdesk."""

    id: int
    text: str
    heading: str  # such as "Sent on Telegram"
    sent: str
    delivered: str | None


class EarlierReply(Model):
    """An answer after which the owner's words kept the turn going."""

    at: str
    text: str


class Turn(Model):
    number: int  # 0 for what happened before any turn
    started: str | None  # None if its beginning is not on record
    ended: str | None
    seconds: float | None
    outcome: TurnOutcome
    words: str  # such as "Finished after 2m"
    origin: Origin
    heading: str  # for the prompt, such as "Sent on Telegram"
    prompt: str
    messages: list[Message]  # delivered in it, but for those that are its prompt
    earlier_replies: list[EarlierReply]
    calls: list[Step]  # its newest, oldest first
    call_count: int
    older_calls: int | None  # give it as `before` for the calls before these
    reply: str  # the agent's words; after a failure, those of its error
    asks: bool  # the reply leaves the owner with a question
    failure: str | None
    notes: list[str]  # what is cut or deleted, each a sentence
    usd: float
    estimated: bool


class Turns(Model):
    turns: list[Turn]  # oldest first
    older: int | None  # give it as `before` for the turns before these
    removed: str  # empty, or a sentence on the turns before these that retention has deleted


class Account(Turns):
    conversation: Standing
    queued: list[Message]  # the agent has not got them yet
