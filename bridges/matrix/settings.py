"""The [matrix] table."""

import re
from importlib.util import find_spec
from typing import Annotated
from urllib.parse import unquote, urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

from daemon.chats.settings import listed
from daemon.plugin import ConfigError, Duration, Table

PAIR = "`nightdesk init --chat matrix`"
_LINK = "https://matrix.to/#/"  # how an app shares a user or a room


def check_homeserver(text: str) -> str:
    if not (address := text.strip()):
        return ""
    url = urlsplit(address if "://" in address else f"https://{address}")
    is_plain = re.fullmatch(r"[^\s@?#]+", address)
    if url.scheme not in ("http", "https") or not url.hostname or url.port == 0 or not is_plain:
        raise ValueError('expected an address such as "https://matrix.example.org"')
    return url.geturl().partition("/_matrix")[0].rstrip("/")


def check_token(text: str) -> str:
    token = text.strip().removeprefix("Bearer ")
    if not re.fullmatch(r"[!-~]*", token):
        raise ValueError("expected the bot's access token, which is one word")
    return token


def _unlinked(text: str) -> str:
    name = text.strip()
    return unquote(name.removeprefix(_LINK).partition("?")[0]) if name.startswith(_LINK) else name


def check_user(text: str) -> str:
    user = _unlinked(text)
    if not re.fullmatch(r"@[!-9;-~]+:[\w.:\[\]-]+", user, re.ASCII):
        raise ValueError('expected a whole Matrix id, such as "@ann:example.org"')
    return user


def _check_room(text: str) -> str:
    room = _unlinked(text)
    if not re.fullmatch(r"(![!-~]+|#\S+:\S+)?", room):
        raise ValueError('expected a room\'s id, "!…", or its address, "#desk:example.org"')
    return room


User = Annotated[str, AfterValidator(check_user)]


class Settings(Table):
    homeserver: Annotated[str, AfterValidator(check_homeserver)] = ""
    token: Annotated[str, AfterValidator(check_token)] = Field("", repr=False)
    room: Annotated[str, AfterValidator(_check_room)] = ""
    users: Annotated[tuple[User, ...], BeforeValidator(listed)] = ()
    threads: bool = True
    poll: Annotated[Duration, Field(ge=1, le=50)] = 25


def check_extra() -> None:
    if not find_spec("mautrix"):
        raise ConfigError(
            "Matrix needs the extra `matrix`: install nightdesk again with it, "
            "as in `pip install '.[matrix]'` in its folder"
        )


def check_ready(settings: Settings) -> None:
    """Raises ConfigError if the bridge cannot even try to connect."""
    for key in ("token", "homeserver", "room"):
        if not getattr(settings, key):
            raise ConfigError(f"matrix.{key} is not set; {PAIR} sets it")
    check_extra()
