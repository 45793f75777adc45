import subprocess
import sys

import pytest

from bridges.matrix.settings import Settings
from daemon.config.fields import read_table
from daemon.plugin import ConfigError
from tests.harness import until


@pytest.mark.parametrize(
    ("key", "typed", "meant"),
    [
        ("homeserver", " matrix.example.org/ ", "https://matrix.example.org"),
        ("homeserver", "http://[::1]:8008/chat/_matrix/client", "http://[::1]:8008/chat"),
        ("token", "Bearer syt_abc\n", "syt_abc"),
        ("room", "https://matrix.to/#/%23desk%3Aa.org?via=a.org", "#desk:a.org"),
        ("room", " !CD6xcUg2H-Dq ", "!CD6xcUg2H-Dq"),
        ("users", "@ann:a.org, @bo:b.org:8448", ("@ann:a.org", "@bo:b.org:8448")),
    ],
)
def test_values_are_taken_as_people_copy_them(key, typed, meant):
    assert getattr(read_table(Settings, {key: typed}, "matrix"), key) == meant


@pytest.mark.parametrize(
    ("key", "typed"),
    [
        ("homeserver", "https://bot:hunter2@a.org"),
        ("homeserver", "ftp://a.org"),
        ("token", "hunter2 and more"),
        ("room", "desk"),
        ("users", ["ann"]),
        ("users", ["@ann"]),
        ("users", 1001),
    ],
)
def test_a_wrong_value_is_named_and_no_secret_is_shown(key, typed):
    with pytest.raises(ConfigError, match=f"matrix.{key}") as refusal:
        read_table(Settings, {key: typed}, "matrix")
    assert "hunter2" not in str(refusal.value)


def test_without_the_extra_the_daemon_and_doctor_say_how_to_get_it(desk):
    hidden = "import sys; sys.modules['mautrix'] = None; from daemon.cli import main; main()"
    program = [sys.executable, "-c", hidden]
    desk.command = [*program, "run"]

    def doctor():
        return subprocess.run([*program, "doctor"], env=desk.env, capture_output=True, text=True)

    assert "matrix" not in doctor().stdout.lower()
    desk.configure(matrix={"homeserver": "http://127.0.0.1:1", "token": "syt_a", "room": "!a"})
    assert "'.[matrix]'" in until(desk.start().notices)[0]["text"] + str(desk.notices())
    assert "'.[matrix]'" in doctor().stdout
