"""The [mcp] table."""

from typing import Annotated

from pydantic import Field

from daemon.plugin import Duration, Table


class Settings(Table):
    wait: Annotated[Duration, Field(le=600)] = 45  # clients commonly give up on a call after 60 s
    messages_per_hour: int = Field(default=20, ge=0)
