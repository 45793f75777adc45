"""What an agent does. The subject of each is the conversation's id, unless it says otherwise."""

from daemon.events.data import EventData

OWNER_ALLOWED = "the owner allowed it"  # the reason given for the retry of a blocked call


class ConversationStarted(EventData, event="conversation.started"):
    """An agent's session was first heard of, or an ended one was resumed."""

    agent: str = ""
    host: str = ""  # empty on the daemon's own machine
    session: str = ""  # the agent's own id for it
    project: str = ""
    cwd: str = ""
    run: str = ""  # set if the daemon started it
    pid: int | None = None
    label: str = ""  # how the owner is told of it


class ConversationEnded(EventData, event="conversation.ended"):
    """The agent's session is over."""

    label: str = ""
    name: str = ""
    reason: str = ""
    project: str = ""
    cwd: str = ""
    host: str = ""
    run: str = ""
    pid: int | None = None


class ConversationWaiting(EventData, event="conversation.waiting"):
    """A dialog opened at the terminal."""

    label: str = ""
    name: str = ""


class ConversationResumed(EventData, event="conversation.resumed"):
    """The dialog at the terminal closed."""

    label: str = ""


class ConversationIntent(EventData, event="conversation.intent"):
    """The agent said what it means to do."""

    kind: str = ""  # plan or todo
    text: str = ""


class ConversationHalted(EventData, event="conversation.halted"):
    """The owner stopped it. Its next call is refused."""

    by: str = ""
    run: str = ""


class TurnStarted(EventData, event="turn.started"):
    """The agent got a prompt, or was first seen at work."""

    label: str = ""
    name: str = ""
    turn: int = 0
    agent: str = ""
    host: str = ""
    project: str = ""
    cwd: str = ""
    run: str = ""
    pid: int | None = None
    prompt: str = ""
    typed: bool = False  # the prompt is known to come from a person's keyboard


class TurnEnded(EventData, event="turn.ended"):
    """The agent has answered, failed or been interrupted."""

    label: str = ""
    name: str = ""
    turn: int = 0
    seconds: float = 0
    failure: str | None = None  # rate-limit, login, error or interrupted
    resets_at: float | None = None  # when a rate limit ends, if the agent says
    continues_itself: bool = False  # the agent goes on by itself: after that, or later
    run: str = ""
    reply: str = ""


class TurnReplied(EventData, event="turn.replied"):
    """The agent has answered, and the owner's words keep its turn going."""

    turn: int = 0
    reply: str = ""


class SubagentStarted(EventData, event="subagent.started"):
    """The agent handed work to a subagent."""

    actor: str = ""


class SubagentStopped(EventData, event="subagent.stopped"):
    """A subagent is done."""

    actor: str = ""


class CallStarted(EventData, event="call.started"):
    """The gate has seen a tool call and judged it."""

    call: int | None = None  # ties it to its approval and its result; None if it was refused unseen
    kind: str = ""
    tool: str = ""
    actor: str = ""  # the subagent, if one made it
    summary: str = ""
    fingerprint: str = ""  # the same for the same call
    verdict: str = ""  # the policy's: allow, ask or deny
    reason: str = ""
    way: str = ""  # what the gate did with it: allow, deny, pass, hold or put-off
    rules: tuple[str, ...] = ()  # the rules that would allow it
    project: str = ""
    run: str = ""

    @property
    def may_run(self) -> bool:
        """Otherwise it has ended here, and no result will come."""
        return self.way not in ("deny", "put-off")

    @property
    def is_held_back(self) -> bool:
        """It was refused for a stop, the pause or a ceiling, and not by the policy."""
        return self.way == "deny" and (self.verdict != "deny" or self.call is None)

    @property
    def is_retry(self) -> bool:
        """The agent's own check blocked it once, and the owner has since allowed it."""
        return self.way == "allow" and self.reason == OWNER_ALLOWED


class CallHeld(EventData, event="call.held"):
    """A call waits for the end of a pause."""

    why: str = ""


class CallBlocked(EventData, event="call.blocked"):
    """The agent's own safety check refused a call, or gave no verdict."""

    call: int | None = None
    kind: str = ""
    tool: str = ""
    actor: str = ""
    summary: str = ""
    fingerprint: str = ""
    reason: str = ""
    project: str = ""
    run: str = ""


class CallFinished(EventData, event="call.finished"):
    """A call has run. Of its output, only a fingerprint is kept."""

    call: int | None = None
    kind: str = ""
    tool: str = ""
    actor: str = ""
    fingerprint: str = ""
    files: tuple[str, ...] = ()  # those that it wrote
    error: str | None = None
    error_fingerprint: str | None = None
    output_fingerprint: str | None = None


class InboxQueued(EventData, event="inbox.queued"):
    """Words wait for the agent's next hook. The subject is the entry's id."""

    origin: str = ""
    sender: str = ""


class InboxDelivered(EventData, event="inbox.delivered"):
    """The agent was handed an entry of its inbox. The subject is the entry's id."""

    origin: str = ""


class InboxWithdrawn(EventData, event="inbox.withdrawn"):
    """An entry was taken back before the agent got it. The subject is the entry's id."""

    origin: str = ""
