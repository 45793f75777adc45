"""A download from a confined run through the proxy, and how prompt approvals are meanwhile.

tests/isolate.sh .venv/bin/python -m tests.bench.network [--scale N]
"""

import contextlib
import statistics
import subprocess
import sys
import time

from tests.bench.loop import scratch
from tests.bench.measure import options, percentile, timed
from tests.harness import until
from tests.sentinels.loop.stage import repository

MEGABYTES = 2000
SERVER = """
import socket, sys
megabytes, block = int(sys.argv[1]), bytes(10**6)
head = b"HTTP/1.1 200 OK\\r\\nContent-Length: %d\\r\\n\\r\\n" % (megabytes * 10**6)
with socket.create_server(("127.0.0.1", 0)) as server:
    print(server.getsockname()[1], flush=True)
    while True:
        with server.accept()[0] as client:
            client.recv(65536)
            client.sendall(head)
            for _ in range(megabytes):
                client.sendall(block)
"""
CURL = "curl -sf -o /dev/null -w %{speed_download}"
WAYS = {"a tunnel, as for https": "--noproxy '' -p", "plain http": "--noproxy ''"}


@contextlib.contextmanager
def download_server(megabytes):
    argv = [sys.executable, "-c", SERVER, str(megabytes)]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.kill()


def approval_ms(desk):
    """From asking to the stored answer."""
    time.sleep(0.02)
    return timed(lambda: desk.decide(desk.ask("git push")))


def download(desk, stage, command):
    """Megabytes a second, and the times of the approvals that were made meanwhile."""
    script = f"touch began; {command}; touch ended"
    run_id = stage.start({"run": script, "reply": "OUTPUT\nMARKER"}, worktree=True)
    checkout = desk.project / stage.run(run_id)["worktree"]
    until((checkout / "began").exists, 120, "the download to begin")
    took = [approval_ms(desk)]
    while not (checkout / "ended").exists():
        took.append(approval_ms(desk))
    return float(stage.wait(run_id)["history"][0]["reply"].split()[0]) / 10**6, took


def main():
    megabytes = int(MEGABYTES * options(__doc__).scale)
    with download_server(megabytes) as url, scratch("puppet") as (desk, stage):
        direct = float(subprocess.check_output([*CURL.split(), "--noproxy", "*", url])) / 10**6
        repository(desk.project)
        stage.confine()
        desk.configure(loop={"hosts": [url]}).start()
        idle = statistics.median(approval_ms(desk) for _ in range(30))
        for way, flags in WAYS.items():
            rate, took = download(desk, stage, f"{CURL} {flags} {url}")
            print(
                f"a download of {megabytes} MB by {way}: {rate:.0f} MB/s (target: 100, or 80% of "
                f"the direct {direct:.0f}); an approval meanwhile: median "
                f"{statistics.median(took):.0f} ms, 95th percentile "
                f"{percentile(took, 0.95):.0f} ms (baseline: {idle:.0f} ms)"
            )


if __name__ == "__main__":
    main()
