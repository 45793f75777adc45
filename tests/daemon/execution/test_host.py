import pytest

from daemon.execution.host import sandbox_obstacle, wsl_obstacle

REFUSED = "bwrap: setting up uid map: Permission denied"


@pytest.fixture
def forbidden(tmp_path):
    """A folder for PATH, with a bubblewrap that fails as it does on Ubuntu 24.04."""
    program = tmp_path / "bin/bwrap"
    program.parent.mkdir()
    program.write_text(f"#!/bin/sh\necho '{REFUSED}' >&2; exit 1")
    program.chmod(0o755)
    return str(program.parent)


def kernel(root, name, value):
    (root / "proc/sys/kernel").mkdir(parents=True, exist_ok=True)
    (root / "proc/sys/kernel" / name).write_text(f"{value}\n")
    return root


def test_apparmor_is_blamed_only_where_it_restricts(tmp_path, monkeypatch, forbidden):
    monkeypatch.setenv("PATH", forbidden)
    assert "AppArmor" not in sandbox_obstacle(tmp_path).cause
    found = sandbox_obstacle(kernel(tmp_path, "apparmor_restrict_unprivileged_userns", 1))
    assert REFUSED in found.cause and "Ubuntu 24.04" in found.cause
    assert "apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict" in found.fix


@pytest.mark.parametrize(
    ("release", "is_wsl"),
    [("6.6.87.2-microsoft-standard-WSL2", True), ("4.4.0-Microsoft", True), ("6.8.0-azure", False)],
)
def test_a_service_knows_wsl_by_its_kernel(tmp_path, release, is_wsl):
    assert bool(wsl_obstacle(kernel(tmp_path, "osrelease", release), {})) == is_wsl


def test_doctor_and_bedtime_name_both_with_their_fix(desk, forbidden):
    desk.env |= {"PATH": f"{forbidden}:/usr/bin:/bin", "WSL_DISTRO_NAME": "Ubuntu"}
    desk.configure(jobs={"tests": {"every": "1d", "run": "true"}}).start()
    doctor, bedtime = (desk.cli(*c, status=1).stdout for c in (["doctor"], ["bedtime", "--check"]))
    assert "FAIL  sandbox" in doctor and "✗ Sandbox" in bedtime
    for said in (doctor, bedtime):
        assert "bwrap-userns-restrict" in said and "instanceIdleTimeout=-1" in said
