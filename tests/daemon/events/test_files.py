import json
import subprocess

import pytest

from tests.harness import until


def numbers(*paths):
    return [json.loads(line)["seq"] for path in paths for line in path.read_text().splitlines()]


@pytest.mark.needs("tail")
def test_rotation_keeps_so_many_files_and_tail_follows(desk, tmp_path):
    desk.configure(logs={"max_size": "4KB", "keep": 2}).start()
    audit = desk.home / "logs/audit.jsonl"
    followed = tmp_path / "followed"
    until(lambda: desk.events("daemon.started"))
    with followed.open("w") as output:
        tail = subprocess.Popen(["tail", "-s", "0.05", "-F", "-n", "+1", audit], stdout=output)
    try:
        for index in range(40):
            asked = desk.ask(f"echo {index}")
            until(lambda asked=asked: asked["id"] in followed.read_text())
    finally:
        tail.kill()
        tail.wait()
    files = sorted(audit.parent.glob("audit*"), reverse=True)
    assert [path.name for path in files] == ["audit.jsonl.2", "audit.jsonl.1", "audit.jsonl"]
    assert all(path.stat().st_size <= 4000 for path in files)
    kept = numbers(*files)
    assert kept == list(range(kept[0], kept[-1] + 1)) and numbers(followed)[-len(kept) :] == kept


def test_a_torn_line_is_mended_and_a_file_moved_from_outside_comes_back(desk):
    audit = desk.home / "logs/audit.jsonl"
    desk.start().wait_event("approval.decided", subject=desk.ask("ls")["id"])
    desk.kill()
    audit.write_bytes(audit.read_bytes()[:-40])
    desk.start().wait_event("approval.decided", subject=desk.ask("ls")["id"])
    moved = audit.rename(audit.with_name("elsewhere"))
    last = desk.wait_event("approval.decided", subject=desk.ask("ls")["id"])
    assert numbers(moved, audit) == list(range(1, last["seq"] + 1))
