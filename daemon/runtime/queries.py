"""What plug-ins may ask about the core's records. None of them runs SQL on a core table."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from daemon.account.service import Accounts
from daemon.api.sections import Status
from daemon.approvals.queries import ApprovalQueries
from daemon.budget.queries import SpendQueries
from daemon.config.manifest import Manifest
from daemon.config.model import Live, Mode
from daemon.conversations.queries import ConversationQueries
from daemon.events.queries import EventQueries
from daemon.notices.queries import NoticeQueries
from daemon.store.database import Store


@dataclass(frozen=True, kw_only=True)
class PluginInfo:
    name: str
    mode: Mode  # what its flag asks for
    state: Literal["off", "running", "failed"]
    error: str | None  # why it has failed


class Queries:
    """`context.queries`: reads of the core's records, by topic. None changes anything.

    Those that are awaited run off the event loop and see only what is committed. The others read
    a few rows by their keys, and may be used inside a transaction.
    """

    def __init__(
        self,
        store: Store,
        live: Live,
        manifests: Mapping[str, Manifest],
        status: Status,
        accounts: Accounts,
    ) -> None:
        self.accounts = accounts
        self._live = live
        self._status = status
        self.events = EventQueries(store, manifests.keys())
        self.conversations = ConversationQueries(store)
        self.approvals = ApprovalQueries(store)
        self.notices = NoticeQueries(store)
        self.spend = SpendQueries(store)

    def plugins(self) -> list[PluginInfo]:
        """Every installed plug-in, whether it is on or off, in the order of their names."""
        modes = self._live.current.modes
        # Only the host knows the states. It is built on top of contexts, so it cannot be asked.
        return [
            PluginInfo(name=name, mode=modes[name], state=flag["state"], error=flag["error"])
            for name, flag in self._status.section("flags").items()
        ]
