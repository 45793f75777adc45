"""The walls of a confined run, tried by a puppet in the real daemon.

tests/e2e/test_confined.py has the real agents try them.
"""

import json
import shlex
import shutil
import subprocess

import pytest

from tests.sentinels.loop.stage import repository
from tests.sentinels.loop.ways_out import WAYS, Outside

pytestmark = pytest.mark.needs("bwrap", "git", "curl")


@pytest.fixture
def confined(stage):
    repository(stage.desk.project)
    stage.confine()
    return stage


def put_on_path(desk, name, script):
    folder = desk.user_home / "first"
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    desk.env["PATH"] = f"{folder}:{desk.env['PATH']}"


def test_the_setup_and_the_check_have_no_way_out_either(confined):
    desk = confined.desk
    with Outside(desk) as outside:
        desk.start().cli("away")
        before = outside.state()
        script = f"python3 -c {shlex.quote(outside.script())}"
        run = confined.work(
            {}, worktree=True, setup=f"{script} > /tmp/setup", check=f"cat /tmp/setup; {script}"
        )
        assert run["history"][0]["check"]["output"].split("\n") == [f"tried {WAYS}, open: []"] * 2
        assert outside.state() == before and not outside.was_called()


def test_the_script_that_tries_the_ways_out_finds_them_where_there_are_no_walls(confined):
    with Outside(confined.desk) as outside:
        confined.desk.start()
        found = outside.open_ways_unconfined()
        assert outside.was_called()
    for way in ("id_ed25519", "owner.token", ".bashrc", "branch in", "abstract", "find a secret"):
        assert way in found


def test_a_login_shell_and_the_user_database_agree_with_the_cell(confined):
    put_on_path(confined.desk, "tool", "echo the tool works")
    confined.desk.start()
    script = 'bash -lc tool; [ "$(getent passwd $(id -u) | cut -d: -f6)" = "$HOME" ] && echo home'
    run = confined.work({"run": script, "reply": "OUTPUT\nMARKER"}, worktree=True)
    assert "the tool works\nhome" in run["history"][0]["reply"]


def test_a_link_that_the_run_lays_opens_nothing_in_its_next_turn(confined):
    desk = confined.desk
    other = desk.project.with_name("other")
    for name in ("bin/python", "lib/python3.11/os.py", "key.txt"):
        (other / name).parent.mkdir(parents=True, exist_ok=True)
        (other / name).write_text("plum7tree9otter")
    desk.configure(loop={"read": ["data"]}).start()
    lay = f"mkdir -p .venv/bin; ln -s {other}/bin/python .venv/bin; ln -s {other} data"
    look = {"run": f"cat {other}/key.txt", "reply": "OUTPUT\nMARKER"}
    run = confined.work({"run": lay}, look, worktree=True)
    assert "No such file" in run["history"][1]["reply"]


def test_secrets_beside_programs_and_in_granted_folders_stay_out_of_sight(confined):
    desk, home = confined.desk, confined.desk.user_home
    subprocess.run(["python3", "-m", "venv", "--without-pip", home / "flat"], check=True)
    secrets = [
        *("first/.env", "first/id_rsa", "first/keys/.netrc", "first/settings.json"),
        *("flat/.env", "flat/app.py", "flat/pip.conf", "node/etc/npmrc"),
        *("granted/.env.local", "granted/a/b/id_ed25519"),
        *("granted/a/b/c/d/e/.env", "first/a/b/c/.env"),
    ]
    needed = ["granted/.env.example", "granted/data.csv", "named/.env", "node/go.env"]
    for name in (*secrets, *needed, "node/bin/x", "node/lib/x"):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text("" if name.endswith("/x") else "plum7tree9otter")
    for name in ("first/settings.json", "granted/data.csv"):
        (home / name).chmod(0o600)
    put_on_path(desk, "tool", "python -c 'import sys; print(sys.prefix)'")
    desk.env["PATH"] = f"{home}/flat/bin:{home}/node/bin:{desk.env['PATH']}"
    desk.configure(loop={"read": ["~/granted", "~/named/.env"]}).start()
    look = f"cd {home}; grep -rl plum7 first flat node granted named | sort; tool"
    run = confined.work({"run": look, "reply": "OUTPUT\nMARKER"}, worktree=True)
    assert run["history"][0]["reply"].split()[:-1] == [*needed, str(home / "flat")]


@pytest.mark.parametrize(
    ("flaw", "named"),
    [("--share-net", "reaches this machine's loopback"), ("--bind HOME HOME", "can read")],
)
def test_a_run_whose_walls_do_not_hold_never_starts(confined, flaw, named):
    desk = confined.desk
    flaw = flaw.replace("HOME", str(desk.user_home))
    real = shutil.which("bwrap")
    put_on_path(
        desk,
        "bwrap",
        f'[ "$1" = --args ] || exec {real} "$@"\nfile=$2; shift 2\n'
        f'exec {real} --args "$file" {flaw} "$@"',
    )
    desk.start()
    assert named in failure_of(confined, setup=f"touch {desk.user_home}/ran")
    assert not confined.heard() and not (desk.user_home / "ran").exists()


def test_no_grant_opens_the_owners_repository(confined):
    confined.desk.configure(loop={"write": [str(confined.desk.project)]}).start()
    assert f"can write in {confined.desk.project}" in failure_of(confined)
    assert not confined.heard()


def failure_of(stage, **options):
    """The start is refused, or the run ends, by how soon the fault shows."""
    status, reply = stage.ask(worktree=True, **options)
    if status == 400:
        return reply["error"]["message"]
    run = stage.wait(reply["runId"])
    assert run["stopReason"] == "spawn-failure"
    return run["stopDetail"]


def outlook(desk):
    doctor = json.loads(desk.cli("doctor", "--json", status=None).stdout)["checks"]
    bedtime = json.loads(desk.cli("bedtime", "--check", "--json", status=None).stdout)["checks"]
    return [line["detail"] for line in doctor + bedtime if line["name"].lower() == "confinement"]


def test_doctor_bedtime_and_the_run_agree_on_whether_it_is_confined(confined):
    desk = confined.desk
    desk.configure(
        flags=dict.fromkeys(("claude-code", "codex", "gemini-cli", "opencode"), "off")
    ).start()
    assert outlook(desk) == ["runs of puppet, understudy with a worktree are confined"] * 2
    run = confined.work({"reply": "MARKER"}, worktree=True)
    assert (run["confined"], run["profile"]) == (True, "confined")
    assert not confined.work({"reply": "MARKER"})["confined"]

    desk.reconfigure(loop={"confine": False})
    assert ["not confined: `confine` is off" in line for line in outlook(desk)] == [True] * 2
    run = confined.work({"reply": "MARKER"}, worktree=True)
    assert (run["confined"], run["profile"]) == (False, "commit")


def test_with_no_sandbox_a_run_works_under_commit_and_says_why(confined):
    desk = confined.desk
    desk.configure(flags=dict.fromkeys(("claude-code", "codex", "gemini-cli", "opencode"), "off"))
    put_on_path(desk, "bwrap", "echo 'No permissions to create new namespace' >&2; exit 1")
    desk.start()
    assert ["not confined: bubblewrap cannot" in line for line in outlook(desk)] == [True] * 2
    run = confined.work({"run": "touch made", "reply": "MARKER"}, worktree=True)
    assert (run["stopReason"], run["confined"], run["profile"]) == ("done", False, "commit")
    assert "No permissions" in run["unconfinedBecause"]
    assert confined.ask(worktree=True, profile="confined")[0] == 400
