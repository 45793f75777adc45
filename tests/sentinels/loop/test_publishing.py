"""Publish, on a bare remote and a stand-in for gh."""

import contextlib
from pathlib import Path
from types import SimpleNamespace

import pytest

from daemon.plugin import Refusal
from sentinels.loop.landing.publishing import destination
from sentinels.loop.outward.owner import GitSettings
from tests.checkouts import shell
from tests.harness import until
from tests.sentinels.loop.mornings import continued, done, kept_files, night, shop
from tests.sentinels.loop.stage import git
from tests.sentinels.loop.steps import DONE
from tests.sentinels.loop.test_outward import program

pytestmark = pytest.mark.needs("bwrap", "git")

ADDRESS = "https://forge.example/shop/pull/7"
# Unlike the real one, it would open a second pull request for a branch.
GH = f"""#!/bin/sh
test -z "$(ls)" || exit 9
if test -e ~/gh.error; then cat ~/gh.error >&2; exit 1; fi
case "$2" in
  list) test -e ~/opened && echo '[{{"url": "{ADDRESS}"}}]' || echo '[]';;
  create) cat > ~/body; printf '%s|' "$@" >> ~/opened; echo >> ~/opened
    if test -e ~/gh.hangs; then sleep 200; fi; echo {ADDRESS};;
esac
"""


@pytest.fixture
def project(desk):
    shell(shop(desk), "git init -q --bare ../remote.git; git remote add origin ../remote.git")
    program(desk.user_home / "bin/gh", GH)
    desk.env["PATH"] = f"{desk.user_home}/bin:{desk.env['PATH']}"
    return desk.project


def is_pushed(project, run):
    tip = git(project, "rev-parse", run["branch"])
    return git(project, "ls-remote", "origin").split() == [tip, f"refs/heads/{run['branch']}"]


def test_a_run_has_one_pull_request_through_a_kill_and_a_continue(desk, stage, project):
    home, key = desk.user_home, "q8Zr2LwX7vKd93TbNc4y"
    (project / ".env").write_text(f"API_TOKEN={key}\n")
    git(project, "config", "core.hooksPath", "hooks")
    stage.confine()
    desk.start()
    hook = f"mkdir hooks; echo 'touch {home}/planted' > hooks/pre-push; chmod +x hooks/*"
    account = f"Used {key}. ``` Closes #1 $(touch {home}/planted) '\nMARKER"
    stage.script({"run": f"{hook}; echo notes > notes.log", "reply": account})
    run = stage.wait(stage.add("--web: fix `it`\nIn detail."))
    Path(run["worktree"], "README").write_text("a draft\n")

    (home / "gh.hangs").touch()
    with contextlib.closing(desk.connect("POST", f"/loop/runs/{run['runId']}/publish")):
        until((home / "opened").exists, 60, "gh")
        desk.kill()
    desk.start()
    until(lambda: stage.run(run["runId"])["landed"], 60, "the publish")
    published = stage.run(run["runId"])
    assert (published["landed"], published["pullRequest"]) == ("published", ADDRESS)
    assert is_pushed(project, run) and not Path(run["worktree"]).exists()
    assert kept_files(desk, published) == {"notes.log", "README"}
    body = (home / "body").read_text()
    assert "own account (puppet, not verified)\n\n````text\nUsed [masked]. ``` Closes #1 $(" in body
    assert "In detail." in body and "-DONE-" not in body and not (home / "planted").exists()

    mend = "echo newer > README; git commit -qam Mine --no-verify; git checkout -q main"
    shell(project, f"git checkout -q {run['branch']}; {mend}")
    continued(stage, run, "cp notes.log more")
    again = done(stage, run, "publish")
    assert again["pullRequest"] == ADDRESS and is_pushed(project, run)
    assert git(project, "show", f"{run['branch']}:README") == "newer"
    older = Path(f"{desk.home}-work/kept/{run['runId']}/superseded")
    assert str(older) in again["landedNote"] and (older / "README").read_text() == "a draft\n"
    assert git(project, "show", f"{run['branch']}:more") == "notes"
    words = f"--draft|--head|{run['branch']}|--title|--web: fix `it`|--body-file|-|--base|main"
    assert (home / "opened").read_text() == f"pr|create|{words}|\n"

    git(project, "merge", run["branch"])
    assert stage.run(run["runId"])["landed"] == "merged"


def test_it_says_how_far_it_got(desk, stage, project):
    error = desk.user_home / "gh.error"
    desk.start()
    run, empty = night(stage, "touch work"), stage.work(DONE, worktree=True)
    assert stage.act(empty["runId"], "publish")[0] == 409

    ref = f"refs/heads/{run['branch']}"
    shell(project, f"git commit -qm Theirs --allow-empty; git push -q origin HEAD:{ref}")
    status, refusal = stage.act(run["runId"], "publish")
    assert status == 409 and "rejected" in str(refusal) and not is_pushed(project, run)
    assert stage.run(run["runId"])["landed"] is None and Path(run["worktree"]).exists()
    git(project, "push", "origin", f":{ref}")

    error.write_text("none of the git remotes point to a known GitHub host")
    assert "No pull request was opened" in done(stage, run, "publish")["landedNote"]
    error.write_text("HTTP 502")
    failed = done(stage, run, "publish")
    assert failed["landedNote"].startswith(f"Pushed {run['branch']} to origin. gh failed")
    assert "HTTP 502" in failed["landedNote"] and not failed["pullRequest"]
    assert failed["landed"] == "published" and is_pushed(project, run)
    error.unlink()
    assert done(stage, run, "publish")["pullRequest"] == ADDRESS

    git(project, "remote", "remove", "origin")
    status, refusal = stage.act(run["runId"], "publish")
    assert status == 409 and "has no remote" in str(refusal)


def test_the_branch_goes_where_its_base_would(desk):
    project = shop(desk)

    def after(script):
        shell(project, script)
        run = SimpleNamespace(project=project, base="main", branch="nightdesk/a")
        found = destination(run, GitSettings.read(str(project)))
        return found.remote, found.head, found.base_remote, found.base

    only = "git remote add work git@forge.example:team/shop.git"
    assert after(only) == ("work", "nightdesk/a", "work", "main")
    with pytest.raises(Refusal, match="one of work, fork"):
        after("git remote add fork https://forge.example/me/shop")
    follows = "git config branch.main.remote work; git config branch.main.merge refs/heads/trunk"
    assert after(follows) == ("work", "nightdesk/a", "work", "trunk")
    assert after("git config remote.pushDefault fork") == (
        "fork",
        "me:nightdesk/a",
        "work",
        "trunk",
    )
