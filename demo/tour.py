"""The day after. What it says of the daemon, it has read back from the daemon."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from daemon.cli.output import say
from demo.stage import Stage, until

PUSH = "git push origin retry-uploads"


@dataclass
class Tour:
    """Plays the scenes in order. With --fast, it answers for the owner."""

    stage: Stage

    def play(self) -> None:
        say("", "BY DAY it watches over the conversations that you start yourself.")
        for scene in (self._work, self._overlap, self._job, self._budget, self._approval):
            scene()
            self.stage.rest(3)
        self._step("a", "stop", "Uploads are retried with backoff.")
        self._undo()
        say("", f"The next report begins: {self.stage.owner.get('/report')['summary'][0]}")

    def _work(self) -> None:
        say("", "1. A scripted agent starts work. Calls that the policy allows need nobody.")
        self._step("a", "prompt", "Retry multipart uploads with exponential backoff")
        for command in ("git status", "grep -rn multipart src", "pytest -q"):
            self._call("a", command)
            self._step("a", "usage", tokens=4_000)
            self.stage.rest(1.5)

    def _overlap(self) -> None:
        say("", "2. A second one is given the same task, and the overlap sentinel notices.")
        self._step("b", "prompt", "Please retry multipart uploads, with exponential backoff")
        self._show_notice("scripted-b")

    def _job(self) -> None:
        say("", "3. A job runs. It is due every night at 03:00, and the tour starts it early.")
        owner = self.stage.owner
        job = "/jobs/nightly-check"
        spec = {"cron": "0 3 * * *", "run": "echo 'A demo job has run.'", "sandbox": False}
        owner.post("/jobs", {"name": "nightly-check", "cwd": self.stage.project, **spec})
        owner.post(f"{job}/run")
        runs = until("the job", lambda: [r for r in owner.get(f"{job}/runs")["runs"] if r["ended"]])
        say(f"   nightly-check: {runs[0]['state']}")

    def _budget(self) -> None:
        say("", "4. Made-up usage nears the day's ceiling of $5, and you are warned once.")
        for _ in range(3):
            self._step("b", "usage", tokens=10_000)
            self.stage.rest(1)
        self._show_notice("daily spending ceiling")

    def _approval(self) -> None:
        say("", "5. The first agent wants to push. That waits for you: Allow or Deny on the page.")
        if self.stage.fast:
            # The call below blocks until it is answered.
            threading.Thread(target=self._stand_in, daemon=True).start()
        else:
            say("   Unanswered, it is refused after 40 seconds.")
        self._call("a", PUSH)

    def _undo(self) -> None:
        say("", "6. The second one destroys your uncommitted notes. `nightdesk undo` mends that.")
        owner = self.stage.owner
        notes = Path(self.stage.project, "NOTES.md")
        self._call("b", "echo tidied > NOTES.md", effect=lambda: notes.write_text("tidied\n"))
        self._step("b", "stop", "Stopped: another agent has this in hand.")
        diffstat = owner.get("/conversations/b/changes")["diffstat"]
        say(f"   {diffstat}, and NOTES.md says: {notes.read_text().strip()}")
        self.stage.rest(3)
        owner.post("/conversations/b/undo", {})
        say(f"   After the undo it says: {notes.read_text().strip()}")

    def _stand_in(self) -> None:
        owner = self.stage.owner
        pending = until("the approval", lambda: owner.get("/approvals?status=pending")["approvals"])
        say("   With --fast, the tour answers in your place.")
        owner.post(f"/approvals/{pending[0]['id']}/decision", {"allow": True})

    def _call(self, agent: str, command: str, effect: Callable[[], object] | None = None) -> None:
        """No command is run. `effect` does to the project what this one would."""
        ruling = self._step(agent, "call", command)
        if ruling["allowed"]:
            if effect:
                effect()
            self._step(agent, "result", command)
        outcome = "goes ahead" if ruling["allowed"] else "is refused"
        say(f"   `{command}` {outcome}: {ruling['reason'].splitlines()[0]}")

    def _step(self, agent: str, event: str, text: str = "", *, tokens: int = 0) -> Any:
        step = {"agent": agent, "event": event, "text": text, "tokens": tokens}
        body = step | {"cwd": self.stage.project}
        return self.stage.agent.post("/hooks/scripted", body, timeout=120)

    def _show_notice(self, words: str) -> None:
        def titles() -> list[str]:
            notices = self.stage.owner.get("/notices")["notices"]
            return [notice["title"] for notice in notices if words in notice["title"]]

        say(f"   {until(f'a notice about {words}', titles)[0]}")
