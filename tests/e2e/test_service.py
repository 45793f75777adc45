import json
import os
import plistlib
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from daemon.cli import service
from daemon.config.manifest import credentials, discover
from daemon.runtime.service.units import LABEL, launchd_plist, systemd_unit
from tests.harness import ROOT

SECRETS = credentials(discover())
DEPLOY = ROOT / "deploy"
PASSWORD = "hunter2"
KEPT = {
    "https_proxy": f"http://owner:{PASSWORD}%20$HOME`\\\"'@127.0.0.1:9",
    "ALL_PROXY": "socks5://127.0.0.1:9",
    "NO_PROXY": "a.test,b.test",
    "NODE_EXTRA_CA_CERTS": "/etc/our ca.pem",
    "SSL_CERT_DIR": "/etc/ssl/certs",
    "CLAUDE_CONFIG_DIR": "/nowhere/claude",
    "SSH_AUTH_SOCK": "/nowhere/agent.sock",
    "CODEX_HOME": "/nowhere/codex",
    "GEMINI_CLI_HOME": "/nowhere/100%",
}

STORY = r"""
set -ex
show() { systemctl --user show nightdesk --value -p "$1"; }
wait_for() { for _ in $(seq 300); do eval "$1" && return; sleep 0.2; done; return 1; }
umask 027
mapfile -t variables <variables # only for this command: systemd would pass on its own
env "${variables[@]}" nightdesk service install
nightdesk ask 'Ship it?' --json >answer.json 2>ask.log &
wait_for 'nightdesk pending | grep -q Ship'
first=$(show MainPID)
kill -9 "$first"
wait_for '[ "$(show NRestarts)" = 1 ] && nightdesk status'
nightdesk approve "$(nightdesk pending | head -1 | cut -d' ' -f1)"
wait $!
nightdesk status --json >status.json
nightdesk jobs run boxed --wait >job.log
tr '\0' '\n' <"/proc/$(show MainPID)/environ" >environ
systemctl --user show nightdesk >shown
nightdesk jobs run bare --wait >bare.log
grep -E '^(Umask|NoNewPrivs|Seccomp_filters):' /proc/self/status >shell
echo 'colour = 1' >>~/.nightdesk/config.toml
kill -9 "$(show MainPID)"
wait_for '[ "$(show ActiveState)" = failed ]'
show ExecMainStatus >exit
"""


def test_deploy_holds_the_files_that_install_writes():
    assert (DEPLOY / "nightdesk.user.service").read_text() == systemd_unit(SECRETS)
    assert (DEPLOY / "nightdesk.system.service").read_text() == systemd_unit(
        SECRETS, user="nightdesk"
    )
    plist = (DEPLOY / f"{LABEL}.plist").read_text()
    assert plist == launchd_plist() and plistlib.loads(plist.encode())["RunAtLoad"]


@pytest.mark.needs("systemd-analyze")
@pytest.mark.parametrize("kind", ["user", "system"])
def test_the_units_verify(desk, tmp_path, kind):
    desk.env |= KEPT | {
        "PATH": desk.env["PATH"] + ':/with space/100%/"é"',
        "XDG_RUNTIME_DIR": str(tmp_path),
    }
    options = ("--system", "--user", "daemon") if kind == "system" else ()
    written = desk.cli("service", "install", "--dry-run", *options).stdout
    (tmp_path / "written.service").write_text(written)
    shutil.copy(DEPLOY / f"nightdesk.{kind}.service", tmp_path / "shipped.service")
    verify = ["systemd-analyze", f"--{kind}", "verify", "--recursive-errors=no"]
    for name in ("written.service", "shipped.service"):
        done = subprocess.run(
            [*verify, tmp_path / name], env=desk.env, capture_output=True, text=True
        )
        assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.needs("systemctl", "bwrap", "ip")
def test_an_approval_a_restart_and_a_broken_config_under_real_systemd(desk, tmp_path):
    if os.geteuid():
        pytest.skip("needs root, to start a systemd of its own; run the tests with sudo")
    tool = desk.user_home / ".manager/bin/tool"
    tool.parent.mkdir(parents=True)
    tool.write_text("#!/bin/sh\necho found")
    tool.chmod(0o755)
    desk.env["PATH"] += f":{tool.parent}"
    token = desk.user_home / ".config/nightdesk/telegram-token"
    token.parent.mkdir(parents=True)
    token.write_text("123456:from-a-credential\n")
    variables = KEPT | {"OPENAI_API_KEY": "not-for-the-service"}
    (tmp_path / "variables").write_text("".join(f"{k}={v}\n" for k, v in variables.items()))
    as_in_a_shell = (
        "setarch -R true; grep -E '^(Umask|NoNewPrivs|Seccomp_filters):' /proc/self/status"
    )
    jobs = {
        "boxed": {"every": "1d", "run": "tool"},
        "bare": {"every": "1d", "run": as_in_a_shell, "sandbox": False},
    }
    desk.configure(jobs=jobs, telegram={"api_url": "http://127.0.0.1:9"})
    # Last in the file, so that the stray key lands in a core table.
    desk.configure(logs={"keep": 5})
    command = [ROOT / "tests/e2e/under_systemd.sh", tmp_path, "bash", "-c", STORY]
    done = subprocess.run(command, env=desk.env, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    assert "ends when you log out" in done.stdout
    assert json.loads((tmp_path / "answer.json").read_text())["status"] == "allowed"
    assert json.loads((tmp_path / "status.json").read_text())["flags"]["telegram"]["mode"] == "on"
    assert "found" in (tmp_path / "job.log").read_text()
    assert (tmp_path / "exit").read_text() == "2\n"
    environ = dict(line.split("=", 1) for line in (tmp_path / "environ").read_text().splitlines())
    assert environ.items() >= KEPT.items() and "OPENAI_API_KEY" not in environ
    shown = (tmp_path / "shown").read_text()
    assert "OOMPolicy=continue" in shown and PASSWORD not in shown
    files = (path for path in desk.user_home.rglob("*") if path.is_file())
    holders = [path for path in files if PASSWORD.encode() in path.read_bytes()]
    assert [(path.name, path.stat().st_mode & 0o777) for path in holders] == [
        ("service.env", 0o600)
    ]
    in_a_job = (tmp_path / "bare.log").read_text().split()
    in_a_shell = (tmp_path / "shell").read_text().split()
    assert " ".join(in_a_shell) in " ".join(in_a_job) and "0027" in in_a_shell


@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_a_proxys_password_is_neither_printed_nor_left_behind(desk, monkeypatch, capsys, platform):
    monkeypatch.setattr(os, "environ", desk.env | KEPT)
    monkeypatch.setattr(service, "sys", SimpleNamespace(platform=platform, executable="python"))
    monkeypatch.setattr(service, "_attempt", lambda *_: (True, ""))

    def modes():
        files = (path for path in desk.user_home.rglob("*") if path.is_file())
        return [path.stat().st_mode & 0o777 for path in files if PASSWORD in path.read_text()]

    service.install(dry_run=True)
    printed = capsys.readouterr().out
    assert "socks5://127.0.0.1:9" in printed and PASSWORD not in printed and modes() == []
    service.install()
    assert modes() == [0o600]
    del os.environ["https_proxy"]
    service.install()
    assert modes() == []
