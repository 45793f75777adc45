"""Speaks for the owner at the doors of one sandboxed command."""

from collections.abc import Callable, Iterable, Sequence
from urllib.parse import urlsplit

from daemon.execution.sandbox import Grants
from daemon.network.addresses import Place
from daemon.network.model import Host, Outcome, Refused, Visit

MOST_HOSTS = 1000  # that a run may try of those that are allowed
MOST_REFUSALS = 200  # that are recorded
_MOST_HINTED = 3


class Warden:
    """Knows what is allowed, and has each host and outcome recorded once. It asks nobody."""

    def __init__(
        self,
        hosts: Sequence[Host],
        *,
        daemon_url: str,
        record: Callable[[Visit], object],
        earlier: Iterable[Visit] = (),
    ) -> None:
        self.listed = hosts
        self.daemon_port = urlsplit(daemon_url).port
        self.refusals: list[str] = []  # the first few of this command
        self._record = record
        self._seen: dict[Outcome, set[Host]] = {"reached": set(), "refused": set(), "failed": set()}
        for visit in earlier:
            self._seen[visit.outcome].add(visit.host)

    def allowed(self) -> Sequence[Host]:
        """As it stands now."""
        return self.listed

    async def ask(self, wanted: Host, place: Place) -> None:
        """For a host that is not allowed: return once it is, or raise Refused.

        A name has not been looked up, and its place is given as public.
        """
        entry = entry_for(wanted)
        raise Refused(
            f'{entry} is not allowed. To allow it, the owner can add "{entry}" to `hosts`.'
        )

    def check_room(self, wanted: Host) -> None:
        """Raises Refused rather than let a host be reached that would not be recorded."""
        tried = self._seen["reached"], self._seen["failed"]
        if sum(map(len, tried)) >= MOST_HOSTS and not any(wanted in hosts for hosts in tried):
            raise Refused(f"This run has tried {MOST_HOSTS} hosts, and may try no other.")

    def note(self, wanted: Host, outcome: Outcome, why: str = "") -> None:
        if outcome == "refused" and why not in self.refusals and len(self.refusals) < _MOST_HINTED:
            self.refusals.append(why)
        seen = self._seen[outcome]
        if wanted in seen or (outcome == "refused" and len(seen) >= MOST_REFUSALS):
            return
        if outcome == "refused" and len(seen) == MOST_REFUSALS - 1:
            why += " Further refusals in this run are not recorded."
        self._record(Visit(wanted, outcome, why))
        seen.add(wanted)


def entry_for(wanted: Host) -> Host:
    """What allows it: a name at any port, and an address only at this one."""
    return wanted if wanted.addresses else Host(wanted.name)


def hint_for(output: str, grants: Grants, warden: Warden | None) -> str:
    """What the sandbox may have had to do with a command's failure."""
    refusals = warden.refusals if warden else []
    return " ".join(refusals) or grants.hint(output, proxied=bool(warden))
