import json
import shutil
import subprocess
import sys

import pytest

from daemon.execution.git import git

needs_sandbox = pytest.mark.needs("bwrap")


@pytest.fixture(autouse=True)
def sandboxed(desk, jobs):
    desk.configure(jobs={"sandbox": None})


def attempts(**scripts):
    """A script that prints the names of those that worked."""
    return "\n".join(
        f"if ({text}) >/dev/null 2>&1; then echo {name}; fi" for name, text in scripts.items()
    )


@needs_sandbox
def test_what_a_run_can_and_cannot_do(desk, jobs):
    home = desk.user_home
    for path in (
        home / ".ssh/id",
        home / ".local/share/opencode/auth.json",
        home / ".local/share/notes",
        home / "out/x",
        desk.project / ".claude/settings.json",
    ):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("x")
    git(str(desk.project), "init")
    desk.env["AWS_SECRET_ACCESS_KEY"] = "x"
    desk.start()
    script = attempts(
        project="touch a",
        temp="touch /tmp/a",
        cache="touch ~/a",
        git="git add a",
        beside="touch ../a && test -e ../daemon.log",
        system="touch /usr/a",
        notes=f"cat {home}/.local/share/notes",
        login=f"cat {home}/.local/share/opencode/auth.json",
        out=f"touch {home}/out/x",
        key=f"cat {home}/.ssh/id",
        token=f"cat {desk.home}/owner.token",
        hook="touch .git/hooks/pre-commit",
        config="git config core.pager x",
        swap="mv .git old",
        settings="touch .claude/settings.local.json",
        secret="printenv AWS_SECRET_ACCESS_KEY",
        plant="mkdir -p .codex && touch .codex/hooks.json",
        given="printenv GIVEN",
        network=f"exec 3<>/dev/tcp/127.0.0.1/{desk.port}",
    )
    grants = {"network": True, "read": ["~"], "write": ["~/out"], "env": {"GIVEN": 1}}
    for name, extra in (("plain", {}), ("granted", grants)):
        desk.post(
            "/jobs", {"name": name, "every": "1d", "cwd": str(desk.project), "run": script, **extra}
        )
    plain = jobs.run("plain")
    always = ["project", "temp", "cache", "git"]
    assert plain["text"].split() == always and "network" in plain["denied"]
    assert jobs.run("granted")["text"].split() == [*always, "notes", "out", "given", "network"]
    preview = desk.cli("jobs", "run", "granted", "--dry-run").stdout
    assert "GIVEN=1" in preview and "pipefail" in preview and "--share-net" in preview
    assert jobs.states("granted") == ["succeeded"] and not (desk.project / ".codex").exists()


@needs_sandbox
def test_a_failure_names_the_setting_and_the_cache_lasts(desk, jobs):
    jobs.define("net", run="exec 3<>/dev/tcp/127.0.0.1/9")
    jobs.define("disk", run="touch /usr/a")
    jobs.define("count", run="echo x >> ~/count; wc -l < ~/count; test ! -e /tmp/a; touch /tmp/a")
    desk.start()
    assert "network = true" in jobs.run("net")["reason"]
    assert "write = " in jobs.run("disk")["reason"]
    assert [(run["text"], run["exit"]) for run in (jobs.run("count"), jobs.run("count"))] == [
        ("1\n", 0),
        ("2\n", 0),
    ]


@pytest.mark.needs("bwrap", "npm")
def test_a_venv_project_and_an_npm_project_work(desk, jobs):
    root = desk.project
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", root / ".venv"], check=True)
    (root / "test_a.py").write_text(
        "import unittest, sqlite3, ssl\n"
        "class A(unittest.TestCase):\n"
        "    def test_a(self): self.assertTrue(sqlite3.connect('a.db'))\n"
    )
    (root / "dep").mkdir()
    (root / "dep/package.json").write_text('{"name": "dep", "version": "1.0.0"}')
    (root / "dep/index.js").write_text("module.exports = 42")
    package = {
        "dependencies": {"dep": "file:dep"},
        "scripts": {"test": "node -p \"require('dep')\""},
    }
    (root / "package.json").write_text(json.dumps(package))
    jobs.define("py", run=".venv/bin/python -m unittest")
    jobs.define("js", run="npm install --offline --no-audit && npm test")
    desk.start()
    python, node = jobs.run("py"), jobs.run("js")
    assert python["exit"] == 0 and "Ran 1 test" in python["text"], python
    assert node["exit"] == 0 and "42" in node["text"], node


def test_without_bubblewrap_a_job_is_refused_and_never_run_bare(desk, jobs, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/bash").symlink_to(shutil.which("bash"))
    desk.env["PATH"] = str(tmp_path / "bin")
    jobs.define("a", run=": > ran")
    desk.start()
    assert "sandbox = false" in jobs.run("a")["reason"]
    assert not (desk.project / "ran").exists()
    assert "apt install bubblewrap" in desk.cli("doctor", status=1).stdout
