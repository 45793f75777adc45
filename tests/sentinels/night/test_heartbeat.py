import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.harness import until

SECRET = "a-path-that-only-the-owner-knows"


class Monitor(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.pings.append(self.path)
        if self.server.status:
            self.send_response(self.server.status)
            self.end_headers()
        else:
            self.wfile.write(f"no HTTP at {self.path}\r\n\r\n".encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def monitor():
    with ThreadingHTTPServer(("127.0.0.1", 0), Monitor) as server:
        server.pings = []
        server.status = 200
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_pings_go_out_a_failure_is_told_once_and_the_address_stays_secret(desk, monitor):
    url = f"http://127.0.0.1:{monitor.server_port}/{SECRET}"
    (desk.home / ".env").write_text(f"NIGHTDESK_NIGHT__HEARTBEAT_URL={url}\n")
    desk.configure(
        night={"heartbeat_every": 1, "report_at": False}, logs={"level": "debug"}
    ).start()
    until(lambda: len(monitor.pings) >= 2)
    assert set(monitor.pings) == {f"/{SECRET}"}

    monitor.status = None
    desk.wait_event("night.problem", timeout=30)
    monitor.status = 503
    until(lambda: "503" in desk.get("/status")["heartbeat"]["problem"])
    assert len(desk.notices()) == 1
    monitor.status = 200
    desk.wait_event("night.recovered")
    desk.post("/notices", {"text": f"It pings {url}"})
    shown = (desk.notices(), desk.events(), desk.get("/status"), desk.output.read_text())
    assert SECRET not in str(shown)


@pytest.mark.parametrize("address", [f"monitor/{SECRET}", f"http://127.0.0.1:{SECRET}/"])
def test_a_wrong_address_is_refused_without_being_shown(desk, address):
    done = desk.configure(night={"heartbeat_url": address}).cli("config", "check", status=2)
    assert "night.heartbeat_url: expected an address" in done.stdout + done.stderr
    assert SECRET not in done.stdout + done.stderr
