"""The [overlap] table."""

from daemon.plugin import Duration, PositiveDuration, Table


class Settings(Table):
    cadence: PositiveDuration = 15 * 60
    window: PositiveDuration = 4 * 3600
    cooldown: Duration = 3600
    intent_dir: str = (
        "topic-intent"  # accepted here, and used by the plug-in that shares this table
    )
