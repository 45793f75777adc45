"""The [mailbox] table."""

from pydantic import Field

from daemon.plugin import Table


class Settings(Table):
    requests_per_minute: int = Field(default=120, ge=1)
    to_owner_per_hour: int = Field(default=60, ge=0)
