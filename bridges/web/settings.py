"""The [web] table."""

from typing import Annotated

from pydantic import AfterValidator

from bridges.web.origins import check_hosts
from daemon.config.fields import Texts
from daemon.plugin import Table


class Settings(Table):
    hosts: Annotated[Texts, AfterValidator(check_hosts)] = ()
