"""The list of chat commands."""

from dataclasses import dataclass

from daemon.api.topic import Topic
from daemon.notices.chat import Chat
from daemon.notices.model import ChatCommand, Notice


@dataclass(frozen=True, kw_only=True)
class HelpTopic(Topic):
    chat: Chat

    def add_to_chat(self, chat: Chat) -> None:
        chat.add_command("desk", "help", "What you can type here", self._command)

    def _command(self, _: ChatCommand) -> Notice:
        lines = [f"/{name} – {text}" for name, text in self.chat.commands().items()]
        footer = (
            "Reply to a card to deny it with a reason, "
            "or to any other message of a conversation to write to its agent."
        )
        return Notice(title="Commands", text="\n".join(lines), footer=footer)
