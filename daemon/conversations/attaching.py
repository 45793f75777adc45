"""Takes the files that come with a message in a chat."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from daemon.base import attachments
from daemon.base.errors import Refusal
from daemon.base.home import Home
from daemon.conversations.registry import Conversations
from daemon.notices.board import Notices
from daemon.notices.chat import Chat
from daemon.notices.model import Typed


@dataclass(frozen=True, kw_only=True)
class Attaching:
    """A chat calls `check` before it fetches anything, then `keep`, and then `Chat.hear`."""

    home: Home
    notices: Notices
    conversations: Conversations
    chat: Chat

    def check(self, message: Typed, sizes: Sequence[int]) -> None:
        """Raises Refusal if files of these sizes cannot go with it. Its text is their caption."""
        attachments.check_sizes(sizes)
        first_word = message.text.lower().split()[:1]
        if any(first_word == [f"/{name}"] for name in self.chat.commands()):
            raise Refusal(
                "A caption is never run as a command, so nothing was done. Send the command by "
                "itself, or the file with other words."
            )
        notice = None if message.reply_to is None else self.notices.get(message.reply_to)
        conversation = notice.conversation if notice else message.conversation
        if conversation:
            attachments.check_machine(self.conversations.get(conversation).host)
        elif notice and notice.priority == "approval":
            raise Refusal("No agent stands behind that card to read a file, so nothing was done.")

    def keep(self, message: Typed, files: Sequence[tuple[str, bytes]]) -> Typed:
        """The message with these files in it, by name and content. Raises Refusal. It blocks."""
        return replace(message, text=attachments.keep(self.home, message.text, files))
