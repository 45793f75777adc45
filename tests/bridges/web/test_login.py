import json
import os
import pty
import re
import sqlite3
import subprocess
from urllib.parse import urlsplit

import pytest

from bridges.web.origins import check_hosts, is_own_host, is_own_page
from tests.harness import free_port


def visit(desk, url, **headers):
    target = urlsplit(url)._replace(scheme="", netloc="").geturl()
    link = desk.connect("GET", target, token=None, headers=headers)
    with link.getresponse() as response:
        text = response.read().decode()
    link.close()
    return response, text


def log_in(desk, **headers):
    """The headers that the page sends from then on."""
    response, text = visit(desk, desk.post("/web/links")["url"], **headers)
    return {
        "Cookie": response.headers["Set-Cookie"].partition(";")[0],
        "X-Nightdesk-Key": re.search(r'name="key" content="(.+?)"', text)[1],
    }


def status(desk, path, headers, method="GET", body=None):
    return desk.http(method, path, body, token=None, headers=headers)[0]


def test_a_link_works_once_and_its_login_outlives_a_restart(desk):
    desk.configure(server={"port": free_port()}).start()
    assert [desk.http("GET", "/", token=t)[0] for t in (None, "agent", "owner")] == [401, 403, 200]
    assert desk.http("POST", "/web/links", token="agent")[0] == 403

    url = json.loads(desk.cli("open", "--json").stdout)["url"]
    response, _ = visit(desk, url)
    assert {"HttpOnly", "SameSite=Strict"} <= set(response.headers["Set-Cookie"].split("; "))
    policy = response.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
    again, text = visit(desk, url, Accept="text/html")
    assert (again.status, again.headers["Set-Cookie"]) == (401, None)
    assert "nightdesk open" in text

    page = log_in(desk)
    other = log_in(desk)
    desk.kill()
    desk.start()
    approval = desk.ask("git push")
    path = f"/approvals/{approval['id']}"
    assert status(desk, f"{path}/decision", page, "POST", {"allow": True}) == 200
    assert desk.get(path)["by"] == "web"

    kept = b"".join(file.read_bytes() for file in desk.home.rglob("*") if file.is_file())
    for secret in (
        url.partition("=")[2],
        page["Cookie"].partition("=")[2],
        page["X-Nightdesk-Key"],
    ):
        assert secret.encode() not in kept + desk.output.read_bytes()

    assert status(desk, "/web/session", page, "DELETE") == 200
    assert [status(desk, "/", who) for who in (page, other)] == [401, 200]
    unused = desk.post("/web/links")["url"]
    desk.cli("open", "--logout")
    assert (status(desk, "/", other), visit(desk, unused)[0].status) == (401, 401)


def test_links_and_logins_expire(desk):
    desk.start()
    page = log_in(desk)
    url = desk.post("/web/links")["url"]
    database = sqlite3.connect(desk.home / "state.db", isolation_level=None)
    database.execute("UPDATE web_links SET expires = expires - 15 * 60")
    database.execute("UPDATE web_sessions SET expires = expires - 30 * 86400")
    database.close()
    assert (status(desk, "/status", page), visit(desk, url)[0].status) == (401, 401)


def test_only_the_page_itself_stands_for_the_owner(desk):
    desk.start()
    page = log_in(desk)
    approval = desk.ask("git push")
    decision = f"/approvals/{approval['id']}/decision"
    for foreign in (
        {"Host": "desk.example"},
        {"Origin": "http://127.0.0.1:3000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site"},
    ):
        assert status(desk, "/", page | foreign) == 403
        assert status(desk, "/status", page | foreign) == 403
        assert status(desk, decision, page | foreign, "POST", {"allow": True}) == 403
    assert desk.http("GET", "/", headers={"Host": "desk.example"})[0] == 403
    assert visit(desk, desk.post("/web/links")["url"], Host="desk.example")[0].status == 403

    # What a server on another port of this host is sent: it gets the empty page and no more.
    cookie = {"Cookie": page["Cookie"]}
    assert 'name="key" content=""' in visit(desk, "/", **cookie)[1]
    assert status(desk, "/status", cookie) == status(desk, "/web/links", cookie, "POST") == 401
    assert status(desk, "/status", {"X-Nightdesk-Key": page["X-Nightdesk-Key"]}) == 401
    assert desk.wait_pending()["id"] == approval["id"]
    for name in ("index.html", "..%2Fsite.py", "none.js"):
        assert desk.http("GET", f"/web/static/any/{name}")[0] == 404


def test_a_tunnel_needs_no_setting_and_a_proxy_is_listed(desk):
    desk.start()
    tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert status(desk, "/desk/away", log_in(desk, **tunnel) | tunnel, "POST") == 200
    assert desk.cli("open", "--base", "http://localhost:9000/").stdout.startswith(
        "http://localhost:9000/login?code="
    )
    assert "no path" in desk.cli("open", "--base", "localhost/desk", status=2).stderr

    desk.reconfigure(web={"hosts": ["https://Desk.example:8443/"]})
    proxy = {"Host": "desk.example", "Origin": "https://desk.example:8443"}
    assert status(desk, "/desk/back", log_in(desk, **proxy) | proxy, "POST") == 200
    response, _ = visit(desk, desk.post("/web/links")["url"], **{"X-Forwarded-Proto": "https"})
    assert "Secure" in response.headers["Set-Cookie"]
    assert any("web.hosts" in notice["text"] + notice["block"] for notice in desk.notices())


def test_switching_the_page_off_ends_what_a_login_grants(desk):
    page = log_in(desk.start())
    desk.post("/flags/web", {"mode": "off"})
    assert (status(desk, "/status", page), desk.http("GET", "/")[0]) == (401, 409)
    assert "nightdesk flag web on" in desk.cli("open", status=1).stderr


def test_the_link_is_printed_at_start_only_on_a_terminal(desk):
    ours, theirs = pty.openpty()
    desk.process = subprocess.Popen(desk.command, env=desk.env, stdout=theirs)
    os.close(theirs)
    with open(ours) as terminal:
        url = next(line for line in terminal if "/login" in line).split()[-1]
        assert visit(desk, url)[0].status == 200
        desk.stop()
    desk.start().stop()
    assert "nightdesk open" in desk.output.read_text()
    assert "/login" not in desk.output.read_text()


@pytest.mark.parametrize(
    ("host", "own"),
    [
        ("localhost", True),
        ("LOCALHOST:1", True),
        ("[::1]:7788", True),
        ("desk.example:80", True),
        ("", False),
        ("localhost.example", False),
        ("127.0.0.1.example:7788", False),
        ("localhost:7788@other.example", False),
        ("other.desk.example", False),
    ],
)
def test_hosts_are_compared_whole(host, own):
    assert is_own_host(host, ["desk.example"]) is own


def test_another_port_of_a_listed_host_is_another_page():
    headers = {"Host": "desk.example", "Origin": "https://desk.example:3000"}
    assert not is_own_page(headers, ["desk.example"])
    with pytest.raises(ValueError, match="expected names"):
        check_hosts(("*.example",))
