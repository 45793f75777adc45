import os
import time
from dataclasses import replace

import pytest

from daemon.base.calls import Call
from daemon.checkpoints.archive import orders
from daemon.gate.looking import Looking
from daemon.policy.model import Asker
from daemon.stakes.look import look
from tests.checkouts import make_project, shell


class Shop:
    """A project with a remote beside it, and a look at it that has all the time it needs."""

    def __init__(self, bench, folder):
        self.bench = bench
        self.folder = make_project(folder)
        self.sh("git init -qb main --bare ../hub; git remote add origin ../hub")
        self.sh("git push -qu origin main")

    def sh(self, command):
        return shell(self.folder, command)

    def commit(self, *subjects):
        self.sh("; ".join(f"git commit -q --allow-empty -m '{subject}'" for subject in subjects))

    def find(self, call, *, checkpoint=False, seconds=60, **asker):
        core, project = self.bench.core, str(self.folder)
        if isinstance(call, str):
            call = Call(kind="shell", command=call, cwd=project)
        if checkpoint:
            orders.scan(core.scanner.place(project), time.time_ns() // 1000, 0, ())
        looking = Looking(core.policy, core.scanner)
        setting = looking.setting(Asker(project=project, **asker), has_checkpoint=checkpoint)
        return look(replace(call, cwd=project), setting, time.monotonic() + seconds)

    def stakes(self, call, **terms):
        return "\n\n".join(self.find(call, **terms).paragraphs)


@pytest.fixture
def shop(bench, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    return Shop(bench, tmp_path / "shop")
