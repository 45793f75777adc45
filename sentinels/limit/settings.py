"""The [limit] table."""

from pydantic import Field

from daemon.config.model import BareProfileSetting
from daemon.plugin import PositiveDuration, Table


class Settings(Table):
    retry_after: PositiveDuration = 300  # where the agent names no reset time
    profile: BareProfileSetting = "read"
    turn_timeout: PositiveDuration = 3600
    ask_timeout: PositiveDuration = 1800
    metered_usd: float | None = Field(default=None, gt=0)  # default: see billing.metered_limit
