"""The setup and the check that a project's files point to. It does no I/O.

The commands are made of fixed words. A file decides which, and none of its text is copied.
"""

import json
import re
import tomllib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_FOR_TESTS = ("test", "tests", "testing", "dev")  # what extras and groups of test tools are called
_REQUIREMENTS = (
    "requirements.txt",
    "requirements/base.txt",
    *(
        shape.format(name)
        for name in _FOR_TESTS
        for shape in (
            "requirements-{}.txt",
            "requirements_{}.txt",
            "{}-requirements.txt",
            "requirements/{}.txt",
        )
    ),
)
READ = ("package.json", "pyproject.toml", "composer.json", *_MAKEFILES, *_REQUIREMENTS)
PROGRAMS = ("bun", "pnpm", "poetry", "uv", "yarn")  # there are ways to do without these

_PYTHON_TEST = re.compile(r"(?:^|/)(?:test_[^/]*|[^/]*_test)\.py$")


@dataclass(frozen=True, kw_only=True)
class Folder:
    """What a fresh checkout of a project's folder holds, and what else decides its commands."""

    paths: Collection[str]
    texts: Mapping[str, str]  # of those in READ
    programs: Collection[str]  # those of PROGRAMS that are installed
    own_setup: str | None = None  # which the check has to go with

    def parsed(self, path: str, parse: Callable[[str], Any], *keys: str) -> Mapping[str, Any]:
        """The table at `keys`. It is empty if the file is missing, broken or of another shape."""
        try:
            found = parse(self.texts.get(path, ""))
            for key in keys:
                found = found[key]
        except (ValueError, KeyError, TypeError, RecursionError):
            return {}
        return found if isinstance(found, dict) else {}


@dataclass(frozen=True)
class Recipe:
    setup: str = ""
    check: str = ""
    enter: str = ""  # put before a command, it lets that find what the setup has installed


def recipe(folder: Folder) -> Recipe:
    """A project in several languages needs them all. A Makefile's target stands for all checks."""
    found = [each for kind in (_node, _python, _rust, _go, _ruby, _php) if (each := kind(folder))]
    setup = " && ".join(each.setup for each in found if each.setup)
    enter = "".join(each.enter for each in found)
    if target := _make_target(folder):
        return Recipe(setup, f"{enter}make {target}", enter)
    return Recipe(setup, " && ".join(each.check for each in found if each.check), enter)


def _make_target(folder: Folder) -> str:
    text = next((folder.texts[name] for name in _MAKEFILES if name in folder.texts), "")
    rules = re.findall(r"^(\w[^:=#\n]*)::?(?![:=])", text, re.MULTILINE)
    targets = {target for rule in rules for target in rule.split()}
    return next((name for name in ("test", "tests", "check") if name in targets), "")


def _node(folder: Folder) -> Recipe | None:
    package = folder.parsed("package.json", json.loads)
    if not package:
        return None
    tool, install = _node_manager(folder)
    scripts = folder.parsed("package.json", json.loads, "scripts")
    real = [name for name, text in scripts.items() if "no test specified" not in str(text)]
    script = next((name for name in ("test", "check", "typecheck", "build") if name in real), "")
    check = "npm test" if (tool, script) == ("npm", "test") else script and f"{tool} run {script}"
    if re.search(r"react-scripts|vitest", str(scripts.get(script))):
        check = f"CI=true {check}"  # else they may watch for changes, and never end
    needs = any(package.get(key) for key in ("dependencies", "devDependencies", "workspaces"))
    return Recipe(f"{tool} {install}" if needs or install != "install" else "", check)


def _node_manager(folder: Folder) -> tuple[str, str]:
    for tool, lock in (("pnpm", "pnpm-lock.yaml"), ("bun", "bun.lock"), ("bun", "bun.lockb")):
        if lock in folder.paths:
            command = tool if tool in folder.programs else f"npx --yes {tool}"
            return command, "install --frozen-lockfile"
    if "yarn.lock" in folder.paths:
        if ".yarnrc.yml" in folder.paths:  # Yarn 2 or later, of which the project names its own
            return "npx --yes corepack yarn", "install --immutable"
        command = "yarn" if "yarn" in folder.programs else "npx --yes yarn"
        return command, "install --frozen-lockfile"
    is_locked = "package-lock.json" in folder.paths or "npm-shrinkwrap.json" in folder.paths
    return "npm", "ci" if is_locked else "install"


def _python(folder: Folder) -> Recipe | None:
    def table(*keys: str) -> Mapping[str, Any]:
        return folder.parsed("pyproject.toml", tomllib.loads, *keys)

    lists = [path for path in _REQUIREMENTS if path in folder.paths]
    has_source = any(path.startswith("src/") for path in folder.paths)
    is_built = table("build-system") or table("tool", "setuptools") or "setup.py" in folder.paths
    is_package = is_built or (table("project") and has_source)
    has_tests = any(_PYTHON_TEST.search(path) for path in folder.paths)
    is_declared = lists or is_built or table("project") or table("tool", "poetry")
    if not (is_declared or (has_tests and _is_bare(folder))):
        return None
    extras = [name for name in _FOR_TESTS if name in table("project", "optional-dependencies")]
    groups = [name for name in _FOR_TESTS if name in table("dependency-groups")]
    is_django = "manage.py" in folder.paths and "pytest" not in "".join(folder.texts.values())
    tests = "manage.py test" if is_django else "-m pytest" if has_tests else ""
    pytest = ["pytest"] if tests == "-m pytest" else []

    if "uv.lock" in folder.paths:
        steps, uv = _python_tool(folder, "uv")
        chosen = [*(f"--extra {name}" for name in extras), *(f"--group {name}" for name in groups)]
        steps += [" ".join([uv, "sync --frozen", *chosen])]
        steps += [f"{uv} pip install {name}" for name in pytest]
    elif "poetry.lock" in folder.paths or table("tool", "poetry"):
        steps, poetry = _python_tool(folder, "poetry")
        # Poetry installs into a .venv that it finds in the project.
        steps += [*_pip_install(pytest), f"{poetry} install --all-extras"]
    else:
        wanted = [f"-r {path}" for path in lists]
        if is_package:
            wanted.append(f"-e '.[{','.join(extras)}]'" if extras else "-e .")
        wanted += [*(f"--group {name}" for name in groups), *pytest]
        steps = _pip_install(wanted)
        if not is_package and (extras or table("project").get("dependencies")):
            # pip would have to build it to learn what it needs, and an application may not build.
            listed = " ".join(["-r pyproject.toml", *(f"--extra {name}" for name in extras)])
            steps = [*_pip_install([*wanted, "uv"]), f".venv/bin/uv pip install {listed}"]
    if folder.own_setup and not re.search(r"\.venv|\buv sync", folder.own_setup):
        python = "poetry run python" if "poetry" in folder.own_setup else "python3"
        return Recipe(check=tests and f"{python} {tests}")
    enter = ". .venv/bin/activate && "
    return Recipe(" && ".join(steps), tests and f".venv/bin/python {tests}", enter)


def _is_bare(folder: Folder) -> bool:
    """It is no project of another language, in which a Python test may be a mere tool."""
    others = ("package.json", "Cargo.toml", "go.mod", "Gemfile", "composer.json")
    return not any(path in folder.paths for path in others)


def _python_tool(folder: Folder, name: str) -> tuple[list[str], str]:
    """The steps that fetch it, if it is not installed, and its command."""
    if name in folder.programs:
        return [], name
    return _pip_install([name], "/tmp/tools"), f"/tmp/tools/bin/{name}"


def _pip_install(wanted: list[str], into: str = ".venv") -> list[str]:
    steps = [f"python3 -m venv {into}"]
    if any(word.startswith("--group") for word in wanted):  # an older pip knows no groups
        steps.append(f"{into}/bin/pip install --upgrade pip")
    return [*steps, f"{into}/bin/pip install {' '.join(wanted)}"] if wanted else steps


def _rust(folder: Folder) -> Recipe | None:
    return Recipe("cargo fetch", "cargo test") if "Cargo.toml" in folder.paths else None


def _go(folder: Folder) -> Recipe | None:
    return Recipe("go mod download", "go test ./...") if "go.mod" in folder.paths else None


def _ruby(folder: Folder) -> Recipe | None:
    if "Gemfile" not in folder.paths:
        return None
    # The system's gems cannot be written to.
    setup = "bundle config set --local path vendor/bundle && bundle install"
    if any(path.endswith("_spec.rb") for path in folder.paths):
        return Recipe(setup, "bundle exec rspec")
    has_tests = "Rakefile" in folder.paths and any(p.startswith("test/") for p in folder.paths)
    return Recipe(setup, "bundle exec rake test" if has_tests else "")


def _php(folder: Folder) -> Recipe | None:
    if "composer.json" not in folder.paths:
        return None
    has_tests = "test" in folder.parsed("composer.json", json.loads, "scripts")
    return Recipe("composer install --no-interaction", "composer test" if has_tests else "")
