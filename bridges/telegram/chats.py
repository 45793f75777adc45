"""The chats that the bot speaks in. A group gets a new id when it becomes a supergroup."""

from telegram import Message

from bridges.telegram.kinds import GroupMigrated
from bridges.telegram.settings import Settings
from daemon.chats.records import Records
from daemon.plugin import Context, Notice


class Chats:
    """Knows the main chat by its present id, and which chats may stand in for it."""

    def __init__(self, context: Context[Settings], records: Records[int]) -> None:
        self._context = context
        self._records = records
        self._settings = context.settings
        self._configured = self._settings.main_chat or 0
        self._new_id_key = f"telegram:moved:{self._configured}"

    @property
    def main(self) -> int:
        """Where notices go."""
        return int(self._context.store.get(self._new_id_key) or self._configured)

    @property
    def all(self) -> list[int]:
        """The main chat, and then the private ones that can stand in for it."""
        return list(dict.fromkeys((self.main, *self._settings.users)))

    def hears(self, chat: int) -> bool:
        """The configured id still counts after a move: what was written just before bears it."""
        return chat in self._settings.chats or chat == self.main

    def note_move(self, message: Message) -> None:
        """Telegram announces a move in both groups, in the name of whoever caused it."""
        if message.migrate_to_chat_id:
            self.follow(message.chat_id, message.migrate_to_chat_id)
        elif message.migrate_from_chat_id:
            self.follow(message.migrate_from_chat_id, message.chat_id)

    def follow(self, old: int, new: int) -> bool:
        """Call this in a transaction. True if the main chat has moved by it."""
        is_our_group = old == self.main and old < 0
        if not is_our_group or new in (old, self._configured):
            return False
        context = self._context
        context.store.put(self._new_id_key, new)
        context.emit(GroupMigrated(), "chat", str(old), str(new))
        text = f"nightdesk has followed it. You may set `chat = {new}` under [telegram]."
        context.notify(Notice(title="The group has become a supergroup", text=text))
        self.resend_cards(old)
        return True

    def resend_cards(self, lost_chat: int) -> None:
        """Send the open cards again that were only in a chat which is of no use any more."""
        notices = self._context.notices
        for notice_id, key in notices.open_cards().items():
            if {copy.chat for copy in self._records.copies(notice_id)} == {lost_chat}:
                notices.send_again(key, silent=True)
