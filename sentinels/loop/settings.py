"""The [loop] table."""

import os

from pydantic import Field, field_validator

from daemon.agents.supervision.billing import METERED_USD
from daemon.config.fields import Texts
from daemon.config.model import Profile
from daemon.network.model import Hosts
from daemon.plugin import Duration, PositiveDuration, Table


class Project(Table):
    """What holds for the runs in one folder, where they do not say otherwise."""

    check: str | None = None
    setup: str | None = None
    agent: str | None = None
    stand_ins: Texts | None = None
    reviewer: str | None = None  # "" for none, whatever [loop] says
    base: str | None = None
    hosts: Hosts = ()


class Settings(Table):
    agent: str = "claude-code"
    stand_ins: Texts = ()
    reviewer: str = ""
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
    projects: dict[str, Project] = Field(default_factory=dict)

    @field_validator("projects")
    @classmethod
    def _by_real_path(cls, projects: dict[str, Project]) -> dict[str, Project]:
        found: dict[str, Project] = {}
        for written, project in projects.items():
            path = os.path.expanduser(written.strip())
            if not os.path.isabs(path) or "\0" in path:
                raise ValueError(f"{written!r} must be a path that starts with / or ~")
            if found.setdefault(os.path.realpath(path), project) is not project:
                raise ValueError(f"{written!r} is listed twice, under different spellings")
        return found

    def project_of(self, cwd: str) -> tuple[str, Project]:
        """The nearest listed folder that holds `cwd`, or "" and no defaults."""
        around = [path for path in self.projects if os.path.commonpath((path, cwd)) == path]
        path = max(around, key=len, default="")
        return path, self.projects.get(path) or Project()

    def hosts_for(self, cwd: str) -> tuple[str, ...]:
        return (*self.hosts, *self.project_of(cwd)[1].hosts)
