"""A night's backlog: tasks in the evening, and merged work after breakfast."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from daemon.cli.output import say
from demo import shop
from demo.stage import Stage, until

LISTED = (shop.OPEN, shop.CLOSE, shop.VAT, shop.SLOGAN)


@dataclass
class Night:
    """It types the owner's commands, and shows what they print."""

    stage: Stage

    def play(self) -> None:
        for scene in (self._evening, self._night, self._report, self._breakfast):
            scene()
            self.stage.rest(4)

    def _evening(self) -> None:
        say("", "EVENING. You queue six tasks for two agents. One builds on another.")
        self.stage.cli("pause")  # so that the night does not begin before its scene
        self._type("loop", "add", shop.MENU, "--agent", "scripted-y")
        self._type("loop", "add", shop.RECEIPT, "--after", self._id(shop.MENU))
        tasks = "".join(f"- [ ] {goal}\n" for goal in LISTED)
        Path(self.stage.project, "TASKS.md").write_text(f"# Tonight\n\n- [x] Sweep\n{tasks}")
        self._type("loop", "add", "--file", "TASKS.md")

    def _night(self) -> None:
        say("", "NIGHT. One agent meets its usage limit, and the other works on.")
        self.stage.cli("resume")
        say(f"   {shop.MENU}: {self._wait(shop.MENU, 'paused', 'ended')['doing']}")
        for goal in (shop.CLOSE, shop.SLOGAN):
            self._wait(goal, "running", "ended")
            self.stage.crash()
            say("   The daemon is killed, and started again.")
        for goal in (*LISTED, shop.MENU, shop.RECEIPT):
            say(f"   {goal}: {self._wait(goal, 'ended')['doing']}")

    def _report(self) -> None:
        say("", "MORNING. The report leads with what needs you. On a phone each run is a button.")
        self._type("report")

    def _breakfast(self) -> None:
        say("", "Three runs are merged, each after the check has passed on the merged result.")
        for goal in (shop.OPEN, shop.MENU, shop.RECEIPT):
            self._land("merge", goal)

        say("", "One now conflicts. Nothing changes, until its agent has resolved that.")
        self._type("loop", "merge", self._id(shop.CLOSE), status=1)
        self._go_on("resolve", shop.CLOSE)

        say("", "One has skipped a test to pass, also after it was told. You send it back.")
        self._go_on("continue", shop.VAT, shop.MEND)

        say("", "The last you do not like.")
        self._land("drop", shop.SLOGAN)
        hours, notes = (Path(self.stage.project, n).read_text() for n in ("HOURS", "NOTES.md"))
        say("", f"The shop is open {hours.strip()}. Your uncommitted notes say: {notes.strip()}")

    def _go_on(self, command: str, goal: str, *words: str) -> None:
        self._type("loop", command, self._id(goal), *words)
        run = self._wait(goal, "ended")
        say(f"   {goal}: {run['doing']}. The agent says: {run['account']}")
        self._land("merge", goal)

    def _land(self, action: str, goal: str) -> None:
        self._type("loop", action, self._id(goal))

    def _type(self, *words: str, status: int = 0) -> None:
        say(f"   $ nightdesk {shlex.join(words)}")
        say(*(f"   {line}".rstrip() for line in self.stage.cli(*words, status=status).splitlines()))
        self.stage.rest(1.5)

    def _wait(self, goal: str, *states: str) -> Any:
        until(f"the task {goal!r}", lambda: self._run(goal)["status"] in states)
        return self._run(goal)

    def _run(self, goal: str) -> Any:
        return next(r for r in self.stage.owner.get("/loop/runs")["runs"] if r["goal"] == goal)

    def _id(self, goal: str) -> str:
        return str(self._run(goal)["runId"])
