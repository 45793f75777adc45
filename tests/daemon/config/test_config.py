import signal
import socket
import subprocess

import pytest

from daemon.base.errors import ConfigError
from daemon.base.home import Home
from daemon.config.fields import parse_duration
from daemon.config.load import load
from daemon.config.loosening import loosenings, snapshot
from daemon.config.manifest import discover
from tests.harness import free_port, until

MANIFESTS = discover()


def read(tmp_path, text, env=""):
    (tmp_path / "config.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    (tmp_path / ".env").write_text(env)
    return load(Home(tmp_path), MANIFESTS)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[aprovals]", "'approvals'"),
        ("[approvals]\ngrase = 1", "'approvals.grase'; the nearest known name is 'grace'"),
        ("[flags]\nstal = 'on'", "'stall'"),
        ("[flags]\nstall = 'maybe'", "flags.stall"),
        ("[agents.claude]", "'claude-code'"),
        ("[policy.projects.'/a']\nalow = []", "'allow'"),
        ("[policy]\nallow = ['ls; rm x']", "not one command"),
        ("[approvals]\ngrace = 'soon'", "approvals.grace: expected a duration"),
        ("\n\nport 1", "line 3"),
        ("timezone = “UTC”", "curly quotes"),
        ("# a\xa0b\ntimezone =\xa0'UTC'", "line 2 has an invisible U+00A0"),
        ("[policy]\nrelax = 'root'", "policy.relax: expected a list"),
        ("timezone = 'Berlin'", "Europe/Berlin"),
        ("[jobs]\ncron = '@daily'", "[jobs.NAME]"),
        ("[budget]\ndaily_usd = nan", "budget.daily_usd"),
        ("a = " + "[" * 5000, "config.toml"),
        ("#" * 2**21, "1 MiB"),
        ("# é".encode("utf-16"), "UTF-8"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_error_names_file_key_and_cause(tmp_path, text, said):
    with pytest.raises(ConfigError, match=r"config\.toml") as error:
        read(tmp_path, text)
    assert said in str(error.value)


TOML = '[flags]\nstall = true\n[notices]\nquiet_hours = "23:00-07:00"\n[server]\nport = 80\n'
DOTENV = "NIGHTDESK_FLAGS__CLAUDE_CODE=off\nNIGHTDESK_TELEGRAM__TOKEN=1:abc\n"


def test_modes_come_from_both_files(tmp_path):
    modes = read(tmp_path, TOML, DOTENV).modes
    assert (modes["stall"], modes["claude-code"], modes["telegram"]) == ("on", "off", "on")


def test_files_as_people_save_them(tmp_path):
    typed = TOML.replace("80", '"80"').replace("23:00-07:00", "23:00 – 7:00")
    typed = typed.replace("true", '"On"')
    exported = DOTENV.replace("NIGHT", "export NIGHT").replace("=1:abc", ' = "1:abc" ')
    from_windows = ["\ufeff" + text.replace("\n", "\r\n") for text in (typed, exported)]
    assert read(tmp_path, *from_windows) == read(tmp_path, TOML, DOTENV)


def test_a_variable_with_one_underscore_is_shown_its_spelling(tmp_path):
    with pytest.raises(ConfigError, match="NIGHTDESK_TELEGRAM__TOKEN"):
        read(tmp_path, "", "NIGHTDESK_TELEGRAM_TOKEN=1:abc")


@pytest.mark.parametrize("value", [5400, "5400", "90m", "1h30m", "1.5 hours", "90 min"])
def test_a_duration_has_many_spellings(value):
    assert parse_duration(value) == 5400


@pytest.mark.parametrize("size", ["2048,5 MB", "10 000 KB", "lots"])
def test_a_size_is_never_read_in_part(tmp_path, size):
    with pytest.raises(ConfigError, match="max_file_size: expected a size"):
        read(tmp_path, f"[checkpoints]\nmax_file_size = '{size}'")


def test_development_turns_on_what_is_dark_and_not_set(tmp_path):
    modes = read(tmp_path, "development = true\n[flags]\nloop = false").modes
    assert (modes["stall"], modes["loop"], modes["telegram"]) == ("on", "off", "off")


@pytest.mark.parametrize(
    ("tight", "loose"),
    [
        ("", "[policy]\nprofile = 'edit'"),
        ("", "[policy]\nallow = ['make']"),
        ("[policy]\ndeny = ['rm *']", ""),
        ("", "[policy.projects.'/a']\nrelax = ['root']"),
        ("[budget]\ndaily_usd = 5", "[budget]\ndaily_usd = 6"),
        ("[budget]\ndaily_usd = 5", ""),
        ("[telegram]\nusers = [1]", "[telegram]\nusers = [1, '2']"),
        ("", "[flags]\ncodex = 'off'"),
        ("[loop]\nconfine = true", "[loop]\nconfine = false"),
    ],
)
def test_only_a_loosening_is_announced(tmp_path, tight, loose):
    before, after = (snapshot(read(tmp_path, text), MANIFESTS) for text in (tight, loose))
    assert (len(list(loosenings(before, after))), list(loosenings(after, before))) == (1, [])


def test_a_misspelt_key_is_told_once_and_stops_the_next_start(desk):
    desk.configure(policy={"deny": ["rm *"]}).start()
    desk.configure(policy={"deny": None, "dney": []})
    assert "policy.dney" in until(desk.notices)[0]["text"]
    desk.process.send_signal(signal.SIGHUP)
    desk.configure()
    assert "policy.dney" in desk.cli("status").stdout and desk.ask("rm x")["status"] == "denied"
    assert len(desk.notices()) == 1 and desk.stop() == 0
    assert "policy.dney" in desk.cli("run", status=2).stderr
    desk.configure(policy={"dney": None}).start()
    assert "policy.deny: rm * → none" in desk.notices()[0]["block"]


def test_flag_keeps_comments_and_a_linked_file(desk, tmp_path):
    real = tmp_path / "dotfiles.toml"
    real.write_text("# mine\n[flags]\nstall = 'off'  # for now\n\n[server]\nport = 0\n")
    (desk.home / "config.toml").unlink()
    (desk.home / "config.toml").symlink_to(real)
    desk.cli("flag", "repeat", "on")
    desk.start().cli("flag", "stall", "shadow")
    assert "'stall'" in desk.cli("flag", "stal", "on", status=2).stderr
    assert "# mine" in real.read_text() and "'shadow'  # for now" in real.read_text()
    flags = desk.get("/status")["flags"]
    assert [(flags[n]["mode"], flags[n]["state"]) for n in ("stall", "repeat")] == [
        ("shadow", "running"),
        ("on", "running"),
    ]


def test_a_taken_port_is_named_at_start(desk):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        desk.configure(server={"port": taken.getsockname()[1]})
        assert "already in use" in desk.cli("run", status=1).stderr
        assert "FAIL  port" in desk.cli("doctor", status=1).stdout


def test_one_daemon_runs_in_a_home(desk):
    desk.configure(server={"port": free_port()}).start()
    assert "already running" in desk.cli("run", status=1).stderr


def test_the_daemon_moves_to_a_new_port_once_that_is_free(desk):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        desk.configure(server={"port": free_port()}).start()
        desk.configure(server={"port": port})
        desk.wait_event("daemon.problem")
    desk.process.send_signal(signal.SIGHUP)
    until(lambda: desk.port == port)
    assert desk.http("GET", "/healthz", token=None)[0] == 200


def test_the_home_is_private_and_doctor_sees_when_it_is_not(desk):
    desk.start().wait_event("daemon.started")
    find = ["find", desk.home, "-perm", "/077", "!", "-name", "config.toml"]
    assert subprocess.run(find, capture_output=True, text=True).stdout == ""
    (desk.home / "owner.token").chmod(0o644)
    assert "chmod go-rwx" in desk.cli("doctor", status=1).stdout
