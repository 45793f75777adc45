"""NIGHTDESK_* variables, from each of the three places that can hold them."""

import os
import subprocess
import sys

import pytest

from daemon.base.errors import ConfigError
from daemon.base.home import Home
from daemon.base.masking import mask
from daemon.config.load import load
from daemon.config.manifest import discover

MANIFESTS = discover()
ORIGINS = {
    "dotenv": ".env",
    "credentials": "the service's credentials",
    "environment": "the environment",
}
JOB = "[jobs.Nightly-Check]\nrun = 'make'\nenv = { keep = '1' }"


class Places:
    """Variables are given without their prefix."""

    def __init__(self, folder, monkeypatch):
        self.home = Home(folder)
        self.secrets = folder / "credentials"
        self.secrets.mkdir()
        self.monkeypatch = monkeypatch
        for name in [name for name in os.environ if name.startswith("NIGHTDESK_")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(self.secrets))

    def dotenv(self, **variables):
        lines = [f"NIGHTDESK_{name}={text}\n" for name, text in variables.items()]
        self.home.env.write_text("".join(lines))

    def credentials(self, **variables):
        for name, text in variables.items():
            (self.secrets / f"NIGHTDESK_{name}").write_text(f"{text}\n")

    def environment(self, **variables):
        for name, text in variables.items():
            self.monkeypatch.setenv(f"NIGHTDESK_{name}", text)

    def load(self, toml=""):
        self.home.config.write_text(toml)
        return load(self.home, MANIFESTS)


@pytest.fixture
def places(tmp_path, monkeypatch):
    return Places(tmp_path, monkeypatch)


@pytest.fixture(params=ORIGINS)
def give(request, places):
    """Sets variables in each place in turn."""
    return getattr(places, request.param)


def test_each_place_beats_those_before_it(places):
    ports = []
    for port, place in enumerate((places.dotenv, places.credentials, places.environment), 2):
        place(SERVER__PORT=str(port))
        ports.append(places.load("[server]\nport = 1").core.server.port)
    assert ports == [2, 3, 4]


def test_an_empty_value_is_unset(places, give):
    give(SERVER__PORT="", NO__SUCH_KEY="")
    assert places.load("[server]\nport = 1").core.server.port == 1


@pytest.mark.parametrize("text", ["123456789012", "null", "true", "3.10", "1:a$b${HOME}c"])
def test_a_value_stays_the_text_that_it_is(places, give, text):
    give(TELEGRAM__TOKEN=text)
    assert places.load().tables["telegram"] == {"token": text}


def test_a_name_finds_its_hyphens_and_its_case(places, give):
    give(FLAGS__CLAUDE_CODE="off", AGENTS__GEMINI_CLI__COMMAND="g", JOBS__NIGHTLY_CHECK__RUN="ls")
    config = places.load(JOB)
    assert config.modes["claude-code"] == "off"
    assert config.tables["gemini-cli"] == {"command": "g"}
    assert config.jobs == {"Nightly-Check": {"run": "ls", "env": {"keep": "1"}}}


def test_a_name_under_env_keeps_its_case(places):
    places.dotenv(JOBS__NIGHTLY_CHECK__ENV__CI="1")
    places.environment(JOBS__NIGHTLY_CHECK__ENV__no_proxy="*")
    assert places.load(JOB).jobs["Nightly-Check"]["env"] == {
        "keep": "1",
        "CI": "1",
        "no_proxy": "*",
    }


def test_json_replaces_a_whole_table_and_one_key_applies_on_top(places, give):
    give(JOBS__NIGHTLY_CHECK__WATCH='["*.py"]', JOBS__NIGHTLY_CHECK='{"env": {"Py": 3}}')
    assert places.load(JOB).jobs == {"Nightly-Check": {"env": {"Py": 3}, "watch": ["*.py"]}}


@pytest.mark.parametrize("place", ORIGINS)
@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("SEVRER__PORT", "1", "unknown key 'sevrer'; the nearest known name is 'server'"),
        ("SERVER__PORT", "x", "server.port: Input should be a valid integer"),
        ("SERVER__PORT__X", "1", "NIGHTDESK_SERVER__PORT__X: 'port' is not a table"),
        ("POLICY__ALLOW", "[ls]", "NIGHTDESK_POLICY__ALLOW: a list or table must be JSON"),
        ("POLICY__ALLOW", "[" * 50_000, "NIGHTDESK_POLICY__ALLOW: a list or table must be JSON"),
    ],
    ids=lambda value: value[:20],
)
def test_an_error_names_its_place_and_cause(places, place, name, text, said):
    getattr(places, place)(**{name: text})
    with pytest.raises(ConfigError) as error:
        places.load("[server]\nport = 1")
    assert f"{ORIGINS[place]}: {said}" in str(error.value)


def test_a_name_that_is_no_key_is_ignored_only_in_the_environment(places):
    places.environment(RUN="r1")
    places.dotenv(HOME="/elsewhere")
    places.load()
    places.dotenv(RUN="r1")
    with pytest.raises(ConfigError, match=r"\.env: unknown key NIGHTDESK_RUN"):
        places.load()


@pytest.mark.parametrize("line", ["NIGHTDESK_SERVER__PORT", "a b=1", "A='open"])
def test_a_broken_line_is_named(places, line):
    places.home.env.write_text(f"# mine\nOTHER=1\n{line}\n")
    with pytest.raises(ConfigError, match=r"\.env, line 3: expected NAME=value"):
        places.load()


@pytest.mark.parametrize("name", [".env", "credentials/NIGHTDESK_TELEGRAM__TOKEN"])
@pytest.mark.parametrize(
    ("make", "said"),
    [
        (os.mkfifo, "a pipe"),
        (os.mkdir, "Is a directory"),
        (lambda path: path.write_text("#" * 2**21), "larger than the limit"),
        (lambda path: path.write_text("A=1", "utf-16"), "byte 0 is not UTF-8"),
    ],
)
def test_a_file_that_cannot_be_read_is_named(places, name, make, said):
    make(places.home.root / name)
    with pytest.raises(ConfigError, match=f"{name}: {said}"):
        places.load()


def test_a_credential_may_be_a_link_with_a_bom_beside_another_programs(places, tmp_path):
    (tmp_path / "token").write_text("\ufeff1:abc\r\n")
    (places.secrets / "NIGHTDESK_TELEGRAM__TOKEN").symlink_to(tmp_path / "token")
    (places.secrets / "key.der").write_bytes(b"\xff\xfe")
    assert places.load().tables["telegram"] == {"token": "1:abc"}


def test_a_secret_is_masked_even_if_the_settings_are_rejected(places, give):
    secret = f"plain words from {give.__name__}"
    give(TELEGRAM__TOKEN=secret, SERVER__PORT="x")
    with pytest.raises(ConfigError):
        places.load()
    assert secret not in mask(f"It said {secret}.")


def test_what_loads_no_config_does_not_import_pydantic_settings():
    modules = "daemon.plugin, daemon.cli.jobs, daemon.cli.flags, daemon.cli.cost"
    script = f"import sys, {modules}; sys.exit('pydantic_settings' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
