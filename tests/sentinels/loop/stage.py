"""A desk with the loop on and the puppet installed."""

import json
import subprocess

from tests.harness import ROOT, until

DOLLAR_A_TOKEN = {"puppet-1": {"input": 0, "output": 1_000_000}}


def git(folder, *words):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
    command = ["git", "-C", folder, *identity, *words]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def repository(folder, **files):
    git(folder, "init", "-q", "-b", "main")
    for name, text in (files or {"README": "shop\n"}).items():
        (folder / name).write_text(text)
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Begin")


class Stage:
    """Starts runs over HTTP, and scripts what the puppet does in their turns."""

    def __init__(self, desk, agent="puppet"):
        self.desk = desk
        self.agent = agent
        loop = {"min_turn_interval": 0, "retry_after": 0.1, "keep_awake": False}
        desk.configure(flags={"loop": "on"}, loop=loop)
        if agent == "puppet":
            info = desk.user_home / "site" / "puppet-1.dist-info"
            info.mkdir(parents=True)
            (info / "METADATA").write_text("Name: puppet\nVersion: 1\n")
            (info / "entry_points.txt").write_text(
                "[nightdesk.plugins]\npuppet = tests.sentinels.loop.puppet\n"
            )
            desk.env["PYTHONPATH"] = f"{info.parent}:{ROOT}"
            desk.configure(loop={"agent": agent}, budget={"prices": DOLLAR_A_TOKEN})
            (desk.user_home / "puppet.log").touch()
            self.script({})

    def confine(self):
        """From now on the puppet's scripts run in a cell, where a run has a worktree."""
        (self.desk.user_home / "puppet.confined").touch()

    def script(self, *steps):
        """The puppet's next turns. The last one repeats."""
        self._past = len((self.desk.user_home / "puppet.log").read_text().splitlines())
        draft = self.desk.user_home / "puppet.draft"  # a run may be reading the last one
        draft.write_text(json.dumps([{}] * self._past + [*steps]))
        draft.replace(draft.with_suffix(".json"))

    def heard(self):
        """What the puppet was asked since its script was set."""
        lines = (self.desk.user_home / "puppet.log").read_text().split("\n")[:-1]
        return [json.loads(line) for line in lines[self._past :]]

    def ask(self, **options):
        body = {
            "goal": "Fix the shop",
            "agent": self.agent,
            "cwd": str(self.desk.project),
            **options,
        }
        return self.desk.http("POST", "/loop/runs", body)

    def start(self, *steps, **options):
        if steps:
            self.script(*steps)
        status, reply = self.ask(**options)
        assert status == 202, reply
        return reply["runId"]

    def add(self, goal="Fix the shop", **options):
        return self.start(goal=goal, queue=True, **options)

    def act(self, run_id, action, **body):
        """Merge, drop, continue and so on. Returns the status and the reply."""
        return self.desk.http("POST", f"/loop/runs/{run_id}/{action}", body)

    def run(self, run_id):
        return self.desk.get(f"/loop/runs/{run_id}")

    def wait(self, run_id, status="ended", timeout=120):
        until(lambda: self.run(run_id)["status"] in (status, "ended"), timeout, f"a run {status}")
        run = self.run(run_id)
        assert run["status"] == status, run
        return run

    def work(self, *steps, **options):
        return self.wait(self.start(*steps, **options))
