"""Bodies and replies, field for field as the protocol has them."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints
from pydantic_core import PydanticUseDefault

from daemon.base.clock import iso
from daemon.plugin import Model

LONGEST_NAME = 512
LONGEST_TTL_MS = 3650 * 86_400_000

Kind = Literal["ask", "assign", "steer", "review", "note", "btw", "status", "result", "broadcast"]
Priority = Literal["low", "normal", "high"]


def _as_javascript(value: object) -> object:
    """For a number or a boolean, null means absent, and 5.0 is a whole number."""
    if value is None:
        raise PydanticUseDefault
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _as_timestamp(text: str) -> str:
    try:
        moment = datetime.fromisoformat(text)
        return iso(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
    except (ValueError, OverflowError):
        raise ValueError("expected an ISO 8601 time, such as 2026-12-25T03:04:05.678Z") from None


_LAX = BeforeValidator(_as_javascript)

Flag = Annotated[bool, _LAX]
Count = Annotated[int, Field(ge=0, lt=2**53), _LAX]
Pid = Annotated[int, Field(ge=1, lt=2**53), _LAX]
Limit = Annotated[int, Field(ge=1, le=500), _LAX]
Text = Annotated[str, Field(min_length=1)]
OptionalName = Annotated[str, StringConstraints(strip_whitespace=True, max_length=LONGEST_NAME)]
Name = Annotated[OptionalName, Field(min_length=1)]
Omissible = Annotated[str | None, Field(exclude_if=lambda value: value is None)]


class Send(Model):
    from_: Name = Field(alias="from")
    to: Name
    type: Kind
    subject: Text
    body: Text
    priority: Priority = "normal"
    audience: Literal["all", "leaders"] = "all"
    reply_to: OptionalName = ""
    ttl_ms: Annotated[int, Field(ge=1, le=LONGEST_TTL_MS), _LAX] = Field(default_factory=int)


class Query(Model):
    to: OptionalName = ""
    from_: OptionalName = Field("", alias="from")
    unread_by: OptionalName = ""
    type: Literal[Kind, "control", ""] = ""
    min_priority: Priority = "low"
    since: Annotated[str, AfterValidator(lambda text: text and _as_timestamp(text))] = ""
    incomplete_only: Flag = False
    limit: Limit = 50


class InboxCheck(Model):
    agent_id: Name
    base_id: OptionalName = ""
    limit: Limit = 20
    mark_read: Flag = True
    completed: Flag = False
    outcome: str = ""


class Ack(Model):
    message_id: Name
    reader_id: Name
    read: Flag = True
    completed: Flag = False
    outcome: str = ""


class Acks(Model):
    acks: list[Ack] = Field(max_length=500)


class UnreadQuery(Model):
    for_agent_id: Name


class Registration(Model):
    agent_id: Name
    name: Name
    pid: Pid
    session_id: OptionalName = "external"
    role: OptionalName = ""


class Heartbeat(Model):
    """Only the fields that are given change."""

    agent_id: Name
    status: str = ""
    current_tool: str = ""
    current_task: str = ""
    iterations: Annotated[Count | None, _LAX] = None
    tool_calls: Annotated[Count | None, _LAX] = None
    name: OptionalName = ""
    session_id: OptionalName = ""
    role: OptionalName = ""
    pid: Annotated[Pid | None, _LAX] = None


class ClientHeartbeat(Model):
    client_id: Name
    session_id: OptionalName = "external"


class ClientRegistration(ClientHeartbeat):
    name: Name
    pid: Pid


class Mail(Model):
    id: str
    from_: str = Field(alias="from")
    to: str
    type: Kind
    subject: str
    body: str
    priority: Priority
    read_by: dict[str, str]
    completed: bool
    timestamp: str
    audience: Omissible = None
    reply_to: Omissible = None
    expires_at: Omissible = None
    completed_by: Omissible = None
    completed_at: Omissible = None
    outcome: Omissible = None


class MailList(Model):
    data: list[Mail]
    count: int


class Acked(Model):
    updated: Mail | None


class AckedMany(Model):
    updated: list[Mail]
    count: int


class UnreadCount(Model):
    count: int


class Noted(Model):
    ok: bool = True


class Purged(Noted):
    purged: int


class MailAgent(Model):
    agent_id: str
    name: str
    role: Omissible = None
    session_id: str
    status: str
    current_tool: Omissible = None
    current_task: Omissible = None
    iterations: int
    tool_calls: int
    last_activity_at: str
    last_seen_at: str
    online: bool
    pid: int
    source: Literal["http", "conversation"]


class MailAgentList(Model):
    data: list[MailAgent]
    count: int
