"""The connection to the Bot API, and what its errors mean."""

import asyncio
import warnings
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import httpx
from telegram import Bot
from telegram.error import (
    BadRequest,
    ChatMigrated,
    Conflict,
    EndPointNotFound,
    Forbidden,
    InvalidToken,
    RetryAfter,
    TelegramError,
    TimedOut,
)
from telegram.request import HTTPXRequest, RequestData

from bridges.telegram.settings import Settings
from daemon.base.proxies import proxy_for
from daemon.plugin import ConfigError, excerpt, remember_secret

Json = dict[str, Any]

PATIENCE = 10.0  # for the answer to an ordinary call
LONGEST_UPLOAD = 300.0
POLL_SLACK = 5.0  # how much longer than it asked for a poll may take
LONGEST_PAUSE = 15.0  # far below the 150 s for which Telegram keeps a tap

_TOPIC_CLOSED = ("thread not found", "topic_closed", "topic_deleted", "topic_id_invalid")
_CHAT_CLOSED = (
    "chat not found",
    "rights",
    "_forbidden",
    "chat_restricted",
    "chat_admin_required",
    "channel_private",
    "user_banned",
    "user_is_blocked",
    "deactivated",
    "upgraded to a supergroup",
    "peer_id",
)

warnings.filterwarnings("ignore", message=r"Please use 'Bot\.getUpdates'")
warnings.filterwarnings("ignore", message=r".*`retry_after` will be of type")


class _Request(HTTPXRequest):
    async def do_request(  # type: ignore[override]
        self, url: str, method: str, request_data: RequestData | None = None, **timeouts: Any
    ) -> tuple[int, bytes]:
        """httpx's time-outs do not cover the greeting of a SOCKS proxy, which may never come."""
        is_upload = request_data is not None and request_data.contains_files
        is_poll = url.endswith("/getUpdates")  # it has a deadline of its own
        deadline = None if is_poll else LONGEST_UPLOAD if is_upload else 2 * PATIENCE
        try:
            async with asyncio.timeout(deadline):
                return await super().do_request(url, method, request_data, **timeouts)
        except TimeoutError:
            raise TimedOut("a call was never answered") from None


def connect(settings: Settings) -> Bot:
    """It makes no call yet. Close it with `bot.request.shutdown()`."""
    remember_secret(settings.token)
    remember_secret(settings.token.partition(":")[2])  # an echoed address may encode the colon
    try:
        certificates = httpx.create_ssl_context()
    except OSError as error:
        raise ConfigError(f"SSL_CERT_FILE cannot be used: {error.strerror}") from None
    # One client for polls and sends alike: each would load its own copy of the CA certificates.
    request = _Request(
        read_timeout=PATIENCE,
        write_timeout=PATIENCE,
        connect_timeout=PATIENCE,
        proxy=proxy_for(settings.api_url),
        httpx_kwargs={"verify": certificates, "trust_env": False},
    )
    base_url = f"{settings.api_url}/bot"
    return Bot(settings.token, base_url, request=request, get_updates_request=request)


async def fetch_updates(bot: Bot, offset: int | None, seconds: int) -> list[Json]:
    """One poll. `Bot.get_updates` would fail the whole batch over one update it cannot parse."""
    asked = {"offset": offset, "timeout": seconds, "allowed_updates": ["message", "callback_query"]}
    try:
        async with asyncio.timeout(seconds + POLL_SLACK):
            updates: list[Json] = await bot.do_api_request("getUpdates", asked, read_timeout=None)
    except TimeoutError:
        raise TimedOut("a poll was never answered") from None
    return updates


def pause_after(error: TelegramError, failures: int) -> float:
    if isinstance(error, RetryAfter):
        wait = error.retry_after
        return wait.total_seconds() if isinstance(wait, timedelta) else wait
    return min(2.0 ** min(failures - 2, 9), LONGEST_PAUSE)


def says(error: TelegramError, *phrases: str) -> bool:
    return any(phrase in error.message.lower() for phrase in phrases)


def topic_is_closed(error: TelegramError) -> bool:
    """Closed or deleted. A group's General topic can be closed too, and takes no thread id."""
    return isinstance(error, BadRequest) and says(error, *_TOPIC_CLOSED)


def chat_is_closed(error: TelegramError) -> bool:
    """No message would get through to that chat, or to that topic of it."""
    return (
        isinstance(error, Forbidden | ChatMigrated)
        or (isinstance(error, BadRequest) and says(error, *_CHAT_CLOSED))
        or topic_is_closed(error)
    )


def is_final(error: TelegramError) -> bool:
    """The fault lies in this message, so sending it again cannot help."""
    return says(error, "entity too large") or (
        isinstance(error, BadRequest) and not chat_is_closed(error)
    )


@dataclass(frozen=True)
class Trouble:
    state: str
    detail: str
    fix: str

    def __str__(self) -> str:
        return f"{self.detail}. To fix it, {self.fix}."


UNPAIRED = Trouble("unpaired", "nobody is listed under `users`", "run `nightdesk init`")
CONFLICT = Trouble(
    "conflict",
    "409 Conflict: another program polls this bot and can take your taps",
    "stop it (often nightdesk on another machine), or give each its own bot from @BotFather",
)
WEBHOOK = Trouble(
    "webhook",
    "409 Conflict: another program has set a webhook for this bot, so no tap arrives here",
    "remove it with the Bot API's deleteWebhook, or make a new bot with @BotFather",
)
REVOKED = Trouble(
    "unauthorized",
    "Telegram rejects the bot token: it is wrong or was revoked",
    "get the current token from @BotFather and run `nightdesk init`",
)


def refusal(cause: str) -> Trouble:
    fix = "read it with `nightdesk pending` or on the page"
    return Trouble("refused", f"Telegram refused a message ({cause})", fix)


def diagnose(error: TelegramError) -> Trouble:
    cause = excerpt(error.message, 200).rstrip(".: ")
    if isinstance(error, Conflict):
        return WEBHOOK if says(error, "webhook") else CONFLICT
    if isinstance(error, InvalidToken | EndPointNotFound):
        return REVOKED
    if isinstance(error, RetryAfter):
        return Trouble("limited", f"Telegram asks for a pause (429: {cause})", "wait")
    if chat_is_closed(error):
        fix = (
            "reopen the group's General topic"
            if topic_is_closed(error)
            else "open the bot's chat and press Start or Unblock; in a group, let the bot post"
        )
        return Trouble("blocked", f"the bot cannot write to its chat ({cause})", fix)
    fix = "check the network, any proxy, and `api_url`"
    return Trouble("unreachable", f"Telegram is unreachable ({cause})", fix)
