"""Where a message is, or is to go."""

from dataclasses import dataclass

from telegram import Message

# The core queues a reply for the channel whose name its address begins with.
MAIN_CHAT_ADDRESS = "telegram:"


@dataclass(frozen=True)
class Place:
    chat: int
    thread: int | None = None

    @classmethod
    def of(cls, message: Message) -> "Place":
        # Outside topics, a chain of replies has a thread id too, which cannot be sent to.
        return cls(message.chat_id, message.message_thread_id if message.is_topic_message else None)

    @classmethod
    def at(cls, address: str) -> "Place | None":
        """None if the address is empty, another channel's, or `MAIN_CHAT_ADDRESS`."""
        match address.split(":"):
            case ["telegram", chat, thread]:
                return cls(int(chat), int(thread) or None)
        return None

    @property
    def address(self) -> str:
        return f"telegram:{self.chat}:{self.thread or 0}"
