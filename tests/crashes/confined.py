"""Kills the daemon under confined runs that commit, branch, stash and push."""

import itertools
import random
import time
from collections import Counter
from pathlib import Path

from tests.crashes.trial import at_each_start, sabotaged, survivors
from tests.harness import until
from tests.sentinels.loop.stage import Stage, git, repository

AT_ONCE = 2
# Each turn leaves files with new names: one that it commits, and one that it does not.
TURN = {
    "acts": [
        {
            "run": "setsid sleep 600 > /dev/null 2>&1 & n=$(date +%N); git checkout -qb fix/$n;"
            "echo $n > kept-$n; git add -A; git commit -qm $n;"
            "echo $n >> README; git stash -q; git stash pop -q"
        },
        {"ask": ["git push origin HEAD"]},
        {"run": "date +%N > loose-$(date +%N)"},
    ]
}
SABOTAGE = {
    "commits": """
from sentinels.loop import branch
branch.advance = lambda base, name, tips, *rest: tips.last""",
    "pushes": at_each_start(
        "UPDATE approvals SET status = 'allowed', result = 'due' WHERE status = 'denied'"
    ),
}


def trial(desk, *, kills, seed, sabotage=()):
    """The broken promises by name, and counts of the work that was done."""
    desk.command = sabotaged(desk.command, [SABOTAGE[name] for name in sabotage])
    chance, night = random.Random(seed), Night(desk)
    desk.start()
    night.hand_over()
    for _ in range(kills):
        night.await_turns(chance.randint(0, 4))  # a run that was cut first waits out a grace
        time.sleep(chance.uniform(0, 0.6))
        night.answer()
        time.sleep(chance.uniform(0, 0.3))
        desk.kill()
        night.orphans += _left_in_cells(desk)
        desk.start()
        night.hand_over()
    until(lambda: not night.working(), 300, "the runs to end")
    night.answer()
    desk.kill()
    desk.start()
    until(lambda: {"due", "begun"}.isdisjoint(night.calls().values()), 120, "the pushes")
    broken = {name: faults for name, faults in night.verify().items() if faults}
    counts = {"runs": len(night.runs), "turns": len(night.stage.heard())}
    return broken, counts | Counter(night.calls().values())


class Night:
    def __init__(self, desk):
        self.desk = desk
        self.runs = []
        self.allowed = {}  # by the approval's id, the commit that its card names
        self.orphans = []
        self._answers = itertools.cycle([True, False, True])
        self.stage = Stage(desk)
        self.stage.confine()
        self.stage.script(TURN)
        desk.configure(loop={"max_concurrent": AT_ONCE})
        repository(desk.project)
        self.remote = desk.project.with_name("remote.git")
        git(desk.project, "init", "-q", "--bare", self.remote)
        git(desk.project, "remote", "add", "origin", self.remote)
        hook = desk.project / ".git/hooks/pre-push"
        hook.write_text(f"#!/bin/sh\ncut -d' ' -f2 >> {self.remote}/pushed\n")
        hook.chmod(0o755)
        (self.remote / "pushed").touch()
        self.before = self.owners_own()

    def owners_own(self):
        listings = (("branch", "-v", "--list", "main", "fix/*"), ("stash", "list"), ("status",))
        settings = (self.desk.project / ".git/config").read_text()
        return [settings, *(git(self.desk.project, *words) for words in listings)]

    def working(self):
        return [run for run in self.desk.get("/loop/runs")["runs"] if run["status"] != "ended"]

    def hand_over(self):
        for _ in range(AT_ONCE - len(self.working())):
            self.runs.append(self.stage.start(worktree=True, maxTurns=3))

    def await_turns(self, more):
        goal = len(self.stage.heard()) + more
        until(lambda: len(self.stage.heard()) >= goal or not self.working(), 120, "more turns")

    def answer(self):
        for approval in self.desk.pending():
            allow = next(self._answers)
            decision = f"/approvals/{approval['id']}/decision"
            if self.desk.http("POST", decision, {"allow": allow})[0] == 200 and allow:
                self.allowed[approval["id"]] = approval["note"].split()[1]

    def calls(self):
        runs = map(self.stage.run, self.runs)
        return {call["id"]: call["state"] for run in runs for call in run["putOff"]}

    def verify(self):
        """By the name of each promise, what breaks it."""
        project = self.desk.project
        runs = [self.stage.run(run_id) for run_id in self.runs]
        pushed = Counter(line[:12] for line in (self.remote / "pushed").read_text().split())
        arrived = git(self.remote, "for-each-ref", "--format=%(objectname)")
        calls = self.calls()
        git(project, "fsck", "--full")
        return {
            "endings": [
                (run["runId"], run["stopDetail"], run["warnings"])
                for run in runs
                if run["stopReason"] != "max-turns" or run["stopDetail"] or not run["confined"]
            ],
            "lost work": [run["runId"] for run in runs if not _is_on_its_branch(project, run)],
            "pushes without an Allow": list(pushed - Counter(self.allowed.values())),
            "lost Allows": [
                approval
                for approval, commit in self.allowed.items()
                if calls[approval] != "unknown" and commit not in arrived
            ],
            "the owner's repository": [] if self.owners_own() == self.before else ["changed"],
            "orphans": self.orphans,
        }


def _is_on_its_branch(project, run):
    written = {path.name for path in Path(run["worktree"]).glob("*-*")}
    return written and written <= set(git(project, "ls-tree", "--name-only", run["branch"]).split())


def _left_in_cells(desk):
    left = survivors(lambda cwd, name: str(desk.user_home) in cwd and name == "sleep")
    return [process.pid for process in left]
