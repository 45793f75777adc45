"""What a bridge tells the gate about a waiting hook, and what it gets back."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Literal

from daemon.approvals.model import Pinned as Pinned
from daemon.base.calls import Call
from daemon.config.model import Profile
from daemon.conversations.model import SessionRef

# How the Refusal of a `RunRules.pin` begins if the same thing could be asked for in other words.
NOT_IN_THIS_FORM = "Nothing of this command has run, and it is not queued in this form"


@dataclass(frozen=True, kw_only=True)
class HookConnection:
    """The connection that an answer would travel on. `Request.connection` gives a hook's."""

    request: str = ""  # the hook client's id, the same across its retries
    polling: bool = False  # the client knows that it waits, and will come back
    left: float | None = None  # seconds until the hook gives up
    asker: str = ""  # the name of its token, if that has one
    home: str = ""  # the user's, where the hook runs on another machine


@dataclass(frozen=True, kw_only=True)
class Hook:
    """What the agent can and will do at the hook that asks. Only its bridge knows that."""

    connection: HookConnection = field(default_factory=HookConnection)
    call_id: str = ""  # the agent's own, where the payload has one
    # The agent's own dialog while this hook waits.
    #   open: it is shown, and can be answered at the terminal.
    #   hidden: it appears only once the hook has returned.
    #   none: there is no dialog.
    #   over: the agent has refused the call already, and would only be told to try it again.
    terminal: Literal["open", "hidden", "none", "over"] = "hidden"
    # Before a call: if nightdesk has no opinion, the agent or a reviewer of its own is known to
    # look at what a script or an unknown tool may do.
    reviewed: bool = False
    # Before a call: the bridge can make the agent show its dialog, whatever the permission mode.
    can_prompt: bool = False
    # Which of the policy's allows the bridge may hand to the agent at this hook with no person.
    unasked: Literal["any", "harmless", "none"] = "any"
    # In a run: whether a deny or ask rule in the agent's own settings may be about this call. If
    # none is, a prompt comes from the agent's built-in checks, and is needless in a cell.
    # "asks", also outside a run: an ask rule is about it, so only a person can allow the call.
    own_rules: Literal["unknown", "none", "some", "asks"] = "unknown"
    # The agent may show several dialogs for one `call_id`. The owner's answer counts for them all.
    several_dialogs: bool = False
    caution: str = ""  # for the card: what an Allow does or does not do with this agent
    # For the card of a call that gives no reason: what the agent said just before it. It is asked
    # only when a card is made, on the event loop, and so reads no more than the end of a file.
    said_before: Callable[[], str] = lambda: ""


@dataclass(frozen=True)
class GateRequest:
    """One hook's question about one call."""

    ref: SessionRef
    call: Call
    hook: Hook
    prompting: bool  # the agent would ask a person now; otherwise it only announces the call

    @property
    def id(self) -> str:
        """The same each time that the hook client asks again. Empty for a plain HTTP hook."""
        return self.hook.connection.request


@dataclass(frozen=True, kw_only=True)
class Ruling:
    """The gate's answer, which the bridge puts into its agent's words."""

    # pass: no opinion. prompt: show the agent's own dialog; given only under `can_prompt`.
    outcome: Literal["allow", "deny", "pass", "prompt"]
    reason: str = ""
    by: str = "policy"
    halt: bool = False  # with deny: also end the turn
    answers: tuple[str, ...] = ()  # one for each of the call's questions
    conversation: str = ""  # empty if the call could not be recorded


@dataclass(frozen=True, kw_only=True)
class RunRules:
    """How the calls of a run that the daemon started are judged."""

    profile: Profile
    ask_timeout: float
    origin: str = ""  # for a worktree, the project whose rules apply
    max_usd: float | None = None
    adopted: tuple[str, ...] = ()  # the allow rules of the agent's user settings
    confined: bool = False  # its calls run in a cell
    only_reads: bool = False  # any other call is denied, whatever a rule says, and none gets a card
    # With it, outward calls are put off. It raises Refusal, in words for the agent, for a call
    # that could not be carried out later.
    pin: Callable[[Call], Awaitable[Pinned]] | None = None


class StillWaiting(Exception):
    """Ends one poll of the hook client, which then asks again. Bridges let it rise."""


@dataclass(frozen=True, kw_only=True)
class ScriptRequest:
    """Which script asks, and on what terms."""

    asker: str = ""  # a named token; only it and the owner will see the approval
    host: str = ""
    session: str | None = None  # calls with the same one form a conversation
    key: str | None = None  # asking again with the same one gives the same approval
    timeout: float | None = None
    waits: bool = False  # it polls until the end, so its silence means that it has gone
    label: str = ""  # names the asker on the card
