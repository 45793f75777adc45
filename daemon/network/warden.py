"""Speaks for the owner at the doors of one sandboxed command."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from urllib.parse import urlsplit

from daemon.execution.sandbox import Grants
from daemon.network.addresses import Place
from daemon.network.model import Host, Outcome, Refused, Visit

MOST_HOSTS = 1000  # that a run may try of those that are allowed
MOST_REFUSALS = 200  # that are recorded
_MOST_HINTED = 3


class Warden:
    """Knows what is allowed, and keeps track of what came of each host. It asks nobody.

    `record` gets a host's first visit with each outcome, and True. If a later one has another
    cause, it gets that too, and False.
    """

    def __init__(
        self,
        hosts: Sequence[Host],
        *,
        daemon_url: Callable[[], str],
        record: Callable[[Visit, bool], object],
        earlier: Iterable[Visit] = (),
    ) -> None:
        self._hosts = hosts
        self._daemon_url = daemon_url
        self._record = record
        self._causes: dict[Outcome, dict[Host, str]] = {"reached": {}, "refused": {}, "failed": {}}
        self._still_refused: dict[Host, str] = {}  # in this command
        for visit in earlier:
            self._causes[visit.outcome][visit.host] = visit.why

    @property
    def daemon_port(self) -> int | None:
        return urlsplit(self._daemon_url()).port

    def allowed(self) -> Sequence[Host]:
        """As it stands now."""
        return self._hosts

    async def ask(self, wanted: Host, place: Place) -> None:
        """For a host that is not allowed: return once it is, or raise Refused.

        A name has not been looked up, and its place is given as public.
        """
        raise Refused(how_to_allow(wanted))

    def check_room(self, wanted: Host) -> None:
        """Raises Refused rather than let a host be reached that would not be recorded."""
        tried = self._causes["reached"], self._causes["failed"]
        if sum(map(len, tried)) >= MOST_HOSTS and not any(wanted in hosts for hosts in tried):
            raise Refused(f"This run has tried {MOST_HOSTS} hosts, and may try no other.")

    def note(self, wanted: Host, outcome: Outcome, why: str = "") -> None:
        causes = self._causes[outcome]
        is_first = wanted not in causes
        if outcome != "refused":
            self._still_refused.pop(wanted, None)
        elif is_first and len(causes) >= MOST_REFUSALS:
            return
        else:
            self._still_refused[wanted] = why
        if causes.get(wanted) != why:
            is_last = is_first and outcome == "refused" and len(causes) == MOST_REFUSALS - 1
            remark = " Further refusals in this run are not recorded." if is_last else ""
            self._record(Visit(wanted, outcome, why + remark), is_first)
            causes[wanted] = why

    def refusals(self) -> str:
        """Why this command was refused its first few hosts."""
        return " ".join(itertools.islice(dict.fromkeys(self._still_refused.values()), _MOST_HINTED))


def entry_for(wanted: Host) -> Host:
    """What allows it: a name at any port, and an address only at this one."""
    return wanted if wanted.addresses else Host(wanted.name)


def how_to_allow(wanted: Host) -> str:
    entry = entry_for(wanted)
    return f'{entry} is not allowed. To allow it, the owner can add "{entry}" to `hosts`.'


def hint_for(output: str, grants: Grants, warden: Warden | None) -> str:
    """What the sandbox may have had to do with a command's failure."""
    return (warden and warden.refusals()) or grants.hint(output, proxied=bool(warden))
