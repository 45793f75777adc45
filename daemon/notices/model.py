"""Notices, as their authors write them and as channels receive them."""

from dataclasses import dataclass
from typing import Literal

# approval: a person must decide. reply: they just asked for it. important: worth a sound.
Priority = Literal["approval", "reply", "important", "routine"]

FINDING = "finding:"  # how the key of a sentinel's notice begins
NO_CHAT = "http:"  # the address of a press that came over HTTP
UNKNOWN_NOTICE = 0  # for a reply to a message of nightdesk's that the chat has no record of
LOOK_BACK = 12 * 3600  # how far up the chat `Typed.earlier` reaches


@dataclass(frozen=True, slots=True)
class Button:
    """Calls the handler that `plugin` registered for `action`. It defaults to the author."""

    label: str
    action: str
    id: str = ""
    plugin: str = ""
    token: str = ""  # set by the core: short, and all that a channel needs to report a press
    # It may be tapped unread, as Refresh or Stop may. Otherwise a chat whose taps do not say which
    # version of a message they were made on refuses those from before an edit.
    stands_alone: bool = False


@dataclass(frozen=True, kw_only=True)
class Notice:
    """Every field is plain text, never markup."""

    title: str
    text: str = ""
    text_is_masked: bool = False  # spares a long text a second pass
    block: str = ""  # shown exactly and whole: a command, a diff, output
    language: str = ""  # of the block: bash, diff, json, markdown or none
    block_is_masked: bool = False  # spares a long block a second pass
    block_first: bool = False  # the text is about the block, and reads best below it
    quoted: bool = False  # the block is an agent's words, and must not pass for nightdesk's
    block_file: str = ""  # a chat sends the block as a file of this name, not in the message
    footer: str = ""
    priority: Priority = "routine"
    silent: bool = False  # makes no sound, whatever its priority
    buttons: tuple[tuple[Button, ...], ...] = ()
    on_reply: Button | None = None  # where a typed reply goes; else to the conversation's inbox
    asks: bool = False  # the owner's next words count as a reply to it, until it is closed
    conversation: str | None = None
    key: str = ""  # posting again under the same key edits the message in place
    address: str = ""  # for a reply: "CHANNEL:PLACE", where the question came from


@dataclass(frozen=True, kw_only=True)
class Delivery:
    """One piece of work for a channel."""

    id: int  # the notice's
    notice: Notice
    revision: int
    ring: int  # how many new messages have been asked for: 1, and one more for each reminder
    fresh: bool  # send a new message. Otherwise edit every copy sent so far
    silent: bool


@dataclass(frozen=True, kw_only=True)
class Press:
    """A button was pressed, or a notice was replied to with `text`."""

    id: str  # the button's
    by: str
    text: str = ""
    notice_key: str = ""
    address: str = ""  # where it was pressed, for an answer that takes a while


@dataclass(frozen=True, kw_only=True)
class ChatCommand:
    """Someone typed "/NAME ARGUMENTS" in a chat."""

    arguments: str
    by: str
    sent: float  # when it was typed, which may be long before it arrives
    address: str = ""  # set by the core: where it was typed
    conversation: str | None = None  # set by the core: whose message it answers, or whose topic


@dataclass(frozen=True, kw_only=True)
class Typed:
    """A message that someone wrote in a chat, and where it stands."""

    text: str
    by: str
    sent: float  # when it was typed, which may be long before it arrives
    address: str = ""
    reply_to: int | None = None  # the id of the notice that it answers, or `UNKNOWN_NOTICE`
    conversation: str | None = None  # in whose topic it stands
    earlier: tuple[int, ...] = ()  # the ids of the notices above it, the nearest first
    among_others: bool = False  # it is in a group, where people also talk to each other

    @property
    def is_for_nightdesk(self) -> bool:
        """In a group, only a command, a reply or a message in a conversation's topic is."""
        is_aimed = self.reply_to is not None or self.conversation or self.text.startswith("/")
        return bool(is_aimed) or not self.among_others


@dataclass(frozen=True, kw_only=True)
class Words:
    """A message that is no command, with all that the chat shows of whom it is for."""

    text: str
    by: str
    sent: float
    address: str = ""
    reply_to: int | None = None  # the notice that it answers, as a reply or as the next words
    conversation: str | None = None  # in whose topic it stands
    above: int | None = None  # the notice just above it
    unanswered: int | None = None  # one that asked for words a while ago, and may be meant
