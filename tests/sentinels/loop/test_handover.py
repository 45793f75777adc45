"""What is taken when a conversation is handed over. tests/e2e has the runs themselves."""

import json
import os
import shutil
import uuid
from dataclasses import replace
from types import SimpleNamespace

import pytest

from daemon.plugin import Refusal
from sentinels.loop import handover
from sentinels.loop.handover import snapshots, storage
from sentinels.loop.handover.keys import without_keys
from sentinels.loop.keeping import rules
from sentinels.loop.model import Order, Run
from tests.harness import until
from tests.sentinels.loop.puppet import Puppet
from tests.sentinels.loop.stage import Stage, git, repository

pytestmark = pytest.mark.needs("git")

KEY = "q8Zr4Lw0Xv7Tn2Bk9Hs5Jd3Fm6Gp1Yc"
LONG_KEY = "Zt5Wq9Lm2Xc7Vb4Nh8Kd1Rf6\nPs3Gy0Ju5Ea9Oi2Tw7Bx4Mn8"


@pytest.fixture
def shop(tmp_path):
    (folder := tmp_path.resolve() / "shop").mkdir()
    files = dict.fromkeys(("staged", "edited", "deleted", "moved", "local"), "old\n")
    repository(folder, **files, **{".gitignore": "*.log\n"})
    return folder


def take(root):
    return snapshots.take(str(root), git(root, "rev-parse", "HEAD"), "Uncommitted work")


def changes(root, commit):
    return git(root, "diff", "--name-status", "--no-renames", "HEAD", commit).split("\n")


def all_but_objects(root):
    files = (path for path in root.rglob("*") if path.is_file() and "objects" not in path.parts)
    return {path: path.read_bytes() for path in files}


def test_a_snapshot_has_all_uncommitted_work_and_changes_nothing(shop):
    (shop / "edited").write_text("stashed\n")
    git(shop, "stash")
    for name in ("staged", "edited", "new file", "noise.log", "forced.log"):
        (shop / name).write_text("new\n")
    git(shop, "add", "--force", "staged", "forced.log")
    git(shop, "mv", "moved", "there")
    (shop / "deleted").unlink()
    (shop / "link").symlink_to("/etc/passwd")
    before = all_but_objects(shop.parent)
    taken = take(shop)
    assert all_but_objects(shop.parent) == before
    assert changes(shop, taken.commit) == [
        *("D\tdeleted", "M\tedited", "A\tforced.log", "A\tlink"),
        *("D\tmoved", "A\tnew file", "M\tstaged", "A\tthere"),
    ]
    assert git(shop, "rev-parse", f"{taken.commit}^@") == git(shop, "rev-parse", "HEAD")
    assert git(shop, "show", f"{taken.commit}:link") == "/etc/passwd"
    assert taken.left_out == {}


def test_what_stays_off_a_branch_is_named_and_never_stored(shop):
    (shop / ".env").write_text("TOKEN=hush\n")
    (shop / "big").write_bytes(bytes(rules.LARGEST + 1))
    (shop / "nested").mkdir()
    repository(shop / "nested")
    (shop / "local").write_text("password\n")
    git(shop, "update-index", "--skip-worktree", "local")
    taken = take(shop)
    assert taken.commit == git(shop, "rev-parse", "HEAD")
    assert taken.left_out == {
        ".env": rules.SECRET,
        "big": rules.LARGE,
        "nested": rules.NESTED,
        "local": snapshots.HIDDEN,
    }
    stored = git(shop, "cat-file", "--batch-all-objects", "--batch-check")
    assert git(shop, "hash-object", ".env") not in stored


def test_a_filtered_file_is_stored_through_its_filter_or_not_at_all(shop):
    git(shop, "config", "filter.hide.clean", "tr a-z n-za-m")
    (shop / ".gitattributes").write_text("*.hid filter=hide\n*.odd filter=unknown\n")
    for name in ("a.hid", "a.odd"):
        (shop / name).write_text("clear\n")
    taken = take(shop)
    assert git(shop, "show", f"{taken.commit}:a.hid") == "pyrne"
    assert taken.left_out == {"a.odd": rules.FILTERED}


def test_a_sparse_checkout_deletes_nothing_and_a_changed_submodule_is_named(shop):
    (library := shop.with_name("library")).mkdir()
    repository(library)
    git(shop, "-c", "protocol.file.allow=always", "submodule", "add", str(library), "lib")
    git(shop, "commit", "-qm", "Add it")
    git(shop, "sparse-checkout", "set", "--no-cone", "/*", "!/moved")
    (shop / "lib/README").write_text("changed\n")
    (shop / "edited").write_text("new\n")
    taken = take(shop)
    assert changes(shop, taken.commit) == ["M\tedited"]
    assert taken.left_out == {"lib": rules.SUBMODULE}


def test_a_half_done_merge_is_refused(shop):
    git(shop, "checkout", "-qb", "other")
    git(shop, "commit", "--allow-empty", "-qm", "Other")
    git(shop, "checkout", "-q", "main")
    git(shop, "merge", "--no-ff", "--no-commit", "other")
    with pytest.raises(Refusal, match="a merge is half done"):
        take(shop)


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        ({"host": "laptop"}, "on another machine, laptop"),
        ({"run": "abc"}, "belongs to run abc"),
        ({"agent": "script"}, "no bridge that is on can run script"),
        ({}, "puppet cannot fork a conversation"),
    ],
)
def test_an_obstacle_is_named(facts, words):
    context = SimpleNamespace(providers=lambda _: {"puppet": object.__new__(Puppet)})
    who = SimpleNamespace(**{"host": "", "run": "", "agent": "puppet", "cwd": "/", **facts})
    assert words in handover.obstacle(context, who)


def test_what_was_taken_is_kept_while_a_run_can_still_begin_with_it():
    order = Order(agent="a", profile="edit", goal="g", cwd="/", max_turns=1)
    run = Run(id="r", order=order, project="/", workdir="/", marker="m", started=0, branch="b")
    day, month = 86400, 30 * 86400
    assert storage.is_needed(run, month)
    assert storage.is_needed(replace(run, ended=1), month)
    assert not storage.is_needed(replace(run, ended=1, landed="merged", landed_at=2), day)
    for over in (replace(run, ended=1, branch=None), replace(run, ended=1, landed="dropped")):
        assert storage.is_needed(over, day) and not storage.is_needed(over, month)


def converse(desk, cwd, *prompts):
    """A session of Claude Code, as far as its hooks and its transcript tell."""
    session = str(uuid.uuid4())
    payload = {"session_id": session, "cwd": str(cwd), "hook_event_name": "UserPromptSubmit"}
    for prompt in prompts or ["hello"]:
        desk.post("/hooks/claude-code", {**payload, "prompt": prompt}, token="agent")
    if prompts:
        rows = [{"parentUuid": None, "message": {"content": prompt}} for prompt in prompts]
        path = desk.user_home / ".claude/projects/shop" / f"{session}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"{json.dumps(row)}\n" for row in rows) + '{"parentUuid": "half')
    return session


def kept(desk):
    return sorted(path.name for path in desk.user_home.glob(".nightdesk/handovers/*"))


def test_a_task_holds_a_linked_worktree_as_it_was_until_it_is_forgotten(desk):
    stage = Stage(desk, "claude-code")
    repository(desk.project)
    side = desk.project.with_name("side")
    git(desk.project, "worktree", "add", "-qb", "herons", str(side))
    (side / "new").mkdir()
    (side / "new/birds").write_text("grey\n")
    (side / ".env").write_text(f'API_TOKEN={KEY}\nSIGNING_KEY="{LONG_KEY}"\n')
    desk.start().cli("pause")
    task = "Teach the shop to sell herons"
    session = converse(desk, side / "new", f"Use {KEY} and {LONG_KEY}", task, "yes")
    until(lambda: task in json.dumps(desk.get("/parallel-work/activities")))

    run_id = stage.add("", **{"from": session})
    (side / "new/birds").write_text("later\n")
    git(side, "gc", "-q", "--prune=now")

    run = stage.run(run_id)
    assert (run["goal"], run["base"], run["cwd"]) == (task, "herons", str(side / "new"))
    assert [(each["kind"], each["paths"]) for each in run["warnings"]] == [("left-out", [".env"])]
    assert git(side, "show", f"refs/nightdesk/{run_id}/handover:new/birds") == "grey"
    folder = desk.user_home / ".nightdesk/handovers" / run_id
    history = (folder / "history").read_text()
    assert task in history and "half" not in history
    assert not any(part in history for part in (KEY, *LONG_KEY.split()))

    # As if the daemon had gone down before it stored a second task.
    git(side, "update-ref", "refs/nightdesk/lost/handover", "HEAD")
    for lost in (shutil.copytree(folder, folder.with_name("lost")), folder):
        os.utime(lost, (0, 0))
    desk.stop()
    desk.start()
    until(lambda: kept(desk) == [run_id])
    assert "lost" not in git(side, "for-each-ref")


def test_a_refusal_names_its_cause_and_leaves_nothing(desk):
    stage = Stage(desk, "claude-code")
    repository(desk.project)
    git(desk.project, "checkout", "-qb", "herons")
    git(desk.project, "commit", "--allow-empty", "-qm", "More")
    (desk.project / "birds").touch()
    (plain := desk.project.with_name("plain")).mkdir()
    desk.start()
    session = converse(desk, desk.project, "Sell herons")

    def refusal(conversation=session, **options):
        status, reply = stage.ask(queue=True, **{"from": conversation}, **options)
        assert status in (400, 409), reply
        return json.dumps(reply)

    assert "there is no conversation nobody" in refusal("nobody")
    assert "no history" in refusal(converse(desk, desk.project))
    assert "not work in a git repository" in refusal(converse(desk, plain, "Hello"))
    assert "only claude-code can" in refusal(agent="codex")
    assert f"and not in '{plain}'" in refusal(cwd=str(plain))
    assert "`after`" in refusal(after="abc")
    assert "the base main does not have" in refusal(base="main")
    assert "no local branch" in refusal(base="mian")
    assert "BUDGET" in refusal(maxUsd=0)
    desk.reconfigure(flags={"loop": "shadow"})
    until(lambda: desk.http("GET", "/loop/runs")[0] != 200)
    assert "shadow" in refusal()
    assert kept(desk) == [] and "nightdesk" not in git(desk.project, "for-each-ref")


def test_keys_that_nightdesk_was_never_told_leave_a_history_and_all_else_stays():
    token, value = "Q7mZ2xLp9Vb4Nc8Rt1Ky6Hd3Wf5Js0Ge2Ua", "Vn3Kp8Xq1Zr6Tb9Lm4Wc7Hy2"
    pem = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"
    printed = (
        f'ghp_{token}\naws_secret_access_key = "{value}"\n'
        f"-----BEGIN PRIVATE KEY-----\n{pem}\n-----END PRIVATE KEY-----"
    )
    harmless = {
        "id": "toolu_01A09q90qw90lq917835lq9",
        "signature": f"{'Eq4B' * 60}-sk-{'Zr6Tb9Lm4Wc7Hy2Q' * 2}",
        "code": "password = ask_for_password()\ncommit 9fceb02d0ae598e95dc970b74767f19372d61af8",
    }
    rows = [{"content": [printed]}, {"arguments": json.dumps({"cmd": printed})}, harmless]
    clean = without_keys("\n".join([*map(json.dumps, rows), f"plain text ghp_{token}"]))
    assert not any(secret in clean for secret in (token, value, pem))
    _, nested, last = map(json.loads, clean.split("\n")[:3])
    assert last == harmless and "withheld" in json.loads(nested["arguments"])["cmd"]
