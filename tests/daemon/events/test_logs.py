import json
import subprocess

import pytest

from tests.harness import NIGHTDESK, until
from tests.hooks import Agent


def numbers(*paths):
    return [json.loads(line)["seq"] for path in paths for line in path.read_text().splitlines()]


@pytest.mark.needs("tail")
def test_rotation_keeps_so_many_files_and_tail_follows(desk, tmp_path):
    desk.configure(logs={"max_size": "4KB", "keep": 2}).start()
    audit, followed = desk.home / "logs/audit.jsonl", tmp_path / "followed"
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


def test_tail_and_export(desk):
    agent = Agent(desk.configure(flags={"stall": "shadow"}).start())
    words = [NIGHTDESK, "tail", "--event", "turn", "--json"]
    with subprocess.Popen(words, env=desk.env, stdout=subprocess.PIPE) as tail:
        agent.send("UserPromptSubmit", prompt="Use `x`\n# and GITHUB_TOKEN=abcd1234")
        agent.send("Stop", last_assistant_message="Done")
        seen = [json.loads(tail.stdout.readline())["event"] for _ in range(2)]
        tail.terminate()
    assert seen == ["turn.started", "turn.ended"]
    desk.env["FORCE_COLOR"] = "1"
    (line,) = desk.cli("tail", "--sentinels", "--no-follow").stdout.splitlines()
    assert "plugin.started" in line and "\x1b[" in line
    markdown = desk.cli("export", "s1").stdout
    assert "`` Use `x` ⏎ # and GITHUB_TOKEN=[masked] ``" in markdown and "plugin." not in markdown
    exported = json.loads(desk.cli("export", "--since", "1h", "--json").stdout)
    until(lambda: desk.events()[: len(exported)] == exported)
    assert json.loads(desk.cli("export", "--until", "2020-01-01", "--json").stdout) == []
