"""What is listed, and what kind of place an address is. Nothing here makes a connection."""

from ipaddress import ip_address

import pytest

from daemon.base.errors import ConfigError
from daemon.config.fields import read_table
from daemon.network.access import is_allowed
from daemon.network.addresses import place_of, read_address
from daemon.network.model import read_entries, read_entry, read_host, spelled_out_in
from daemon.network.opening import local_ports
from sentinels.loop.settings import Settings

OWN = {ip_address("93.184.216.7")}


def test_entries_are_taken_as_people_type_them():
    typed = {
        " Example.COM. ": "example.com",
        "https://me:pw@Example.com/simple/?a=b#c": "example.com",
        "http://example.com:8080/": "example.com:8080",
        "git@example.com": "example.com",
        "*.Example.com:443": "*.example.com:443",
        ".example.com": "*.example.com",
        "Bücher.example": "xn--bcher-kva.example",
        "*.faß.example": "*.xn--fa-hia.example",
        "http://0.0.0.0:8000": "127.0.0.1:8000",
        "::1": "[::1]",
        "[FD00:0::1]:80": "[fd00::1]:80",
        "::ffff:10.0.0.5": "10.0.0.5",
        "*": "*",
    }
    assert {text: str(read_entry(text)) for text in typed} == typed
    assert all(str(read_entry(entry)) == entry for entry in typed.values())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "expected a host"),
        ("a.com, b.com", "expected a host"),
        ("10.0.0.256", "expected a host"),
        ("a.com:70000", "a port is a number"),
        ("a.com:*", "a port is a number"),
        ("*example.com", "only for the start"),
        ("10.0.0.0/8", "a range"),
        ("010.0.0.1", "four plain numbers"),
        ("8080", "four plain numbers"),
        ("https://me:hunter2@a b", "expected a host"),
    ],
)
def test_a_bad_entry_is_named_with_its_cause(text, cause):
    with pytest.raises(ConfigError, match=f"loop.hosts: entry 2.*{cause}") as raised:
        read_table(Settings, {"hosts": ["fine.example", text]}, "loop")
    assert "hunter2" not in str(raised.value)


def test_what_a_list_allows():
    listed = ["*.a.example", "b.example:443", "localhost:3000", "10.0.0.5"]
    allowed = "x.a.example:22 X.y.A.example.:80 b.example:443 127.1:3000 [::1]:3000 0xa000005:1"
    refused = "a.example:80 xa.example:80 b.example:80 x.b.example:443 localhost:80 10.0.0.6:1"

    def those_allowed(entries, wanted):
        hosts = read_entries(entries)
        return [text for text in wanted.split() if is_allowed(read_host(text), hosts, OWN)]

    assert those_allowed(listed, f"{allowed} {refused}") == allowed.split()
    anything = "c.example:1 93.184.216.8:1 93.184.216.7:1 10.0.0.5:1 localhost:1"
    assert those_allowed(["*"], anything) == ["c.example:1", "93.184.216.8:1"]


def test_the_place_of_an_address_does_not_depend_on_its_spelling():
    places = {
        "public": "93.184.216.8 198.18.0.7 203.0.113.8 2606:2800::1 64:ff9b::93.184.216.8 "
        "::ffff:93.184.216.8",
        "machine": "127.0.0.2 2130706433 0177.1 0 :: ::1 ::ffff:7f00:1 93.184.216.7",
        "private": "10.1.2.3 172.16.0.1 192.168.1.1 100.64.0.1 0.1.2.3 fd12::1 fec0::1",
        "reserved": "169.254.169.254 ::ffff:a9fe:a9fe fe80::1%eth0 224.0.0.1 255.255.255.255 "
        "100.100.100.200 168.63.129.16 fd00:ec2::254 64:ff9b::10.0.0.1 2002:7f00:1:: ::127.0.0.1",
    }
    expected = {text: place for place, texts in places.items() for text in texts.split()}
    assert {text: place_of(read_address(text), OWN) for text in expected} == expected


def test_what_a_setup_spells_out():
    script = """
        pip install -i http://u:p@127.0.0.1:8080/simple x==v1.2.3.4 y==1.2.3.4.5
        curl https://10.0.0.5/a http://[::1]:81 localhost.example.com; psql -h LOCALHOST
        serve --bind 0.0.0.0 127.0.0.1; curl http://localhost:$PORT; psql -h 10.0.0.6
    """
    found = ["127.0.0.1:8080", "10.0.0.5:443", "[::1]:81", "10.0.0.6"]
    assert list(map(str, spelled_out_in(script))) == found


def test_only_a_loopback_port_that_is_listed_is_taken_from_the_sandbox():
    listed = "localhost:3000 127.0.0.1 localhost 127.0.0.1:80 127.0.0.2:4000 127.0.0.1:61702 *:5000"
    assert list(local_ports(read_entries(listed.split()))) == [3000]
