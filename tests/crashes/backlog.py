"""Kills the daemon while tasks are added and worked, and their work is merged and dropped."""

import contextlib
import http.client
import itertools
import random
import time
from collections import Counter

from tests.crashes.trial import sabotaged
from tests.harness import until
from tests.sentinels.loop.stage import Stage, git, repository

WAITING = 3  # tasks that are kept in the queue
# A run's file is named after it, so its branch, the base and the checkout can each be looked at.
TURN = {"run": 'echo done > "work-${PWD##*-}"', "reply": "MARKER"}
OWNERS_WORK = {"README": "edited\n", "staged": "staged\n", "notes": "untracked\n"}
SABOTAGE = {
    "queue": """
from sentinels.loop.backlog.queue import Backlog
resume = Backlog.open
def forgetful(self):
    self._context.store.execute("DELETE FROM loop_runs WHERE position IS NOT NULL")
    resume(self)
Backlog.open = forgetful""",
    "landings": """
from sentinels.loop.landing.service import Landings
def forgetful(self):
    for run in self._records.open():
        self._records.change(run.id, landing=None)
Landings.open = forgetful""",
}


def trial(desk, *, kills, seed, sabotage=()):
    """The broken promises by name, and counts of the work that was done."""
    desk.command = sabotaged(desk.command, [SABOTAGE[name] for name in sabotage])
    chance, night = random.Random(seed), Night(desk)
    desk.start()
    for _ in range(kills):
        night.add_tasks()
        until(night.to_review, 120, "a run to review")
        with night.landing(chance.choice(("merge", "merge", "merge", "drop", "restore"))) as action:
            time.sleep(chance.uniform(0, night.takes[action]))
            desk.kill()
        desk.start()
    night.land_the_rest()
    broken = {name: faults for name, faults in night.verify().items() if faults}
    return broken, {"tasks": len(night.tasks), **night.cut}


class Night:
    def __init__(self, desk):
        self.desk = desk
        self.tasks = []
        self.wanted = {}  # by run, the state that the owner's last word leads to
        self.cut = Counter()  # the landings that a kill came in the middle of
        self.takes = {"merge": 1.0, "drop": 0.1, "restore": 0.05}  # seconds, about
        self._chained = itertools.cycle([False, False, True])
        self.stage = Stage(desk)
        self.stage.confine()
        self.stage.script(TURN)
        repository(desk.project)
        for name, text in OWNERS_WORK.items():
            (desk.project / name).write_text(text)
        git(desk.project, "add", "staged")
        self.status = git(desk.project, "status", "--porcelain")

    def runs(self):
        return {run["runId"]: run for run in self.desk.get("/loop/runs")["runs"]}

    def to_review(self):
        """Oldest first, so that no merge brings in a run that has yet to be decided."""
        ready = [id_ for id_, run in self.runs().items() if run["toReview"] and not run["landing"]]
        return [id_ for id_ in reversed(ready) if not self.wanted.get(id_)]  # none is asked twice

    def add_tasks(self):
        runs = self.runs()
        for _ in range(WAITING - sum(run["status"] == "queued" for run in runs.values())):
            last = self.tasks[-1] if self.tasks else None
            is_open = last in self.runs() and last not in self.wanted
            after = last if next(self._chained) and is_open else None
            self.tasks.append(self.stage.add(check="ls work-*", after=after))

    @contextlib.contextmanager
    def landing(self, action):
        """Ask for it, and go on once the daemon has stored that."""
        runs = self.runs()
        dropped = [id_ for id_, run in runs.items() if "restore" in run["offers"]]
        dropped = [id_ for id_ in dropped if self.wanted[id_] == "dropped"]
        action = "merge" if action == "restore" and not dropped else action
        run_id = dropped[0] if action == "restore" else self.to_review()[0]
        if action == "drop" and any(run["after"] == run_id for run in runs.values()):
            action = "merge"
        asked = "SELECT count(*) FROM events WHERE event = 'loop.landing'"
        before = self.desk.query(asked)
        connection = self.desk.connect("POST", f"/loop/runs/{run_id}/{action}", {})
        while self.desk.query(asked) == before:
            time.sleep(0.002)
        self.wanted[run_id] = {"merge": "merged", "drop": "dropped", "restore": None}[action]
        yield action
        try:
            connection.getresponse()
        except (OSError, http.client.HTTPException):
            self.cut[f"{action}s cut"] += 1
        connection.close()

    def land_the_rest(self):
        def is_quiet():
            runs = self.runs().values()
            return all(run["status"] == "ended" and not run["landing"] for run in runs)

        until(is_quiet, 300, "the queue and the landings to end")
        for run_id in self.to_review():
            self.wanted[run_id] = "merged"
            self.stage.act(run_id, "merge")
        self.desk.stop()
        self.desk.start()
        with contextlib.suppress(AssertionError):  # `verify` names it
            until(lambda: not self.leftovers(), 20)

    def leftovers(self):
        project = self.desk.project
        return [
            *git(project, "branch", "--list", "nightdesk/*").split(),
            *git(project, "worktree", "list").splitlines()[1:],
            *map(str, (project / ".git").rglob("*.lock")),
        ]

    def verify(self):
        """By the name of each promise, what breaks it."""
        project = self.desk.project
        found = {id_: self.desk.http("GET", f"/loop/runs/{id_}") for id_ in self.tasks}
        runs = {id_: run for id_, (status, run) in found.items() if status == 200}
        merged = {f"work-{id_}" for id_, run in runs.items() if run["landed"] == "merged"}
        in_base = set(git(project, "ls-tree", "--name-only", "main").split()) - {"README"}
        started = [event["subject"] for event in self.desk.events("loop.started")]
        is_untouched = git(project, "status", "--porcelain") == self.status and all(
            (project / name).read_text() == text for name, text in OWNERS_WORK.items()
        )
        git(project, "fsck", "--full")
        return {
            "lost tasks": [id_ for id_ in self.tasks if id_ not in runs],
            "order": [] if started == list(runs) else started,
            "endings": [id_ for id_, run in runs.items() if run["stopReason"] != "done"],
            "lost landings": [
                (id_, run["refusal"])
                for id_, run in runs.items()
                if run["landed"] != self.wanted.get(id_)
            ],
            "the base": sorted(merged ^ in_base),
            "the owner's work": [] if is_untouched else [git(project, "status", "--porcelain")],
            "leftovers": self.leftovers(),
        }
