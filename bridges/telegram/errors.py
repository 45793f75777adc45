"""What the Bot API's errors mean, and what the owner can do about each."""

from datetime import timedelta

from telegram.error import (
    BadRequest,
    ChatMigrated,
    Conflict,
    EndPointNotFound,
    Forbidden,
    InvalidToken,
    RetryAfter,
    TelegramError,
)

from daemon.chats.faults import Fault, Service, Trouble
from daemon.plugin import excerpt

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
        isinstance(error, BadRequest) and not (chat_is_closed(error) or says(error, "temporarily"))
    )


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


def read(error: TelegramError) -> Fault:
    wait = error.retry_after if isinstance(error, RetryAfter) else None
    return Fault(
        trouble=diagnose(error),
        cause=excerpt(error.message, 200),
        wait=wait.total_seconds() if isinstance(wait, timedelta) else wait,
        is_final=is_final(error),
        is_closed=chat_is_closed(error),
    )


TELEGRAM = Service(
    title="Telegram",
    error=TelegramError,
    read=read,
    unpaired=UNPAIRED,
    incidents={
        "conflict": ("poll", "Another program polls this Telegram bot"),
        "webhook": ("poll", "A webhook takes this Telegram bot's updates"),
        "unauthorized": ("poll", "Telegram rejected the bot token"),
        "blocked": ("chat", "The Telegram bot could not write to its chat"),
    },
)
