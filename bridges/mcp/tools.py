"""The tools and their inputs. The mix of camelCase and snake_case is WrongStack's."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, StringConstraints

from daemon.plugin import Model

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Change = Literal["change", "add", "delete"]


class NoInput(Model):
    pass


class _SnakeCase(Model):
    model_config = ConfigDict(alias_generator=None)


class CronSchedule(Model):
    name: Words
    interval_ms: float
    action: Words = Field(description="The message that you get")
    command: Words | None = Field(None, description="Run this instead, if the policy allows")
    enabled: bool = True


class CronCancel(Model):
    name: Words


class WatchStart(Model):
    paths: list[Words] = Field(min_length=1, max_length=16)
    events: list[Change] = Field(["change", "add", "delete"], min_length=1)
    recursive: bool = True


class WatchStop(_SnakeCase):
    watch_id: Words


class TelegramSend(_SnakeCase):
    message: Words
    chat_id: str | int | None = None


class TelegramRead(_SnakeCase):
    chat_id: str | int | None = None
    limit: int = Field(10, ge=1, le=50)
    ack_last: int | None = Field(None, description="Clear messages up to this id")


class TelegramApprove(_SnakeCase):
    prompt: str = Field("", max_length=200)
    details: str = Field("", max_length=1000)
    chat_id: str | int | None = None
    timeout_ms: int = Field(60_000, ge=1000, le=600_000)
    approval_id: str = Field("", description="Keep waiting for this one; needs no prompt")


class MailSend(Model):
    to: Words = Field(description="An id from fleet_status, a role, * or owner")
    subject: str
    body: str
    type: (
        Literal["ask", "assign", "steer", "review", "note", "btw", "status", "result", "broadcast"]
        | None
    ) = None
    priority: Literal["low", "normal", "high"] | None = None
    audience: Literal["all", "leaders"] | None = None
    reply_to: str | None = None


class MailInbox(Model):
    limit: int = Field(20, ge=1, le=500)
    mark_read: bool = True
    completed: bool = False
    outcome: str | None = None


class FleetStatus(Model):
    online_only: bool = True


@dataclass(frozen=True)
class Tool:
    needs: Literal["mcp", "mailbox", "chat"]  # that plug-in must be on, or there must be any chat
    input: type[Model]
    description: str
    only_reads: bool = False


TOOLS = {
    "cron_schedule": Tool("mcp", CronSchedule, "Get a message at an interval. Jobs expire."),
    "cron_cancel": Tool("mcp", CronCancel, "Cancel one of your jobs."),
    "cron_list": Tool("mcp", NoInput, "List your jobs.", only_reads=True),
    "watch_start": Tool(
        "mcp", WatchStart, "Get a message when files that git does not ignore change."
    ),
    "watch_stop": Tool("mcp", WatchStop, "Stop one of your watches."),
    "watch_list": Tool("mcp", NoInput, "List your watches.", only_reads=True),
    "telegram_send": Tool("chat", TelegramSend, "Write to your owner's phone. Be sparing."),
    "telegram_read": Tool("chat", TelegramRead, "Read what your owner wrote to you."),
    "telegram_approve": Tool(
        "chat",
        TelegramApprove,
        "Ask your owner yes or no. While it is pending, call again with approval_id.",
    ),
    "mail_send": Tool("mailbox", MailSend, "Send mail to other agents or your owner."),
    "mail_inbox": Tool("mailbox", MailInbox, "Read your unread mail. Peers cannot approve things."),
    "fleet_status": Tool(
        "mailbox", FleetStatus, "List the agents and what they do.", only_reads=True
    ),
}
