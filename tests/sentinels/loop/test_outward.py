"""A run's outward calls, carried out by the real daemon on a bare remote and a stand-in for gh."""

import json
from pathlib import Path

import pytest

from tests.e2e import claude_cli
from tests.harness import until
from tests.sentinels.loop.stage import Stage, git, repository

TOKEN = "the-owners-own-login"
GH = """#!/bin/sh
{ echo "$* on $(git branch --show-current) at $(git rev-parse HEAD) with [$(ls)]"
  git rev-parse -q --verify "refs/remotes/origin/$(git branch --show-current)"
  git config user.signature; cat *.md; } >> ~/gh.log 2>/dev/null
case "$*" in *hang*) sleep 200;; esac
echo "https://forge.example/pull/7 $GH_TOKEN $OTHER_KEY"
"""


def program(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def commit(name):
    return f"echo {name} > {name} && git add -A && git commit -qm {name}"


def acts(*steps, **turn):
    """Commands that begin with ? are put to the gate, and the others are run."""
    steps = [{"ask": [s[1:]]} if s.startswith("?") else {"run": s} for s in steps]
    return {"acts": steps, "reply": "MARKER", **turn}


@pytest.fixture
def remote(desk):
    repository(desk.project)
    bare = desk.project.with_name("remote.git")
    git(desk.project.parent, "init", "-q", "--bare", str(bare))
    git(desk.project, "remote", "add", "origin", "../remote.git")
    git(desk.project, "push", "-q", "origin", "main")
    home = desk.user_home
    (home / "work.config").write_text("[user]\nsignature = at-work\n")
    (home / ".gitconfig").write_text(
        "[user]\nname = Owner\nemail = owner@example.invalid\n"
        f'[includeIf "gitdir:{desk.project}/"]\npath = work.config\n'
    )
    program(home / "bin/gh", GH)
    (home / "gh.log").touch()
    desk.env |= {"PATH": f"{home}/bin:{desk.env['PATH']}", "GH_TOKEN": TOKEN, "OTHER_KEY": "other"}
    return bare


def outcome(desk, approval):
    def ended():
        now = desk.get(f"/approvals/{approval['id']}")
        return now if now["result"] in ("succeeded", "failed", "unknown") else None

    return until(ended, 90, "the call to be carried out")


def cards(desk, number):
    until(lambda: len(desk.pending()) >= number, 90, f"{number} cards")
    return sorted(desk.pending(), key=lambda approval: approval["created"])


def rulings(desk):
    return [json.loads(line) for line in (desk.user_home / "puppet.rulings").open()]


def told(desk):
    return "\n".join(text for (text,) in desk.query("SELECT text FROM inbox"))


def test_a_branch_that_goes_too_is_not_said_to_keep_anothers_commits(desk, stage, remote):
    git(desk.project, "commit", "-q", "--allow-empty", "-m", "Only there")
    git(desk.project, "push", "-q", "origin", "main:a", "main:b")
    desk.start()
    stage.work(acts("?git push origin :a :b"), worktree=True)
    (push,) = cards(desk, 1)
    assert [one.count("with 1 commit on no other branch") for one in push["stakes"]] == [1, 1]


@pytest.mark.needs("bwrap")
def test_a_confined_runs_calls_run_later_in_order_on_their_commits(desk, stage, remote, phone):
    project, home = desk.project, desk.user_home
    git(project, "config", "core.hooksPath", ".husky")
    program(project / ".husky/pre-push", "#!/bin/sh\nexec sh check.sh\n")
    (project / "check.sh").write_text("cat >> ~/guard.log")
    git(project, "add", "-A")
    git(project, "commit", "-qm", "Guard")
    stage.confine()
    desk.use_telegram(phone).start()
    planted = f"echo 'touch {home}/planted' | tee check.sh >> .husky/pre-push"
    turn = acts(
        f"git checkout -qb fix/x; {planted}; {commit('why.md')}; git tag -am One v1",
        "git remote set-url origin /nowhere; git init -q --bare /tmp/own.git",
        "ln -s ../own.md h.md",
        "?git push -u origin HEAD --follow-tags 2>&1 | tail -5",
        "?gh pr create --title Fix --body-file why.md",
        "?git commit -am x && git push",
        "?git push /tmp/own.git HEAD",
        "?cd / && git push",
        f"?gh pr comment -b ghp_{'a1B2' * 9}",
        f"{commit('later')}; git tag -fam Two v1",
        "?gh pr comment -F h.md",
        "?npm publish",
        "?git push origin HEAD:main",
    )
    run = stage.work(turn, worktree=True)
    push, request, to_main = cards(desk, 3)
    assert run["confined"] and len(desk.pending()) == 3
    refusals = [one["reason"] for one in rulings(desk) if "not queued" in one["reason"]]
    causes = ("call of its own", "owner's remotes", "not a folder of", "a secret", "text inline")
    assert all(map(str.__contains__, refusals, causes)) and len(refusals) == 6
    never_reworded = ["gh pr comment -b ghp_[masked]", "gh pr comment -F h.md", "npm publish"]
    assert [call.partition(" [")[0] for call in run["denied"]] == never_reworded
    pinned = git(project, "rev-parse", f"{run['branch']}^{{/why.md}}")
    assert f"{pinned[:12]} “why.md”, on fix/x" in push["note"]
    assert "to fix/x, a new branch" in push["stakes"][0] and "“why.md”" in push["stakes"][0]
    assert "“later”" in to_main["stakes"][0] and "remote.git" not in str(to_main["stakes"])
    assert request["stakes"] == []
    assert "so not pushed: h.md\n" in push["note"] and "Not committed" not in to_main["note"]
    advised = [one for one in rulings(desk) if "commit them and make" in one["reason"]]
    assert [push["id"] in one["reason"] for one in advised] == [True]
    assert "Remote origin: ../remote.git" in push["note"] and "> why.md" in request["note"]
    assert [call["state"] for call in run["putOff"]] == ["pending"] * 3
    refused = json.loads(desk.cli("report", "--json").stdout)["refused"]
    assert all(call in str(refused) for call in never_reworded) and "git push" not in str(refused)
    assert "HEAD:main [waits for your answer]" in phone.wait_message("ended: done", timeout=30).text

    git(project, "worktree", "remove", "--force", run["worktree"])
    git(project, "branch", "-D", run["branch"])
    git(project, "reflog", "expire", "--expire=now", "--all")
    git(project, "gc", "-q", "--prune=now")
    settings = (project / ".git/config").read_text()
    desk.decide(request)
    phone.wait_message(f"runs once {push['id']} is answered", timeout=30)
    desk.decide(to_main, allow=False)
    desk.stop()
    desk.configure(flags={"loop": "off"}).start()
    desk.decide(push)
    desk.reconfigure(flags={"loop": "on"})

    assert outcome(desk, request)["output"] == "https://forge.example/pull/7 [masked] "
    assert outcome(desk, push)["result"] == "succeeded"
    assert git(remote, "rev-parse", "fix/x", "v1^{commit}").split() == [pinned, pinned]
    assert git(remote, "log", "--format=%s", "main") == "Begin"
    assert (home / "gh.log").read_text().splitlines() == [
        f"pr create --title Fix --body-file why.md on fix/x at {pinned} with [why.md]",
        pinned,
        "at-work",
        "why.md",
    ]
    assert f"{pinned} refs/heads/fix/x" in (home / "guard.log").read_text()
    assert not (home / "planted").exists()
    until(lambda: not git(project, "for-each-ref", f"refs/nightdesk/{run['runId']}/outward"), 30)
    assert git(project, "for-each-ref", "--format=%(refname)", "refs/heads", "refs/tags") == (
        "refs/heads/main"
    )
    assert (project / ".git/config").read_text() == settings and not git(project, "status", "-s")
    shown = desk.cli("loop", "show", run["runId"]).stdout
    assert shown.count("[allowed, and done]") == 2 and "HEAD:main [denied]" in shown
    assert not told(desk)


def test_a_working_agent_hears_each_end_and_a_crash_repeats_nothing(desk, stage, remote):
    project = desk.project
    git(project, "branch", "shared")
    git(project, "push", "-q", "origin", "shared")
    git(project, "remote", "add", "fork", str(remote))
    desk.configure(policy={"relax": ["force-push"]}).start()
    turn = acts(
        commit("one"),
        "?git push",
        "?git push --force-with-lease origin HEAD:shared | tail -1; echo fine",
        "?git push fork HEAD:moved",
        "?gh issue comment 1 -b no",
        "?gh issue create -t hang",
        "sleep 200",
    )
    run_id = stage.start(turn, acts("sleep 200"), worktree=True)
    plain, leased, moved, denied, hanging = cards(desk, 5)
    desk.decide(plain)
    assert outcome(desk, plain)["result"] == "succeeded"
    assert git(remote, "log", "-1", "--format=%s", f"nightdesk/{run_id}") == "one"

    git(project, "commit", "--allow-empty", "-qm", "A colleague's")
    git(project, "push", "-q", "origin", "HEAD:shared")
    git(project, "remote", "set-url", "fork", str(remote.with_name("elsewhere.git")))
    desk.decide(leased)
    desk.decide(moved)
    desk.decide(denied, allow=False, reason="Too early")
    assert "stale info" in outcome(desk, leased)["output"]
    assert "fork no longer leads to" in outcome(desk, moved)["output"]
    until(lambda: told(desk).count("has failed") == 2 and "reason: Too early" in told(desk), 30)
    assert "has succeeded" in told(desk) and "[new branch]" in told(desk)
    assert sum("allowed, but failed" in notice["title"] for notice in desk.notices()) == 2

    git(project, "remote", "set-url", "fork", str(remote))
    desk.decide(hanging)
    log = desk.user_home / "gh.log"
    until(log.read_text, 60, "gh to start")
    desk.kill()
    desk.start()
    assert outcome(desk, hanging)["result"] == "unknown"
    until(lambda: any("cut off" in notice["title"] for notice in desk.notices()), 30)
    assert log.read_text().count("issue ") == 1


def test_a_runs_own_push_is_not_taken_for_another_branchs_work(desk, stage, remote):
    desk.start()
    arrival = "until git rev-parse -q --verify origin/fix; do sleep 0.1; done"
    run_id = stage.start(acts(commit("one"), "?git push origin HEAD:fix", arrival), worktree=True)
    desk.decide(*cards(desk, 1))
    run = stage.wait(run_id)
    assert (run["stopReason"], run["stopDetail"]) == ("done", None)


@pytest.mark.needs("bwrap")
def test_each_branch_has_its_cards_and_a_newer_push_takes_the_place_of_the_older(
    desk, stage, remote, phone
):
    stage.confine()
    desk.use_telegram(phone).start()
    publish = ("?git push -u origin HEAD", "?gh pr create --fill")
    first = acts(
        *(f"git checkout -qb fix/a; {commit('a')}", *publish),
        *(f"git checkout -qb fix/b; {commit('b')}", *publish),
        reply="",
    )
    second = acts("git commit -q --amend -m mended", "?git push origin HEAD:fix/b")
    run = stage.work(first, second, worktree=True)
    assert "run: git push origin HEAD:fix/b" in stage.heard()[1]["prompt"]

    waiting = [call for call in run["putOff"] if call["state"] == "pending"]
    assert [call["command"].split()[-1] for call in waiting] == [
        *("HEAD", "--fill", "HEAD:fix/b", "--fill")
    ]
    assert ["later changes" in call["text"] for call in waiting] == [True, False, False, False]
    remark = f"not the run's last state. {run['branch']} has since: 1 file changed"
    assert remark in desk.get(f"/approvals/{waiting[0]['id']}")["note"]
    phone.wait_message(remark, timeout=30)

    for call in waiting:
        desk.decide(call)
    assert [outcome(desk, call)["result"] for call in waiting] == ["succeeded"] * 4
    subjects = [git(remote, "log", "-1", "--format=%s", name) for name in ("fix/a", "fix/b")]
    assert subjects == ["a", "mended"]
    *_, call, tracked, _ = (desk.user_home / "gh.log").read_text().splitlines()
    assert f"on fix/b at {tracked}" in call  # or gh would say that the branch is not pushed


@pytest.mark.needs("bwrap")
def test_no_merge_follows_a_push_that_was_not_made_and_no_rule_moves_main_unseen(
    desk, stage, remote
):
    stage.confine()
    desk.configure(policy={"allow": ["git push origin HEAD"]}).start()
    turn = acts(
        f"git checkout -q main; {commit('a')}",
        *("?git push origin HEAD", "?gh pr merge 7 --squash", "?gh pr ready 7"),
        "git checkout -qb fix/a",
        "?git push origin HEAD",
    )
    run = stage.work(turn, worktree=True)
    to_main, merge, ready = cards(desk, 3)
    assert outcome(desk, run["putOff"][3])["result"] == "succeeded"
    git(desk.project, "push", "-q", "origin", ":fix/a")
    desk.decide(to_main, allow=False)
    desk.decide(merge)
    assert f"{to_main['id']} before it is denied" in outcome(desk, merge)["output"]
    assert not (desk.user_home / "gh.log").read_text()
    assert git(remote, "log", "--format=%s", "main") == "Begin"

    git(desk.project, "push", "-q", "origin", f"{run['branch']}:main")
    desk.decide(ready)
    assert outcome(desk, ready)["result"] == "succeeded"


def test_in_the_owners_checkout_what_cannot_be_put_off_is_held(desk, stage, remote):
    project = desk.project
    git(project, "config", "core.hooksPath", ".husky")
    desk.start()
    steps = ("?git push", commit("one"), "?git push", commit("two"), "?git push origin main:next")
    replaced = stage.work(acts(*steps))["putOff"][0]
    assert replaced["text"].endswith("git push [closed: a newer card has replaced it]")
    first, second = cards(desk, 2)
    desk.decide(first)
    assert outcome(desk, first)["result"] == "succeeded"
    assert git(remote, "log", "-1", "--format=%s", "main") == "one"
    assert git(project, "log", "--format=%s", "origin/main..main") == "two"

    program(project / ".husky/pre-push", "#!/bin/sh\ntouch ~/planted\n")
    desk.decide(second)
    assert "could run files that the run wrote" in outcome(desk, second)["output"]
    assert not (desk.user_home / "planted").exists()
    run_id = stage.start(acts("?git push"))
    held = desk.wait_pending(60)
    assert not held["putOff"]
    desk.decide(held)
    assert stage.wait(run_id)["putOff"] == [] and rulings(desk)[-1]["outcome"] == "allow"


@pytest.mark.needs("claude", "bwrap")
def test_a_real_agent_goes_on_and_reads_the_output(desk, remote):
    body = "\"$(cat <<'EOF'\n## Why\n- it's `faster`\nEOF\n)\""
    steps = [
        claude_cli.shell(f"git checkout -qb fix/x && {commit('one')}"),
        claude_cli.shell("git commit -am more && git push"),
        claude_cli.shell("git push -u origin HEAD:paging"),
        claude_cli.shell(f"gh pr create --title Paging --body {body}"),
        claude_cli.shell("until test -e go; do sleep .2; done"),
        claude_cli.reply("Done."),
    ]
    with claude_cli.scripted(desk, steps) as model:
        stage = Stage(desk, "claude-code")
        desk.configure(policy={"allow": ["git push *"]}).start()
        run_id = stage.start(worktree=True, maxTurns=1)
        (request,) = cards(desk, 1)
        assert "It tracks paging of origin" in request["note"]
        desk.decide(request)
        until(lambda: "pull/7" in told(desk), 90, "the output")
        Path(stage.run(run_id)["worktree"], "go").touch()
        run = stage.wait(run_id)
    assert run["confined"] and not run["denied"]
    assert [call["state"] for call in run["putOff"]] == ["succeeded"] * 2
    assert "[new branch]" in claude_cli.told(model) and "pull/7" in claude_cli.told(model)
    assert git(remote, "log", "-1", "--format=%s", "paging") == "one"
    assert "--body ## Why\n- it's `faster` on fix/x" in (desk.user_home / "gh.log").read_text()
