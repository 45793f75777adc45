"""Routes what a person does in any channel to whoever registered for it.

Presses, replies and plain command handlers run inside the caller's transaction. A channel that
marks an update as handled in that same transaction makes it take effect exactly once.
"""

import inspect
import re
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import dataclass, replace

from daemon.base.clock import Clock
from daemon.base.errors import Refusal
from daemon.base.log import logger
from daemon.notices.board import Notices
from daemon.notices.held import Held
from daemon.notices.model import Button, ChatCommand, Notice, Press, Typed, Words
from daemon.store.database import Store

QUESTION_LASTS = 600  # how long the next words are taken for the answer to a notice that `asks`
LOOKED_AT = 30  # notices above a message, for one that asks
_LEADING = ("agents", "pending", "new", "stop", "status", "loop", "bedtime", "report", "undo")
_COMMAND = re.compile(r"/(?P<name>\w+)(?:\s+(?P<arguments>.*))?", re.DOTALL)

WriteToAgent = Callable[[str, str, str], str]  # the conversation, the text, and who wrote it
Answer = Notice | str | None
ActionHandler = Callable[[Press], str]
CommandHandler = Callable[[ChatCommand], Answer | Awaitable[Answer]]


@dataclass(frozen=True)
class Command:
    source: str
    name: str
    help: str
    handler: CommandHandler


def no_such_command(name: str) -> str:
    return f"There is no /{name[:40]}, or its flag is off. See /help and /flags."


class Chat:
    """The buttons and commands that every chat offers, and the way from a chat to their handlers.

    The core and plug-ins add handlers. A chat bridge calls `press` and `hear` once it has checked
    that the person may decide. `by` names that person, and `address` is where they wrote, so that
    the answer goes back there.
    """

    on_words: Callable[[Words], None]  # set by whoever knows the agents

    def __init__(
        self, store: Store, notices: Notices, write_to_agent: WriteToAgent, clock: Clock
    ) -> None:
        self._store = store
        self._notices = notices
        self._write_to_agent = write_to_agent
        self._clock = clock
        self.held = Held(store, clock)
        self._actions: dict[tuple[str, str], ActionHandler] = {}
        self._commands: dict[str, Command] = {}

    def add_action(self, source: str, name: str, handler: ActionHandler) -> Callable[[], object]:
        self._actions[source, name] = handler
        return lambda: self._actions.pop((source, name))

    def add_command(
        self, source: str, name: str, help: str, handler: CommandHandler
    ) -> Callable[[], object]:
        if name in self._commands:
            raise Refusal(f"/{name} belongs to {self._commands[name].source}")
        self._commands[name] = Command(source, name, help, handler)
        return lambda: self._commands.pop(name)

    def commands(self) -> dict[str, str]:
        """Names and one-line help, for a menu. Those that are needed most come first."""
        names = [*(name for name in _LEADING if name in self._commands), *self._commands]
        return {name: self._commands[name].help for name in names}

    def offers(self, button: Button) -> bool:
        """Whether its plug-in is on."""
        return (button.plugin, button.action) in self._actions

    def conversation_of(self, notice_id: int | None) -> str | None:
        notice = self._notices.get(notice_id or 0)
        return notice.conversation if notice else None

    def notice_of(self, token: str) -> int | None:
        """The id of the notice that has this button."""
        found: int | None = self._store.value(
            "SELECT notice FROM buttons WHERE token = ?", (token,)
        )
        return found

    def press(self, token: str, by: str, address: str = "") -> str:
        """Act on a button. Returns a short answer for the person."""
        row = self._store.one(
            "SELECT * FROM buttons JOIN notices ON notices.id = notice WHERE token = ?", (token,)
        )
        if row is None:
            return "This button is no longer known."
        press = Press(id=row["ref"], by=by, notice_key=row["key"], address=address)
        try:
            return self._handler(row["plugin"], row["action"])(press)
        except Refusal as refusal:
            return str(refusal)

    def hear(self, message: Typed) -> Coroutine[None, None, None] | None:
        """Act on whatever was typed. It may hand back work to await, as `command` does."""
        if not message.is_for_nightdesk:
            return None
        typed = _COMMAND.fullmatch(message.text.strip())
        if typed and typed["name"].lower() in self._commands:
            command = ChatCommand(
                arguments=typed["arguments"] or "",
                by=message.by,
                sent=message.sent,
                conversation=self.conversation_of(message.reply_to) or message.conversation,
            )
            return self.command(typed["name"].lower(), command, message.address)
        words = Words(
            text=message.text,
            by=message.by,
            sent=message.sent,
            address=message.address,
            reply_to=message.reply_to,
            conversation=message.conversation,
            above=next(iter(message.earlier), None),
        )
        is_aimed = message.reply_to is not None or message.conversation
        self._take(words if is_aimed else self._with_open_question(words, message.earlier))
        return None

    def _with_open_question(self, words: Words, earlier: Sequence[int]) -> Words:
        """They answer a notice that has just asked, if only routine ones have come after it."""
        is_overtaken = False
        for notice_id in earlier[:LOOKED_AT]:
            notice = self._notices.get(notice_id)
            if notice and notice.asks:
                asked = self._notices.open_since(notice_id)
                is_fresh = asked is not None and words.sent - asked < QUESTION_LASTS
                if is_fresh and not is_overtaken:
                    return replace(words, reply_to=notice_id)
                may_be_meant = is_fresh or (asked is not None and not is_overtaken)
                return replace(words, unanswered=notice_id) if may_be_meant else words
            is_overtaken |= bool(notice and notice.priority != "routine")
        return words

    def reply(self, notice_id: int, text: str, by: str, address: str = "") -> None:
        """As `hear`, for a reply that is known to be no command."""
        self._take(Words(text=text, by=by, sent=self._clock(), address=address, reply_to=notice_id))

    def _take(self, words: Words) -> None:
        try:
            with self._store.savepoint():
                self.on_words(words)
        except Refusal as refusal:
            self._answer("chat", str(refusal), words.address)

    def answer_notice(self, notice_id: int, words: Words) -> None:
        """Give words to the `on_reply` of a notice."""
        notice = self._notices.get(notice_id)
        if not (notice and notice.on_reply):
            raise Refusal("That message takes no answer any more.")
        self.pass_words(notice.on_reply, words, notice.key)

    def pass_words(self, target: Button, words: Words, notice_key: str = "") -> None:
        """Press a button with words. Any answer is posted as a notice. Raises Refusal."""
        press = Press(
            id=target.id, by=words.by, text=words.text, notice_key=notice_key, address=words.address
        )
        self._answer("chat", self._handler(target.plugin, target.action)(press), words.address)

    def say(self, conversation: str, text: str, by: str) -> str:
        """Pass the owner's words to an agent, and say when they arrive. They get a receipt."""
        return self._write_to_agent(conversation, text, by)

    def command(
        self, name: str, command: ChatCommand, address: str = ""
    ) -> Coroutine[None, None, None] | None:
        """Run a chat command. A slow one hands back the rest of its work, to await afterwards."""
        known = self._commands.get(name)
        if known is None:
            self._answer("chat", no_such_command(name), address)
            return None
        try:
            answer = known.handler(replace(command, address=address))
        except Refusal as refusal:
            answer = str(refusal)
        if inspect.isawaitable(answer):
            return self._finish(known.source, answer, address)
        self._answer(known.source, answer, address)
        return None

    async def _finish(self, source: str, work: Awaitable[Answer], address: str) -> None:
        try:
            answer = await work
        except Refusal as refusal:
            answer = str(refusal)
        except Exception:
            logger(source).exception("a chat command failed")
            answer = f"{source} failed at this; see the daemon's log"
        self._answer(source, answer, address)

    def _handler(self, plugin: str, action: str) -> ActionHandler:
        if (plugin, action) not in self._actions:
            raise Refusal(f"{plugin} is off.")
        return self._actions[plugin, action]

    def _answer(self, source: str, answer: Answer, address: str) -> None:
        if answer:
            notice = Notice(title="", text=answer) if isinstance(answer, str) else answer
            self._notices.answer(source, notice, address)
