import re
import subprocess
import sys

import pytest

from tests.harness import ROOT, until
from tests.sentinels.sessions import Session, replayed


@pytest.mark.parametrize("manual", ["docs/plugins.md", "tests/homes/0.1.0/sentinel.md"])
def test_the_example_sentinel_installs_and_runs(desk, tmp_path, manual):
    page = (ROOT / manual).read_text("utf-8")
    for name, content in re.findall(r"^`(\S+)`\n\n```\w+\n(.*?)^```", page, re.M | re.S):
        path = tmp_path / "source" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
    install = [sys.executable, "-m", "pip", "install", "--no-index", "--no-build-isolation"]
    subprocess.run([*install, "--target", tmp_path / "site", tmp_path / "source"], check=True)
    desk.env["PYTHONPATH"] = str(tmp_path / "site")

    desk.configure(sprawl={"files": 2}).start()
    assert desk.get("/status")["flags"]["sprawl"]["state"] == "off"
    desk.cli("flag", "sprawl", "on")
    session = Session(desk, "a").prompt("Build it")
    for name in "abc":
        session.write(name, "x")
    (notice,) = until(desk.notices)
    assert notice["title"] == "shop · claude-code has edited 3 files in one turn"
    assert "splitting" in session.shell("ls").heard
    assert desk.get("/flags")["flags"]["sprawl"]["spoke"] == 1
    assert len(replayed(desk, "sprawl")) == 1
    assert not replayed(desk, "sprawl", "--set", "files=3")
