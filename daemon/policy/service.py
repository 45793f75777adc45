"""Judges calls: reading ordinary files inside the project is allowed, and the rest is asked."""

import os

from daemon.calls import Call
from daemon.config.model import Live
from daemon.home import Home
from daemon.policy.granted import GrantedRules
from daemon.policy.model import Asker, Verdict


class Policy:
    def __init__(self, live: Live, granted: GrantedRules, home: Home, protected: list[str]) -> None:
        self._live = live

    def judge(self, call: Call, asker: Asker) -> Verdict:
        if call.kind == "internal":
            return Verdict(verdict="allow", reason="the agent's own bookkeeping", harmless=True)
        paths = [os.path.realpath(os.path.join(call.cwd, path)) for path in call.paths]
        ordinary = all(
            f"{path}/".startswith(f"{asker.project}/") and "/." not in path[len(asker.project) :]
            for path in paths
        )
        if call.kind == "read" and paths and asker.project and not asker.host and ordinary:
            return Verdict(verdict="allow", reason="reads inside the project", harmless=True)
        return Verdict(verdict="ask", reason="not a read inside the project")
