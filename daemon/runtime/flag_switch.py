"""Sets a flag for the owner, or says why that would not work."""

from collections.abc import Mapping
from dataclasses import dataclass

from daemon.base.home import Home
from daemon.config.edit import check_flag, set_flag
from daemon.config.manifest import Manifest
from daemon.config.model import Live
from daemon.events.kinds import FlagSet
from daemon.events.log import Events
from daemon.runtime.host import Host
from daemon.runtime.reload import Reloader


@dataclass(frozen=True, kw_only=True)
class FlagSwitch:
    """Setting a flag edits config.toml. The host follows at the next reload."""

    host: Host
    home: Home
    manifests: Mapping[str, Manifest]
    reloader: Reloader
    events: Events
    live: Live

    def question(self, name: str, mode: str) -> str:
        """What to ask first, if the change would end work. Raises Invalid if it cannot be made."""
        self.reloader.check_files()
        check_flag(self.home, self.manifests, name, mode)
        context = self.host.slots[name].context
        loss = context.lost_if_switched_off() if context and mode != "on" else ""
        verb = f"Put {name} in shadow" if mode == "shadow" else f"Switch {name} off"
        return loss and f"{loss}\n{verb} all the same?"

    def set(self, name: str, mode: str, by: str) -> None:
        # Written to a config that is missing just now, the flag would become the only setting.
        self.reloader.check_files()
        set_flag(self.home, self.manifests, name, mode)
        self.events.emit("plugins", FlagSet(by=by), name, self.live.current.modes[name], mode)
