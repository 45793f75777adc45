"""What kind of place an IP address is."""

import socket
from collections.abc import Collection
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Literal

import psutil

Address = IPv4Address | IPv6Address
# machine: this one. reserved: where no ordinary server is, but a cloud keeps its credentials.
Place = Literal["public", "private", "machine", "reserved"]

LOOPBACK = IPv4Address("127.0.0.1")
LOCALHOST = (LOOPBACK, IPv6Address("::1"))

_CLOUD_SERVICES = tuple(
    map(ip_network, ("192.0.0.0/24", "100.100.100.200", "168.63.129.16", "fd00:ec2::/32"))
)
# For documents and benchmarks. Gateways and VPN clients answer with these for public names.
_STAND_INS = tuple(
    map(ip_network, ("192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", "198.18.0.0/15"))
)
_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")


def read_address(text: str) -> Address | None:
    """The address that a connection to `text` would go to, however it is spelled."""
    try:
        address = ip_address(text)
    except ValueError:
        try:
            address = IPv4Address(socket.inet_aton(text))  # such as 127.1 or 0x7f000001
        except (OSError, ValueError):
            return None
    if isinstance(address, IPv6Address):
        address = address.ipv4_mapped or IPv6Address(address.packed)  # without its zone
    return LOOPBACK if address.is_unspecified else address


def place_of(address: Address, own: Collection[Address]) -> Place:
    """`own` are this machine's addresses."""
    if address.is_loopback or address in own:
        return "machine"
    if isinstance(address, IPv6Address):
        carried = IPv4Address(address.packed[-4:]) if address in _NAT64 else address.sixtofour
        if carried:
            return "public" if place_of(carried, own) == "public" else "reserved"
    if address.is_link_local or address.is_multicast or address.is_reserved:
        return "reserved"
    if any(address in network for network in _CLOUD_SERVICES):
        return "reserved"
    if any(address in network for network in _STAND_INS):
        return "public"
    is_routed = address.version == 4 or address in _GLOBAL_UNICAST
    return "public" if address.is_global and is_routed else "private"


def own_addresses() -> set[Address]:
    found = (entry for entries in psutil.net_if_addrs().values() for entry in entries)
    spelled = (entry.address for entry in found if entry.family != psutil.AF_LINK)
    return set(filter(None, map(read_address, spelled)))
