import os
import re
import signal
import socket
import subprocess
import sys

import pytest

from tests.harness import ROOT


@pytest.fixture
def demo(tmp_path):
    for name in ("tmp", "home"):
        (tmp_path / name).mkdir()
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(tmp_path / "home"),
        "TMPDIR": str(tmp_path / "tmp"),
        "NIGHTDESK_HOME": str(tmp_path / "home" / "real"),
        "NIGHTDESK_BUDGET__DAILY_USD": "1000",
    }
    started = []

    def start(*options):
        tour = subprocess.Popen(
            [sys.executable, "-m", "demo", *options],
            cwd=ROOT,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
        )
        started.append(tour)
        link = next(line for line in tour.stdout if "http://" in line)
        return tour, int(re.search(r":(\d+)/login", link)[1])

    yield start
    for tour in started:
        tour.terminate()
        tour.wait(60)
        tour.stdout.close()


def assert_gone(tmp_path, port):
    assert not [*(tmp_path / "tmp").iterdir(), *(tmp_path / "home").iterdir()]
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))


def test_the_fast_tour_shows_everything_and_leaves_nothing(demo, tmp_path):
    tour, port = demo("--fast")
    said = tour.stdout.read()
    assert tour.wait(60) == 0, said
    assert said.count("The daemon is killed") == 2 and "Skipped line 3 (ticked)" in said
    assert "Add VAT: done, but tests were weakened" in said and "loop resolve" in said
    assert said.count(" is merged: ") == 5 and "is dropped: Think of a slogan" in said
    assert "The shop is open from 8 to 6. Your uncommitted notes say: Ask the bank" in said
    assert re.search("scripted-a.*scripted-b|scripted-b.*scripted-a", said)
    assert "nightly-check: succeeded" in said
    assert "The daily spending ceiling is past 80%: $4.20 of $5.00" in said
    assert "`git push origin retry-uploads` goes ahead: Allowed by" in said
    assert "1 file changed, +1 -1, and NOTES.md says: tidied" in said
    assert "After the undo it says: Ask the bank about refunds." in said
    assert "$4.20 spent" in said
    assert_gone(tmp_path, port)


def test_an_interrupted_tour_cleans_up(demo, tmp_path):
    tour, port = demo()
    tour.send_signal(signal.SIGTERM)
    assert tour.wait(60) == 130
    assert_gone(tmp_path, port)
