"""What plug-ins may ask about the core's records. None of them runs SQL on a core table."""

from collections.abc import Mapping
from dataclasses import dataclass

from daemon.api.sections import Status
from daemon.config.manifest import Manifest
from daemon.config.model import Live
from daemon.store.database import Store


@dataclass(frozen=True)
class Queries:
    store: Store
    live: Live
    manifests: Mapping[str, Manifest]
    status: Status
