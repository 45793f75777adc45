"""The [loop] table."""

from pydantic import Field

from daemon.agents.supervision.billing import METERED_USD
from daemon.config.fields import Texts
from daemon.config.model import Profile
from daemon.network.model import Hosts
from daemon.plugin import Duration, PositiveDuration, Table


class Settings(Table):
    agent: str = "claude-code"
    cwd: str = ""
    max_turns: int = Field(default=12, ge=1)
    max_concurrent: int = Field(default=1, ge=1)
    min_turn_interval: Duration = 2
    turn_timeout: PositiveDuration = 30 * 60
    check_timeout: PositiveDuration = 30 * 60
    retry_after: PositiveDuration = 5
    profile: Profile = "edit"
    ask_timeout: PositiveDuration = 30 * 60
    metered_usd: float = Field(default=METERED_USD, gt=0)
    keep_awake: bool = True
    confine: bool = True
    hosts: Hosts = ()
    sandbox: bool | None = None  # default: as under [jobs]
    network: bool = False
    setup_network: bool = True
    read: Texts = ()
    write: Texts = ()
    env: dict[str, str] = Field(default_factory=dict)
