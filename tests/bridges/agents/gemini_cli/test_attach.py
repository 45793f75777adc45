import json
import subprocess

import psutil
import pytest

from daemon.agents.editing.jsonc import without_comments

MINE = """// Für mich
{
  "model": {"name": "gemini-2.5-pro"}, /* the good one */
  "context": {"fileName": "https://not.a/comment /* nor this */"},
  "hooks": {
    // my guard
    "BeforeTool": [
      {"matcher": "write_file", "hooks": [{"type": "command", "command": "guard"}]} // keep
    ]
  } // last
}
"""


def settings_in(folder, text=None):
    path = folder / ".gemini" / "settings.json"
    if text is not None:
        path.parent.mkdir(parents=True)
        path.write_bytes(text.encode())
    return path


def parsed(path):
    return json.loads(without_comments(path.read_text()))


def before_tool(path):
    return parsed(path)["hooks"]["BeforeTool"][-1]["hooks"][0]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_attach_twice_then_detach_gives_back_every_byte(desk, newline):
    desk.env["GEMINI_CLI_HOME"] = str(folder := desk.user_home / "Mes réglages")
    mine = MINE.replace("\n", newline)
    path = settings_in(folder, "\ufeff" + mine)
    assert "can only veto" not in desk.cli("attach", "gemini-cli").stdout
    assert "can only veto" in desk.cli("doctor", status=None).stdout
    once = path.read_bytes()
    desk.cli("attach", "gemini-cli", "--strict")
    desk.cli("attach", "gemini-cli")
    assert path.read_bytes() == once
    assert once.count(b"\n") == once.count(newline.encode())
    assert [len(groups) for groups in parsed(path)["hooks"].values()] == [2] + [1] * 6
    assert "nightdesk" in parsed(path)["mcpServers"]
    desk.cli("detach", "gemini-cli")
    assert path.read_bytes() == mine.encode()


def test_broken_settings_are_named_and_left_alone(desk):
    path = settings_in(desk.user_home, '{\n/* a\nb */ "model": }')
    assert "line 3" in desk.cli("attach", "gemini-cli", status=2).stderr
    assert path.read_text() == '{\n/* a\nb */ "model": }'


@pytest.mark.parametrize("value", ["NaN", "[-Infinity]"])
def test_a_number_that_json_lacks_is_named(desk, value):
    path = settings_in(desk.user_home, f'{{"a": {value}}}')
    assert "is not a JSON value" in desk.cli("attach", "gemini-cli", status=2).stderr
    assert path.read_text() == f'{{"a": {value}}}'


def test_time_outs_are_milliseconds_within_the_maximum_and_doctor_follows(desk):
    def failures():
        found = json.loads(desk.cli("doctor", "--json", status=None).stdout)["checks"]
        return [c["detail"] for c in found if c["name"].startswith("gemini") and not c["ok"]]

    path = settings_in(desk.user_home)
    desk.start().cli("attach", "gemini-cli")
    assert 8 * 3600_000 < before_tool(path)["timeout"] < 9 * 3600_000
    assert failures() == []

    desk.configure(approvals={"timeout": "900h"}).stop()
    late, down = failures()
    assert "gives up before" in late and "do not reach the daemon" in down
    desk.cli("attach", "gemini-cli")
    assert 2**31 - 1000 < before_tool(path)["timeout"] < 2**31

    path.write_text(json.dumps(parsed(path) | {"hooksConfig": {"disabled": ["nightdesk"]}}))
    assert "hooksConfig.disabled" in failures()[0]


def test_a_strict_hook_that_is_signalled_while_it_waits_still_refuses(desk):
    desk.configure(policy={"judge_all": True}).start().cli("attach", "gemini-cli", "--strict")
    command = before_tool(settings_in(desk.user_home))["command"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with psutil.Popen(["bash", "-c", command], **pipes) as shell:
        shell.stdin.write(b'{"hook_event_name": "BeforeTool", "session_id": "s", "tool_name": "a"}')
        shell.stdin.close()
        desk.wait_pending()
        for process in (shell, *shell.children()):
            process.terminate()
        assert b"refused" in shell.stderr.read()
        assert shell.wait() == 2
