"""The proxy, between a client and servers that are all the test's own, on loopback."""

import asyncio
import base64
import contextlib
import os
import socket
import ssl
import subprocess
from ipaddress import ip_address
from unittest.mock import Mock

import pytest

from daemon.network import access, dialing, proxy, warden
from daemon.network.model import Host, Refused, read_entries
from tests.fakes.site import Site

DAEMON_PORT = 9


class Bench:
    """A proxy whose names are looked up in `names`."""

    def __init__(self, port):
        self.port = port
        self.hosts, self.visits, self.looked_up = [], [], []
        self.names = {}
        self.warden = warden.Warden(
            self.hosts,
            daemon_url=lambda: f"http://127.0.0.1:{DAEMON_PORT}",
            record=lambda visit, is_first: self._record(visit) if is_first else None,
        )

    def _record(self, visit):
        self.visits.append((str(visit.host), visit.outcome))

    def allow(self, *entries):
        self.hosts += read_entries(entries)

    def look_up(self, name):
        self.looked_up.append(name)
        if name not in self.names:
            raise socket.gaierror
        return tuple(map(ip_address, self.names[name]))

    async def send(self, text):
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        with contextlib.closing(writer):
            writer.write(text.encode())
            return (await reader.read()).decode()


@pytest.fixture
async def bench(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        listener.setblocking(False)
        bench = Bench(listener.getsockname()[1])
        monkeypatch.setattr(access, "_look_up", bench.look_up)
        monkeypatch.setattr(proxy, "log", Mock())
        async with proxy.Proxy(bench.warden).door()(listener):
            yield bench
        proxy.log.exception.assert_not_called()


@pytest.fixture
def site():
    with Site() as site:
        yield site


def get(url, *headers):
    return "\r\n".join([f"GET {url} HTTP/1.1", "Host: other.invalid", *headers, "", ""])


def connect(host):
    return f"CONNECT {host} HTTP/1.1\r\n\r\n" + get("/in", "Connection: close")


async def test_a_connection_carries_one_request_to_the_host_that_was_judged(bench, site):
    bench.allow(site.host)
    with Site() as other:
        first = get(f"{site.url}?a=1", "Proxy-Authorization: x", "Connection: keep-alive")
        reply = await bench.send(first + get(f"{other.url}/b") + get(f"{site.url}/c"))
        assert reply.count("HTTP/1.1") == 1 and "Connection: close" in reply
        assert (await bench.send(get(other.url))).startswith("HTTP/1.1 403")
    assert site.heads[0]["Host"] == site.host and "Proxy-Authorization" not in site.heads[0]

    body = "x" * 3_000_000
    post = f"POST {site.url}/up HTTP/1.1\r\nHost: a\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    assert (await bench.send(post)).endswith(f"served /up\n{body}")
    assert (await bench.send(connect(site.host))).endswith("served /in\n")
    assert (site.paths, other.paths) == (["/?a=1", "/up", "/in"], [])
    assert bench.visits == [(site.host, "reached"), (other.host, "refused")]


@pytest.mark.needs("openssl")
async def test_a_whole_https_address_is_fetched_if_its_certificate_is_trusted(
    bench, tmp_path, monkeypatch
):
    pem = tmp_path / "site.pem"
    make = "req -x509 -newkey ed25519 -nodes -subj /CN=a -addext subjectAltName=IP:127.0.0.1"
    await asyncio.to_thread(
        subprocess.check_output, ["openssl", *make.split(), "-keyout", pem, "-out", pem]
    )
    secure = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    secure.load_cert_chain(pem)
    site = Site()
    site.socket = secure.wrap_socket(site.socket, server_side=True)
    trusted = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    monkeypatch.setattr(dialing, "_certificates", lambda: trusted)
    bench.allow(site.host)
    with site:
        assert "CERTIFICATE_VERIFY_FAILED" in await bench.send(get(f"https://{site.host}/a"))
        trusted.load_verify_locations(pem)
        assert (await bench.send(get(f"https://{site.host}/b"))).endswith("served /b\n")


async def test_a_name_is_looked_up_only_if_listed_and_needs_its_private_address_named(bench, site):
    bench.names = {"shop.invalid": ["127.0.0.1"]}
    shop = f"shop.invalid:{site.port}"
    assert 'add "shop.invalid" to `hosts`' in await bench.send(connect(shop))
    assert bench.looked_up == []

    bench.allow("*.invalid", "localhost")
    for host in (shop, f"localhost:{site.port}"):
        assert f'add "{site.host}" to `hosts`' in await bench.send(connect(host))
    assert (await bench.send(connect("gone.invalid:1"))).startswith("HTTP/1.1 502")
    assert site.paths == []

    bench.allow("127.0.0.1")
    bench.looked_up.clear()
    assert "served /in" in await bench.send(connect(shop))
    assert bench.looked_up == ["shop.invalid"]
    for name in ("127.0.0.1", "localhost", "shop.invalid"):
        with pytest.raises(Refused, match="nightdesk itself"):
            await access.admit(Host(name, DAEMON_PORT), bench.warden)


async def test_only_the_addresses_that_passed_are_given_to_dial(bench):
    bench.allow("mixed.invalid")
    bench.names = {"mixed.invalid": ["10.0.0.5", "93.184.216.8"]}
    wanted = Host("mixed.invalid", 443)
    assert await access.admit(wanted, bench.warden) == [ip_address("93.184.216.8")]
    with pytest.raises(Refused, match=r"10\.0\.0\.5"):
        await access.admit(wanted, bench.warden, by_name=True)


async def test_bad_requests_are_told_so(bench):
    for request in (
        "hello\r\n\r\n",
        get("/relative"),
        get("ftp://a.invalid/"),
        get("http://a.invalid:0/"),
        get("http://*.invalid/"),
        get("http://a.invalid/", "Long: " + "x" * 100_000),
        get("http://a.invalid/").replace("GET", "TRACE"),
    ):
        assert (await bench.send(request)).startswith("HTTP/1.1 400"), request[:40]
    assert bench.visits == []


async def test_the_record_is_bounded_and_no_host_is_reached_off_it(bench, site, monkeypatch):
    monkeypatch.setattr(warden, "MOST_HOSTS", 1)
    monkeypatch.setattr(warden, "MOST_REFUSALS", 2)
    bench.allow(site.host, "*.invalid")
    too_many = [bench.send(get(site.url)) for _ in range(proxy.MOST_CONNECTIONS + 10)]
    assert all("served" in reply for reply in await asyncio.gather(*too_many))
    for name in "abc":
        assert "may try no other" in await bench.send(get(f"http://{name}.invalid/"))
    assert [outcome for _, outcome in bench.visits] == ["reached", "refused", "refused"]


@pytest.mark.parametrize("scheme", ["http", "socks5"])
async def test_the_daemons_own_proxy_is_used_and_its_password_stays_outside(
    bench, monkeypatch, scheme
):
    heard = []

    async def upstream(reader, writer):
        if scheme == "socks5":
            for answer in (b"\5\2", b"\1\0", b"\5\0\0\1" + bytes(6)):
                heard.append(await reader.read(1000))
                writer.write(answer)
        heard.append(await reader.readuntil(b"\r\n\r\n"))
        if heard[-1].startswith(b"CONNECT"):
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\n\r\nfrom afar")
        writer.close()

    async with await asyncio.start_server(upstream, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://me:open%2Fsesame@127.0.0.1:{port}")
        bench.allow("far.invalid")
        for request in (get("http://far.invalid/a"), connect("far.invalid:443")):
            reply = await bench.send(request)
            assert "from afar" in reply and "sesame" not in reply
        assert "403" in await bench.send(connect("unlisted.invalid:443"))
    told = b"".join(heard)
    login = b"me:open/sesame"
    assert told.count(base64.b64encode(login) if scheme == "http" else b"\x0bopen/sesame") == 2
    assert b"unlisted" not in told
