"""Values as they are typed on the command line."""

import time
import tomllib
from datetime import datetime

from daemon.base.errors import Invalid
from daemon.config.fields import parse_duration


def moment(text: str) -> float:
    """A time from the command line: a duration ago, such as 8h, or an ISO date or time."""
    try:
        if "-" in text:
            return datetime.fromisoformat(text).timestamp()
        return time.time() - parse_duration(text)
    except ValueError:
        raise Invalid(f"{text!r} is neither a duration such as 8h nor an ISO time") from None


def setting(text: str) -> tuple[str, object]:
    """KEY=VALUE from the command line. The value is TOML, or else plain text."""
    key, _, value = text.partition("=")
    try:
        parsed = tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value
    is_date_or_time = hasattr(parsed, "isoformat")  # JSON has none, so it stays as typed
    return key, value if is_date_or_time else parsed
