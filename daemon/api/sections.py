"""The state of things at a glance. Parts of the core and plug-ins each add a section."""

from collections.abc import Callable
from typing import Any

from daemon.base.errors import Refusal
from daemon.base.log import logger
from daemon.base.masking import mask_data

log = logger("status")


class Status:
    """Each section gives JSON for GET /status, and lines for a person. It is made on demand."""

    def __init__(self) -> None:
        self._sections: dict[str, tuple[Callable[[], Any], Callable[[], list[str]]]] = {}

    def add(
        self, key: str, section: Callable[[], Any], lines: Callable[[], list[str]] = list
    ) -> Callable[[], object]:
        if key in self._sections:
            raise Refusal(f"the status already has a section {key!r}")
        self._sections[key] = (section, lines)
        return lambda: self._sections.pop(key)

    def section(self, key: str) -> Any:
        """One section as GET /status has it; None if nothing that is on provides it."""
        if key not in self._sections:
            return None
        section, _ = self._sections[key]
        return mask_data(section())

    def snapshot(self) -> dict[str, Any]:
        """Every section by its key, and under "summary" the lines for a person."""
        result: dict[str, Any] = {"summary": []}
        for key, (section, lines) in self._sections.items():
            try:
                result[key] = section()
                result["summary"] += lines()
            except Exception:
                log.exception("a status section failed", section=key)
                result["summary"].append(f"{key}: no status; see the daemon's log")
        masked: dict[str, Any] = mask_data(result)
        return masked
