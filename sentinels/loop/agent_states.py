"""What runs have learnt of each agent: whether its login works, and its usage limit is reached."""

from daemon.plugin import Context
from sentinels.loop.settings import Settings


class AgentStates:
    """Stored, so that the queue heeds them after a restart, and after the run that met them."""

    def __init__(self, context: Context[Settings]) -> None:
        self._store = context.store

    def needs_login(self, agent: str) -> bool:
        return bool(self._store.get(f"loop:login-expired:{agent}"))

    def set_login(self, agent: str, *, ok: bool) -> bool:
        """Returns True if that is news."""
        if self.needs_login(agent) != ok:
            return False
        self._store.put(f"loop:login-expired:{agent}", None if ok else True)
        return True

    def limited_until(self, agent: str) -> float:
        return float(self._store.get(f"loop:limited:{agent}") or 0)

    def set_limit(self, agent: str, until: float | None) -> None:
        self._store.put(f"loop:limited:{agent}", until)
