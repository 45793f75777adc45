"""The [telegram] table, and who it lets see and decide."""

import re
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

from daemon.chats.settings import listed
from daemon.plugin import Duration, Table


def check_token(text: str) -> str:
    token = text.strip()
    if token and not re.fullmatch(r"\d+:[\w-]+", token, re.ASCII):
        raise ValueError("expected a bot token from @BotFather: digits, a colon, then letters")
    return token


def _chat_id(value: object) -> int:
    if not re.fullmatch(r"-?[1-9][0-9]{0,17}", str(value).strip()):
        raise ValueError("expected a numeric id, not a name; `nightdesk init` finds yours")
    return int(str(value))


def _check_url(text: str) -> str:
    url = urlsplit(text.strip())
    if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
        raise ValueError('expected an address such as "https://api.telegram.org"')
    return url.geturl().rstrip("/").removesuffix("/bot")


ChatId = Annotated[int, BeforeValidator(_chat_id)]


class Settings(Table):
    token: Annotated[str, AfterValidator(check_token)] = Field("", repr=False)
    users: Annotated[tuple[Annotated[ChatId, Field(gt=0)], ...], BeforeValidator(listed)] = ()
    chat: ChatId | None = None
    api_url: Annotated[str, AfterValidator(_check_url)] = "https://api.telegram.org"
    topics: bool = False
    poll: Annotated[Duration, Field(ge=1, le=50)] = 25

    @property
    def bot_id(self) -> int:
        return int(self.token.partition(":")[0])

    @property
    def main_chat(self) -> int | None:
        """Where notices go. It is never the private chat of someone who is not listed."""
        if not self.users:
            return None
        if self.chat is not None and (self.chat < 0 or self.chat in self.users):
            return self.chat
        return self.users[0]

    @property
    def chats(self) -> set[int]:
        """The only chats in which the bot speaks or listens, until a group gets a new id."""
        return {*self.users, self.main_chat} if self.main_chat else set()
