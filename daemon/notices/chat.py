"""Routes what a person does in any channel to whoever registered for it.

Presses, replies and plain command handlers run inside the caller's transaction. A channel that
marks an update as handled in that same transaction makes it take effect exactly once.
"""

import inspect
import re
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import dataclass, replace

from daemon.base.errors import Refusal
from daemon.base.log import logger
from daemon.notices.board import Notices
from daemon.notices.model import ChatCommand, Notice, Press, Typed
from daemon.store.database import Store

QUESTION_LASTS = 600  # how long the next words are taken for the answer to a notice that `asks`
COMMAND = re.compile(r"/(?P<name>\w+)(?:\s+(?P<arguments>.*))?", re.DOTALL)

# The conversation, the text, who wrote it, and the files that came with it.
WriteToAgent = Callable[[str, str, str, Sequence[str]], object]
Answer = Notice | str | None
ActionHandler = Callable[[Press], str]
CommandHandler = Callable[[ChatCommand], Answer | Awaitable[Answer]]


@dataclass(frozen=True)
class Command:
    source: str
    name: str
    help: str
    handler: CommandHandler


class Chat:
    """The buttons and commands that every chat offers, and the way from a chat to their handlers.

    The core and plug-ins add handlers. A chat bridge calls `press` and `hear` once it has checked
    that the person may decide. `by` names that person, and `address` is where they wrote, so that
    the answer goes back there.
    """

    def __init__(self, store: Store, notices: Notices, write_to_agent: WriteToAgent) -> None:
        self._store = store
        self._notices = notices
        self._write_to_agent = write_to_agent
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
        """Names and one-line help, for a menu."""
        return {name: command.help for name, command in self._commands.items()}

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
        return self._act(row["plugin"], row["action"], press)

    def hear(self, message: Typed) -> Coroutine[None, None, None] | None:
        """Act on whatever was typed. It may hand back work to await, as `command` does."""
        typed = COMMAND.fullmatch(message.text.strip())
        is_for_agent = message.reply_to is not None or message.conversation
        if typed and (typed["name"].lower() in self._commands or not is_for_agent):
            command = ChatCommand(
                arguments=typed["arguments"] or "", by=message.by, sent=message.sent
            )
            return self.command(typed["name"].lower(), command, message.address)
        if message.among_others and not is_for_agent:
            return None
        notice_id = message.reply_to
        if not is_for_agent:
            notice_id = self._open_question(message)
        if notice_id is not None:
            self.reply(notice_id, message.text, message.by, message.address, message.files)
        elif message.conversation:
            self.say(message.conversation, message.text, message.by, message.files)
        else:
            hint = "To reach an agent, reply to a message about it. See /help."
            self._answer("chat", hint, message.address)
        return None

    def _open_question(self, message: Typed) -> int | None:
        """A notice that has just asked for words, if none but routine ones have come after it."""
        for notice_id in message.earlier:
            notice = self._notices.get(notice_id)
            if notice and notice.priority != "routine":
                is_fresh = message.sent - self._notices.posted_at(notice_id) < QUESTION_LASTS
                return notice_id if notice.asks and is_fresh else None
        return None

    def reply(
        self, notice_id: int, text: str, by: str, address: str = "", files: tuple[str, ...] = ()
    ) -> None:
        """Act on a typed reply to a notice. Any answer is posted as a notice."""
        notice = self._notices.get(notice_id)
        if notice and (target := notice.on_reply):
            press = Press(
                id=target.id, by=by, text=text, notice_key=notice.key, address=address, files=files
            )
            self._answer("chat", self._act(target.plugin, target.action, press), address)
        elif notice and notice.conversation:
            self.say(notice.conversation, text, by, files)
        else:
            self._answer("chat", "That message belongs to no conversation. See /help.", address)

    def say(self, conversation: str, text: str, by: str, files: Sequence[str] = ()) -> None:
        """Pass the owner's words to an agent. They get a receipt."""
        self._write_to_agent(conversation, text, by, files)

    def command(
        self, name: str, command: ChatCommand, address: str = ""
    ) -> Coroutine[None, None, None] | None:
        """Run a chat command. A slow one hands back the rest of its work, to await afterwards."""
        known = self._commands.get(name)
        if known is None:
            unknown = f"There is no /{name}, or its flag is off. See /help and /flags."
            self._answer("chat", unknown, address)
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

    def _act(self, plugin: str, action: str, press: Press) -> str:
        handler = self._actions.get((plugin, action))
        if handler is None:
            return f"{plugin} is off."
        try:
            return handler(press)
        except Refusal as refusal:
            return str(refusal)

    def _answer(self, source: str, answer: Answer, address: str) -> None:
        if answer:
            notice = Notice(title="", text=answer) if isinstance(answer, str) else answer
            self._notices.answer(source, notice, address)
