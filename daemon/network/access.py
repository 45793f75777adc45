"""Decides whether a sandbox may reach a host, and at which addresses."""

import asyncio
import socket
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor

from daemon.network.addresses import Address, own_addresses, place_of, read_address
from daemon.network.model import Host, Refused
from daemon.network.warden import Warden

# Threads of their own: a slow name server must not use up those that the gate works with.
_LOOKUPS = ThreadPoolExecutor(8, thread_name_prefix="lookup")


def may_connect(
    address: Address, port: int | None, allowed: Sequence[Host], own: Collection[Address]
) -> bool:
    """For an address of a host that is allowed. One that is not public must be named itself."""
    return place_of(address, own) == "public" or any(host.names(address, port) for host in allowed)


def is_allowed(wanted: Host, allowed: Sequence[Host], own: Collection[Address]) -> bool:
    """As far as can be told without looking a name up."""
    if Host(wanted.name) in allowed:
        return True
    if not any(host.covers(wanted) for host in allowed):
        return False
    spelled = wanted.addresses
    return not spelled or any(may_connect(each, wanted.port, allowed, own) for each in spelled)


async def admit(wanted: Host, warden: Warden, *, by_name: bool = False) -> list[Address]:
    """The addresses to connect to. Raises Refused, or OSError if the name has none.

    A name is looked up only once it is allowed, since the lookup itself carries words out.
    `by_name` is for a proxy that will look it up again: no address may be out of bounds then,
    and a name that only the proxy knows gives an empty list.
    """
    warden.check_room(wanted)
    loop = asyncio.get_running_loop()
    own = await loop.run_in_executor(_LOOKUPS, own_addresses)
    _keep_from_daemon(wanted, wanted.addresses, warden, own)
    if not is_allowed(wanted, warden.allowed(), own):
        place = place_of(wanted.addresses[0], own) if wanted.addresses else "public"
        await warden.ask(wanted, place)
    try:
        found = wanted.addresses or await loop.run_in_executor(_LOOKUPS, _look_up, wanted.name)
    except socket.gaierror:
        if by_name:
            return []
        raise
    _keep_from_daemon(wanted, found, warden, own)
    allowed = warden.allowed()
    barred = [address for address in found if not may_connect(address, wanted.port, allowed, own)]
    if barred and (by_name or len(barred) == len(found)):
        raise Refused(
            f"{wanted.name} is at {barred[0]}, which is not a public address. To allow that, the "
            f'owner can add "{Host(str(barred[0]), wanted.port)}" to `hosts`.'
        )
    return [address for address in found if address not in barred]


def _keep_from_daemon(
    wanted: Host, addresses: Sequence[Address], warden: Warden, own: Collection[Address]
) -> None:
    is_here = any(place_of(address, own) == "machine" for address in addresses)
    if is_here and wanted.port == warden.daemon_port:
        raise Refused(f"{wanted} is nightdesk itself, which no sandbox may reach.")


def _look_up(name: str) -> tuple[Address, ...]:
    found = socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)
    return tuple(dict.fromkeys(filter(None, (read_address(str(row[4][0])) for row in found))))
