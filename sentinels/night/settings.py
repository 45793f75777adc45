"""The [night] table."""

from datetime import time
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

from daemon.config.fields import TimeOfDay
from daemon.plugin import Duration, Table, remember_secret


def _unless_off(value: object) -> object:
    return None if str(value).strip().lower() in ("", "off", "false", "none") else value


def _secret_address(text: str) -> str:
    if address := text.strip():
        remember_secret(address)
        try:
            url = urlsplit(address)
            sound = url.scheme in ("http", "https") and url.hostname and url.port != 0
        except ValueError:  # its message would quote the address
            sound = False
        if not sound:
            raise ValueError("expected an address that begins with https:// or http://")
    return address


class Settings(Table):
    report_at: Annotated[TimeOfDay | None, BeforeValidator(_unless_off)] = time(7, 30)
    heartbeat_url: Annotated[str, AfterValidator(_secret_address)] = Field("", repr=False)
    heartbeat_every: Annotated[Duration, Field(ge=1)] = 300
