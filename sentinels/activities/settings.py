"""This plug-in's one key, which lies in a table that it shares: plugin.toml names it."""

from pydantic import model_validator

from daemon.plugin import Table


class Settings(Table):
    intent_dir: str = "topic-intent"

    @model_validator(mode="before")
    @classmethod
    def _own_key_only(cls, table: object) -> dict[str, str]:
        """The table's other user reports the mistakes in it. They must not stop this plug-in."""
        if isinstance(table, dict) and "intent_dir" in table:
            return {"intent_dir": str(table["intent_dir"])}
        return {}
