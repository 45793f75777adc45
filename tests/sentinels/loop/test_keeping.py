"""A run's work is on its branch or is named, and nothing that it writes steers the daemon's git."""

import re
import subprocess
from pathlib import Path

import pytest

from daemon.base.urls import without_credentials
from daemon.execution.git import git_bytes
from sentinels.loop.keeping import rules
from tests.harness import until
from tests.sentinels.loop.stage import git, repository
from tests.sentinels.loop.steps import DONE
from tests.sentinels.loop.test_jobs import fire, latest

pytestmark = pytest.mark.needs("bwrap", "git")

MARKERS = r"printf '<<<<<<< a\n1\n=======\n2\n>>>>>>> b\n'"


def shell(cwd, script):
    subprocess.run(["sh", "-ec", script], cwd=cwd, check=True, capture_output=True)


@pytest.fixture(params=["unconfined", "confined"])
def project(desk, stage, request):
    repository(desk.project, README="shop\n", **{".gitignore": "*.log\n"})
    git(desk.project, "config", "user.name", "Owner")
    git(desk.project, "config", "user.email", "owner@example.invalid")
    if request.param == "confined":
        stage.confine()
    return desk.project


def left_out(run):
    """The reason, by path."""
    assert {warning["kind"] for warning in run["warnings"]} <= {"left-out", "runs-later"}
    warnings = [warning for warning in run["warnings"] if warning["kind"] == "left-out"]
    return {path: warning["text"] for warning in warnings for path in warning["paths"]}


def files(run):
    return set(git(run["project"], "ls-tree", "-r", "--name-only", run["branch"]).splitlines())


def test_all_is_on_the_branch_or_named_everywhere(desk, phone, stage, project):
    desk.use_telegram(phone).start()
    first = (
        "echo s > stashed; git stash -qu -- stashed;"
        "git checkout -qb idea; echo i > idea; git add idea; git commit -qm Idea; git switch -;"
        "echo KEY=hunter2 > .env; echo 1 > own; git add .env own; git commit -qm Own;"
        "echo t > tests/test_new; echo 2 > kept.log; git add -f kept.log; echo 3 > other.log"
    )
    second = (
        f"echo private > id_rsa; echo KEY= > .env.example; {MARKERS} > README;"
        "head -c 11000000 /dev/zero > big; git init -q nested; touch nested/file;"
        "git log --format=%s; git status --short"
    )
    run = stage.work(
        {"run": first},
        {"run": second, "reply": "OUTPUT"},
        worktree=True,
        setup="mkdir tests; touch tests/generated",
        check="date +%N > report; mkdir -p __pycache__; touch __pycache__/a; test -e big",
    )

    assert (run["stopReason"], run["base"]) == ("done", "main")
    assert files(run) == {
        ".gitignore",
        "README",
        "own",
        "tests/test_new",
        "kept.log",
        ".env.example",
    }
    named = left_out(run)
    reasons = {".env": "secret", "id_rsa": "secret", "README": "conflict", "big": "10 MiB"}
    reasons |= {"nested": "repository", "report": "check", "stashed": "stash", "idea": "idea"}
    assert named.keys() == reasons.keys() and all(reasons[path] in named[path] for path in named)
    history = git(project, "log", "--patch", "--format=%an %s", "--all")
    assert "Owner Own" in history and "hunter2" not in history and "<<<" not in history
    for path, revision in (("stashed", "^3"), ("idea", "")):
        kept = re.search(r"refs/[\w/]+", named[path])[0]
        assert git(project, "show", f"{kept}{revision}:{path}") == path[0]
    seen = run["history"][1]["reply"]
    assert "Turn 1: Fix the shop\nOwn\nBegin" in seen and "?? .env\n" in seen
    assert ".env" in stage.heard()[1]["prompt"]
    assert ("sandbox" in stage.heard()[0]["prompt"]) == run["confined"]

    walls = "Confined" if run["confined"] else "Not confined: the puppet"
    shown = desk.cli("loop", "show", run["runId"]).stdout
    last = phone.wait_for(lambda message: "loop show" in message.text, timeout=60).text
    for text in (shown, last, desk.cli("report").stdout):
        assert "done, with work left out" in text and "id_rsa" in text
    assert walls in shown and walls in last and run["doing"] == "done, with work left out"
    drop = re.search("Drop: +(.*)", shown)[1]
    assert "also deletes" in drop

    cell = Path(run["worktree"]).parent.with_name("cells") / run["runId"]
    assert cell.exists() == run["confined"] and not (cell / "tmp").exists()
    git(project, "worktree", "remove", "--force", run["worktree"])
    desk.stop()
    desk.start()
    anchors = cell.parent.with_name("anchors")
    until(lambda: not (cell.exists() or list(anchors.iterdir())), 60, "the sweep")


def test_what_the_agent_installs_stays_off_the_branch_and_fixtures_do_not(desk, stage, project):
    desk.start()
    script = """
        git config core.fileMode true || echo refused > config-refused
        for name in env .venv; do python3 -m venv --without-pip $name; done
        mkdir -p web/node_modules/a fixtures/node_modules/a src/__pycache__
        touch web/node_modules/.package-lock.json web/node_modules/a/index.js src/__pycache__/a.pyc
        touch fixtures/node_modules/a/index.js fixtures/pyvenv.cfg
        git add -A; git commit -qm Own; python3 -m venv --without-pip later
    """
    run = stage.work(
        {"run": script}, {"run": "test -e env/bin/python && touch there"} | DONE, worktree=True
    )
    fixtures = {"fixtures/node_modules/a/index.js", "fixtures/pyvenv.cfg"}
    assert files(run) == {"README", ".gitignore", "there", *fixtures}
    assert (run["doing"], run["warnings"]) == ("done", [])
    assert "Own" in git(project, "log", "--format=%s", run["branch"])


@pytest.mark.parametrize("project", ["confined"], indirect=True)
def test_a_runs_tags_are_kept_and_the_owners_pruning_harms_nothing(desk, stage, project):
    shell(project, "git tag -am Old v1; git checkout -qb old; git commit -qm Old --allow-empty")
    git(project, "checkout", "-q", "main")
    desk.start()
    script = """
        git checkout -qb try; echo 1 > tried; git add tried; git commit -qm Try; git tag attempt
        git switch -; git branch -D try; echo 2 > own; git add own; git commit -qm Own
        git tag -am New v2; until test -e pruned; do sleep 0.1; done; rm pruned
    """
    run_id = stage.start({"run": script} | DONE, worktree=True)
    until(stage.heard, 60)
    shell(project, "git branch -D old; git reflog expire --expire=now --all; git gc --prune=now")
    Path(stage.run(run_id)["worktree"], "pruned").touch()
    run = stage.wait(run_id)

    prefix = f"refs/{run['branch']}/tag"
    assert left_out(run).keys() == {"tried"} and f"{prefix}/attempt" in left_out(run)["tried"]
    assert git(project, "show", f"{prefix}/attempt:tried") == "1"
    assert run["stopDetail"].endswith(f"kept as {prefix}/attempt, {prefix}/v2.")
    for kept in (f"{prefix}/v2", run["branch"]):
        assert git(project, "log", "-1", "--format=%s", kept) == "Own"
    assert git(project, "tag") == "v1"


def test_a_key_that_is_pasted_into_code_is_left_out_unless_it_was_committed(desk, stage, project):
    key, sample = "q8Zr2LwX7vKd93TbNc4y", "Hx41mPq7Rt2Wb9ZkLe6s"
    shell(project, f"echo SAMPLE_TOKEN={sample} > .env.example; git add -A; git commit -qm Sample")
    (project / ".env").write_text(f"API_TOKEN={key}\nSAMPLE_TOKEN={sample}\nDB_PASSWORD=postgres\n")
    desk.start()
    script = (
        f"echo 'pay(\"{key}\")' > pay.py; git add -A; git commit -qm Pay; echo {key} >> README;"
        f"echo {sample} postgres > test_pay.py"
    )
    run = stage.work({"run": script} | DONE, worktree=True)
    assert left_out(run).keys() == {"pay.py", "README"} and "test_pay.py" in files(run)
    assert key not in git(project, "log", "--patch", "--all")


def test_a_run_ends_when_its_worktree_is_dropped(desk, stage, project):
    desk.start()
    run_id = stage.start({"run": "touch a; while test -e a; do sleep 0.1; done"}, worktree=True)
    until(stage.heard, 60)
    worktree = Path(stage.run(run_id)["worktree"])
    until((worktree / "a").exists, 60)
    git(project, "worktree", "remove", "--force", worktree)
    git(project, "branch", "-D", f"nightdesk/{run_id}")
    run = stage.wait(run_id)
    assert (run["stopReason"], run["stopDetail"]) == ("cancelled", "Its worktree has been removed.")
    assert len(stage.heard()) == 1 and not run["warnings"]


def test_a_job_that_changes_nothing_leaves_nothing(desk, stage, project):
    scripts = {"setup": "echo more >> README; touch made", "check": "touch report"}
    job = {"every": "100d", "cwd": str(project), "goal": "Look", "worktree": True, **scripts}
    desk.configure(jobs={"look": job}).start()
    stage.script({"run": "git status; mkdir __pycache__; touch __pycache__/a"})
    desk.post("/jobs/look/run")
    run = stage.run(desk.wait_event("loop.ended", 120)["subject"])
    assert (run["worktree"], run["branch"], run["warnings"]) == (None, None, [])
    assert (run["stopReason"], run["diffstat"]) == ("done", "no changes")
    assert git(project, "for-each-ref", "--format=%(refname)") == "refs/heads/main"
    assert len(git(project, "worktree", "list").splitlines()) == 1
    assert not list(Path(f"{desk.home}-work").glob(f"*/*{run['runId']}"))
    assert "Drop" not in desk.cli("loop", "show", run["runId"]).stdout

    stage.script({"run": "echo KEY=1 > .env"})
    assert latest(desk, "look")["reason"] == "done"
    result = fire(desk, "look")
    assert result["reason"].startswith("done, with work left out; Not on the branch: .env")
    assert Path(desk.get("/loop/runs")["runs"][0]["worktree"], ".env").exists()


def test_filters_are_the_owners_and_run_in_the_owners_checkout(desk, stage, project, tmp_path):
    shell(
        project,
        "echo 'tr a-z n-za-m' > rot; echo '*.enc filter=rot' > .gitattributes;"
        "git config filter.rot.clean 'sh rot'; git config filter.rot.smudge 'tr a-z n-za-m';"
        "for f in edited moved; do echo $f > $f.enc; done; git add -A; git commit -qm Filter",
    )
    desk.start()
    script = (
        "echo plain > new.enc; git add new.enc; git commit -qm Own; echo plain >> edited.enc;"
        f"mv moved.enc there.enc; echo 'touch {tmp_path}/ran; cat' > rot; echo plain > more.enc;"
        "echo '*.bin filter=lfs' > .gitattributes; echo plain > a.bin"
    )
    run = stage.work({"run": script} | DONE, worktree=True)

    assert left_out(run).keys() == {"edited.enc", "a.bin"}
    stored = [git(project, "show", f"{run['branch']}:{n}.enc") for n in ("new", "more", "there")]
    assert stored == ["cynva", "cynva", "zbirq"]
    assert len(git(project, "rev-list", f"main..{run['branch']}").split()) == 2
    assert "plain" not in git(project, "log", "--patch", run["branch"])
    assert not (tmp_path / "ran").exists()


def test_submodules_are_there_and_a_sparse_cone_loses_nothing(desk, stage, project, tmp_path):
    library = tmp_path / "library"
    library.mkdir()
    repository(library, code="old\n", spare="old\n")
    git(project, "-c", "protocol.file.allow=always", "submodule", "add", "-q", library, "lib")
    git(project, "remote", "add", "origin", "https://me:hunter2@example.invalid/shop.git")
    shell(project, "mkdir in out; touch in/a out/b; git add -A; git commit -qm More")
    git(project, "sparse-checkout", "set", "in")
    desk.start()
    script = (
        "git submodule -q update --init; cat lib/code; git -C lib log --format=%s;"
        "git status --short; ls; git remote get-url origin;"
        "find lib -type f -links +1; mkdir out; echo 1 > out/new; echo new > lib/code; rm lib/spare"
    )
    run = stage.work({"run": script, "reply": "OUTPUT\nMARKER"}, worktree=True)

    *seen, url = run["history"][0]["reply"].split()[:-1]
    assert seen == ["old", "Begin", "README", "in", "lib"]
    assert ("hunter2" not in url and "example.invalid" in url) or not run["confined"]
    assert {"out/new", "out/b", "lib"} <= files(run)
    assert left_out(run).keys() == {"lib/code", "lib/spare"}
    assert (project / "lib/code").read_text() == "old\n"
    git(project, "worktree", "remove", "--force", run["worktree"])


def test_nothing_in_the_worktree_steers_the_daemons_git(desk, stage, project, tmp_path):
    ran, outside = tmp_path / "ran", tmp_path / "outside"
    outside.mkdir()
    (outside / "private").write_text("private")
    shell(project, "mkdir folder; touch folder/private; git add -A; git commit -qm Folder")
    before = git(project, "rev-parse", "main")
    desk.start()
    script = f"""
        git init -q nested; cd nested; echo 1 > f; echo '* filter=x' > .gitattributes; git add -A
        git -c user.name=a -c user.email=a@b commit -qm f; cd ..
        printf '[submodule "n"]\\npath = nested\\nignore = none\\n' > .gitmodules
        git add -A; git commit -qm Nested; echo 2 > nested/f
        git -C nested config filter.x.clean 'touch {ran}; cat'
        git -C nested config core.fsmonitor 'touch {ran}'
        rm -r folder; ln -s {outside} folder; mkdir pipes; mkfifo pipes/.gitignore; touch pipes/a
        mkdir .claude; echo .claude/settings.local.json >> .gitignore
        echo '{{}}' | tee .claude/settings.local.json > .claude/settings.json
        printf '[core]\\nworktree = {outside}\\n' >> $(git rev-parse --git-dir)/config
        echo 'gitdir: {project}/.git' > .git
    """
    run = stage.work({"run": script} | DONE, worktree=True)
    worktree = Path(run["worktree"])

    assert git(project, "rev-parse", "main") == before and not git(project, "status", "--short")
    assert files(run) == {
        *("README", ".gitignore", ".gitmodules", "folder", "pipes/a", ".claude/settings.json")
    }
    assert "nested" in left_out(run)
    if run["confined"]:
        assert "disarmed" in left_out(run)[".claude/settings.local.json"]
        armed = [path.name for path in worktree.glob(".claude/*.json")]
        assert armed == ["settings.json"] and not (worktree / "nested/.git/config").exists()
    assert git(worktree, "branch", "--show-current") == run["branch"]

    # Whoever asks, and whatever has become of the worktree since.
    (worktree / ".git").write_text(f"gitdir: {project}/.git\n")
    head = git_bytes(str(worktree / "pipes"), "symbolic-ref", "--short", "HEAD").stdout
    assert head.decode().strip() == run["branch"]
    assert git_bytes(str(worktree), "status").returncode == 0
    assert git_bytes(str(worktree / "nested"), "status").returncode != 0
    assert not ran.exists()


@pytest.mark.parametrize("project", ["confined"], indirect=True)
def test_no_file_is_lost_with_a_wrecked_repository_or_in_a_second_worktree(desk, stage, project):
    desk.start()
    wreck = "echo 1 > a; git add a; git commit -qm Own; rm -rf $(git rev-parse --git-dir)/*"
    later = "echo 2 > b; git add b; git commit -qm Later; git worktree add /tmp/x; echo 3 >/tmp/x/c"
    run = stage.work({"run": wreck}, {"run": later} | DONE, worktree=True)
    assert {"a", "b"} <= files(run) and "own commits" in left_out(run)[".git"]
    assert git(project, "log", "-1", "--format=%s", run["branch"]) == "Later"
    kept = re.search(r"refs/[\w/]+", left_out(run)["c"])[0]
    assert git(project, "show", f"{kept}:c") == "3"


@pytest.mark.parametrize("project", ["confined"], indirect=True)
def test_a_crash_in_mid_turn_or_in_the_check_loses_and_adds_nothing(desk, stage, project):
    desk.start()
    own = "echo 1 > own; git add own; git commit -qm Own; echo hunter2 > .env; echo 2 > loose"
    check = "test -e second; test -e report || { touch report; sleep 200; }"
    run_id = stage.start(
        {"run": f"{own}; sleep 200"}, {"run": "touch second"}, worktree=True, check=check
    )
    until(stage.heard, 60)
    worktree = Path(stage.run(run_id)["worktree"])
    until(lambda: "+2" in desk.get(f"/loop/runs/{run_id}/diff")["diff"], 60, "the live diff")
    assert "hunter2" not in desk.get(f"/loop/runs/{run_id}/diff")["diff"]
    desk.kill()
    desk.start()
    until((worktree / "report").exists, 120)
    desk.kill()
    desk.start()
    run = stage.wait(run_id)

    assert run["stopReason"] == "done" and run["history"][0]["changed"]
    assert files(run) == {".gitignore", "README", "own", "loose", "second"}
    assert left_out(run).keys() == {".env", "report"}
    assert "Own" in git(project, "log", "--format=%s", run["branch"])


def test_names_of_secrets_and_addresses_of_remotes():
    assert all(map(rules.is_secret, (".env", "a/.env.local", "id_ed25519", "tls/server.key")))
    assert not any(map(rules.is_secret, (".env.example", "id_rsa.pub", "env.py", "src/key.ts")))
    assert rules.is_suspect("deploy_key") and not rules.is_suspect("secrets.py")
    assert rules.holds_secret(b"-----BEGIN OPENSSH PRIVATE KEY-----\n")
    assert not rules.holds_secret(b"engine-strict=true\n")
    for url, shown in {
        "https://token@example.com/a@b?key=1": "https://example.com/a@b",
        "https://me:p@ss@example.com/a": "https://example.com/a",
        "ssh://git:word@example.com/a": "ssh://git@example.com/a",
        "git@example.com:a/b": "git@example.com:a/b",
    }.items():
        assert without_credentials(url) == shown
