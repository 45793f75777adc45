"""The list of chat commands."""

from dataclasses import dataclass

from daemon.api.topic import Topic
from daemon.notices.chat import Chat
from daemon.notices.model import ChatCommand, Notice

_HOW = """To write to an agent, reply to one of its messages, or just write.
To decide a card, tap a button. A reply to it denies, with your words as the reason."""


@dataclass(frozen=True, kw_only=True)
class HelpTopic(Topic):
    chat: Chat

    def add_to_chat(self, chat: Chat) -> None:
        chat.add_command("desk", "help", "What you can type here", self._command)

    def _command(self, _: ChatCommand) -> Notice:
        lines = [f"/{name} – {text}" for name, text in self.chat.commands().items()]
        text = "\n".join([_HOW, "", *lines])
        return Notice(title="What you can do here", text=text, footer="/agents /pending /status")
