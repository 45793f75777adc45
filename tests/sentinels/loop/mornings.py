"""What the tests of dropping, publishing and tidying share."""

import contextlib
import json
import shlex
import shutil
import sqlite3
from pathlib import Path

from tests.harness import until
from tests.sentinels.loop.stage import git, repository
from tests.sentinels.loop.steps import DONE
from tests.sentinels.loop.test_outward import program


def shop(desk):
    repository(desk.project, README="shop\n", old="old\n", **{".gitignore": "*.log\nbuild/\n"})
    return desk.project


def night(stage, script, **options):
    """A task that has ended after one turn."""
    stage.script({"run": script} | DONE)
    return stage.wait(stage.add(**options))


def done(stage, run, action, **body):
    status, reply = stage.act(run["runId"], action, **body)
    assert status in (200, 202), reply
    return reply


def continued(stage, run, script):
    """Also checks that it is the same conversation."""
    stage.script({"run": script, "reply": "OUTPUT\nMARKER"})
    done(stage, run, "continue", text="Go on.")
    again = stage.wait(run["runId"])
    assert again["stopReason"] == "done", again
    assert stage.heard()[0]["handle"] and again["conversation"] == run["conversation"]
    return again


def own_refs(project, run):
    patterns = (f"refs/{one}nightdesk/{run['runId']}" for one in ("", "heads/"))
    return git(project, "for-each-ref", "--format=%(refname)", *patterns).split()


def in_workspace(desk, run):
    """The kinds of folder that the run has."""
    return {path.parent.name for path in Path(f"{desk.home}-work").glob(f"*/*{run['runId']}")}


def kept_files(desk, run):
    folder = Path(f"{desk.home}-work/kept/{run['runId']}/files")
    assert str(folder) in run["landedNote"]
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def rewrite(desk, run, change):
    """Edit what is stored of a run, while the daemon is stopped."""
    with contextlib.closing(sqlite3.connect(desk.home / "state.db")) as database, database:
        key = (run["runId"],)
        (stored,) = database.execute("SELECT state FROM loop_runs WHERE id = ?", key).fetchone()
        state = json.loads(stored)
        change(state)
        row = (json.dumps(state).encode(), state["ended"], state["landed_at"], *key)
        database.execute("UPDATE loop_runs SET state = ?, ended = ?, landed = ? WHERE id = ?", row)


def age(desk, run, days):
    def earlier(state):
        for key in ("ended", "landed_at", "tidied"):
            state[key] = state[key] and state[key] - days * 86400

    rewrite(desk, run, earlier)


class Tripwire:
    """Logs the daemon's calls of git, and can hold one once it is made. Set it before the start."""

    def __init__(self, desk):
        self.desk = desk
        home = desk.user_home
        self.log, self._wanted, self._held = (home / name for name in ("git.log", "wire", "held"))
        script = f"""#!/bin/sh
echo "$*" >> {self.log}
{shlex.quote(shutil.which("git"))} "$@"; status=$?
if test -e {self._wanted}; then
  case "$*" in *"$(cat {self._wanted})"*)
    mv {self._wanted} {self._held}; while test -e {self._held}; do sleep 0.1; done;;
  esac
fi
exit $status
"""
        program(home / "wired/git", script)
        desk.env["PATH"] = f"{home}/wired:{desk.env['PATH']}"

    @contextlib.contextmanager
    def held_after(self, words, method, path):
        """Make a request, and let its call of git with those words return after the block."""
        self._wanted.write_text(words)
        with contextlib.closing(self.desk.connect(method, path)):
            until(self._held.exists, 60, f"git {words}")
            try:
                yield
            finally:
                self._held.unlink()

    def kill_after(self, words, stage, run, action):
        """Returns the run once the next daemon has finished the action."""
        with self.held_after(words, "POST", f"/loop/runs/{run['runId']}/{action}"):
            self.desk.kill()
        self.desk.start()
        until(lambda: not stage.run(run["runId"])["landing"], 60, f"the {action}")
        return stage.run(run["runId"])
