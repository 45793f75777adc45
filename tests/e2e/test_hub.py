"""An agent on another machine: a network namespace of its own, behind a link that can be cut."""

import contextlib
import json
import os
import socket
import ssl
import subprocess
import threading

import pytest

from tests.harness import NIGHTDESK, Desk, free_port, until
from tests.hooks import Agent, outcome

HUB, LAPTOP = "192.0.2.1", "192.0.2.2"  # reserved for documentation; both ends are the test's own


def ip(*words, inside=()):
    subprocess.run([*inside, "ip", *words], check=True)


@pytest.fixture
def far():
    """The command prefix that runs a program on the other machine, and the name of the link."""
    if os.geteuid() or not os.environ.get("LOOPBACK_ONLY"):
        pytest.skip("needs root and a network namespace of its own; run `sudo make test`")
    with subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE) as holder:
        until(lambda: os.readlink(f"/proc/{holder.pid}/ns/net") != os.readlink("/proc/self/ns/net"))
        inside, link = ["nsenter", f"--net=/proc/{holder.pid}/ns/net"], f"hub{holder.pid}"
        ip("link", "add", link, "type", "veth", "peer", "name", "far", "netns", str(holder.pid))
        for name, address, where in ((link, HUB, ()), ("far", LAPTOP, inside)):
            ip("addr", "add", f"{address}/30", "dev", name, inside=where)
            ip("link", "set", name, "up", inside=where)
        yield inside, link


@pytest.mark.needs("ip", "nsenter")
def test_one_card_and_one_decision_across_a_cut_link(desk, phone, far, tmp_path):
    inside, link = far
    desk.use_telegram(phone).configure(server={"host": HUB, "port": free_port()}).start()
    laptop, token = Desk(tmp_path / "laptop"), desk.cli("token", "add", "laptop").stdout
    attach = [*inside, NIGHTDESK, "attach", "claude-code", "--hub", desk.url]
    for given, status in ((desk.token("owner"), 2), ("wrong", 1), (token, 0)):
        done = subprocess.run(attach, env=laptop.env, input=given, text=True, capture_output=True)
        assert done.returncode == status, done.stderr
    assert token.strip() not in (laptop.user_home / ".claude/settings.json").read_text()

    client = Agent(desk, cwd="/srv/app").spawn(
        "PermissionRequest", "git push", home=laptop.home, prefix=inside
    )
    assert "app · claude-code on laptop" in phone.wait_message("git push", timeout=30).text
    until(lambda: not desk.query("SELECT 1 FROM deliveries WHERE due IS NOT NULL"))
    ip("link", "set", link, "down")
    desk.kill()
    desk.start()
    phone.tap("Allow")
    waiting = phone.wait_message("waits for the agent", timeout=30)
    desk.cli("notify", "marker")  # any further edit of the card would be sent before this
    phone.wait_message("marker", timeout=30)
    assert desk.query("SELECT delivery FROM approvals") == [("awaited",)]
    assert "Allowed" not in waiting.text and client.poll() is None
    ip("link", "set", link, "up")
    assert outcome(client) == "allow"
    phone.wait_message("Allowed on Telegram", timeout=30)
    assert len([message for message in phone.messages() if "git push" in message.text]) == 1
    assert len(desk.events("approval.requested")) == len(desk.events("approval.decided")) == 1


def relay(source, target):
    with contextlib.suppress(OSError):
        while chunk := source.recv(65536):
            target.sendall(chunk)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)


@pytest.mark.needs("openssl")
def test_through_a_tls_proxy_that_must_be_trusted(desk, tmp_path):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost"]
    make += ["-addext", "subjectAltName=DNS:localhost", "-keyout", key, "-out", certificate]
    subprocess.run(make, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    listener = socket.create_server(("127.0.0.1", 0))

    def proxy():
        while listener.fileno() > 0:
            with (
                contextlib.suppress(OSError),
                tls.wrap_socket(listener.accept()[0], server_side=True) as outer,
            ):
                inner = socket.create_connection(("127.0.0.1", desk.port))
                threading.Thread(target=relay, args=(outer, inner), daemon=True).start()
                relay(inner, outer)

    laptop, token = Desk(tmp_path / "laptop"), desk.start().cli("token", "add", "laptop").stdout
    threading.Thread(target=proxy, daemon=True).start()
    attach = ("attach", "claude-code", "--hub", f"https://localhost:{listener.getsockname()[1]}")
    with listener:
        assert "CERTIFICATE" in laptop.cli(*attach, stdin=token, status=3).stderr
        laptop.env["SSL_CERT_FILE"] = str(certificate)
        laptop.cli(*attach, stdin=token)
        trusting = ("env", f"SSL_CERT_FILE={certificate}")
        assert outcome(Agent(desk).spawn("PreToolUse", "sudo ls", home=laptop.home)) is None
        assert (
            outcome(Agent(desk).spawn("PreToolUse", "sudo ls", home=laptop.home, prefix=trusting))
            == "deny"
        )
    conversations = json.loads(desk.cli("status", "--json").stdout)["conversations"]
    assert [who["host"] for who in conversations] == ["laptop"]


def test_a_card_names_the_real_path_on_the_other_machine(desk, phone, tmp_path):
    desk.use_telegram(phone).start()
    laptop, token = Desk(tmp_path / "laptop"), desk.cli("token", "add", "laptop").stdout
    laptop.cli("attach", "claude-code", "--hub", desk.url, stdin=token)
    client = Agent(desk, cwd="/home/shared/app").spawn(
        "PermissionRequest", "echo a > ~/notes.txt", home=laptop.home, prefix=("env", "HOME=/u/zoë")
    )
    phone.wait_message("it writes /u/zoë/notes.txt")
    phone.tap("Deny")
    assert outcome(client) == "deny"
