"""The settings that a failure suggests."""

import json
import tomllib

import pytest

from sentinels.loop.recipes import Folder, recipe
from tests.sentinels.loop.stage import git, repository
from tests.sentinels.loop.steps import DONE

NODE = json.dumps({"scripts": {"test": "jest"}, "devDependencies": {"jest": "1"}})
PYTHON = "[project]\nname = 'shop'\n[project.optional-dependencies]\ntest = []\ndocs = []"
PIP = "python3 -m venv .venv && .venv/bin/pip install"
PYTEST = ".venv/bin/python -m pytest"


@pytest.mark.parametrize(
    ("files", "setup", "check"),
    [
        ({"package.json": NODE, "package-lock.json": ""}, "npm ci", "npm test"),
        ({"package.json": NODE, "tools/test_a.py": ""}, "npm install", "npm test"),
        (
            {"package.json": NODE, "pnpm-lock.yaml": ""},
            "npx --yes pnpm install --frozen-lockfile",
            "npx --yes pnpm run test",
        ),
        ({"package.json": '{"scripts": {"test": "echo no test specified; exit 1"}}'}, "", ""),
        ({"package.json": '{"scripts": {"test": "vitest"}}'}, "", "CI=true npm test"),
        ({"package.json": '{"scripts": [', "pyproject.toml": "project = 1"}, "", ""),
        ({"pyproject.toml": PYTHON, "src/test_a.py": ""}, f"{PIP} -e '.[test]' pytest", PYTEST),
        (
            {"pyproject.toml": PYTHON, "test_a.py": ""},
            f"{PIP} pytest uv && .venv/bin/uv pip install -r pyproject.toml --extra test",
            PYTEST,
        ),
        (
            {"pyproject.toml": PYTHON, "uv.lock": "", "tests/a_test.py": ""},
            "uv sync --frozen --extra test && uv pip install pytest",
            PYTEST,
        ),
        (
            {"requirements.txt": "", "Makefile": "lint test: all\n\tpytest"},
            f"{PIP} -r requirements.txt",
            ". .venv/bin/activate && make test",
        ),
        ({"Makefile": "test := 1\n.PHONY: test\n# test:\ncheck:\n"}, "", "make check"),
        (
            {"Cargo.toml": "", "go.mod": ""},
            "cargo fetch && go mod download",
            "cargo test && go test ./...",
        ),
    ],
)
def test_the_commands_follow_from_the_files(files, setup, check):
    found = recipe(Folder(paths=files, texts=files, programs=["uv"]))
    assert (found.setup, found.check) == (setup, check)


def test_a_check_needs_nothing_that_the_owners_own_setup_does_not_make():
    folder = Folder(paths=["test_a.py"], texts={}, programs=[], own_setup="./bootstrap")
    assert recipe(folder).check == "python3 -m pytest"


@pytest.mark.needs("bwrap", "git", "make")
def test_the_first_failure_suggests_a_table_that_works(desk, stage):
    repository(desk.project, Makefile="test:\n\ttest -e fixed\n")
    (desk.project / "Cargo.toml").touch()  # not committed, so no run would have it
    stage.confine()
    desk.start()
    desk.post("/desk/away")

    def work(step):
        stage.script(step)
        return stage.wait(stage.add(maxTurns=1))

    assert work(DONE)["advice"] is None
    first = work({"run": "echo module x > go.mod"})
    assert first["stopReason"] == "max-turns"
    table = tomllib.loads(first["advice"])
    assert table == {"loop": {"projects": {str(desk.project): {"check": "make test"}}}}
    desk.stop()
    desk.start()
    assert work({})["advice"] is None

    asking = work({"run": "curl -s http://docs.example.invalid/"})
    assert tomllib.loads(asking["advice"])["loop"]["projects"][str(desk.project)] == {
        "check": "make test",
        "hosts": ["docs.example.invalid"],
    }

    desk.stop()
    desk.configure(**table).start()
    assert work({"run": "touch fixed"})["checkPassed"]
    assert work({})["advice"] is None


@pytest.mark.needs("bwrap", "git")
def test_a_refused_start_suggests_a_table_that_keeps_what_a_wider_one_says(desk, stage):
    repository(desk.project)
    folder = desk.project / 'the "app"'
    folder.mkdir()
    (folder / "package.json").write_text(NODE, encoding="utf-8-sig")
    git(desk.project, "add", "-A")
    git(desk.project, "commit", "-qm", "Add the app")
    desk.configure(loop={"projects": {str(desk.project.parent): {"base": "main"}}}).start()
    status, reply = stage.ask(cwd=str(folder), worktree=True, check="no-such-program")
    assert status == 400
    table = tomllib.loads(reply["error"]["message"].partition("\n# ")[2].partition("\n")[2])
    assert table["loop"]["projects"] == {
        str(folder): {"base": "main", "setup": "npm install", "check": "npm test"}
    }
