"""Changes to what will run later with the owner's rights, without anyone asking for it. Pure."""

import json
import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Sequence
from fnmatch import translate
from typing import Any

from sentinels.loop.keeping.disarm import HOOK_FOLDERS
from sentinels.loop.model import RunWarning
from sentinels.loop.review.model import Edits, Unreadable
from sentinels.loop.review.wording import listing, warning

RUNS_LATER = "runs-later"

_AGENTS = "agents' settings"
_HOOKS = "git hooks and settings"
_EDITORS = "editor and shell settings"
_INSTALL = "install scripts"
# Files and folders, at any depth. The agents' manifests name more.
_PLACES = {
    "CI": """
        .github/workflows .github/actions action.yml action.yaml .github/dependabot.y*ml
        .gitlab-ci.y*ml .gitlab/ci .circleci .travis.yml jenkinsfile azure-pipelines*.y*ml
        .azure-pipelines bitbucket-pipelines.yml .buildkite .drone.yml .woodpecker .woodpecker.y*ml
        appveyor.yml .appveyor.yml .cirrus.yml .gitea/workflows .forgejo/workflows .semaphore
        .teamcity cloudbuild.y*ml buildspec.y*ml .readthedocs.y*ml netlify.toml vercel.json
    """,
    _HOOKS: f"""
        {" ".join(HOOK_FOLDERS)} .git-hooks git-hooks githooks .hooks .huskyrc* husky.config.*
        .pre-commit-config.y*ml .pre-commit-hooks.y*ml lefthook*.y*ml .lefthook* lefthook.toml
        .overcommit.yml .lintstagedrc* lint-staged.config.* .simple-git-hooks.* .gitattributes
        .gitmodules .gitconfig .lfsconfig
    """,
    _AGENTS: """
        agents.md agents.override.md claude.md claude.local.md gemini.md .claude/rules .cursor
        .cursorrules .windsurf .windsurfrules .clinerules .roo .continue .aider.conf.yml .opencode
        opencode.json opencode.jsonc mcp.json .github/copilot-instructions.md .github/instructions
    """,
    _EDITORS: """
        .vscode/tasks.json .vscode/launch.json .vscode/settings.json *.code-workspace .devcontainer
        .devcontainer.json .idea/runconfigurations .idea/watchertasks.xml .zed .dir-locals.el .exrc
        .nvim.lua .lvimrc .gitpod.yml .envrc mise.toml .mise.toml shell.nix flake.nix
    """,
    _INSTALL: """
        setup.py hatch_build.py pdm_build.py sitecustomize.py usercustomize.py build.rs binding.gyp
        extconf.rb install.sh install.ps1 setup.sh bootstrap.sh preinstall.* postinstall.* preinst
        postinst .npmrc .yarnrc .yarnrc.yml .yarn/plugins .yarn/releases .pnpmfile.cjs
        .cargo/config .cargo/config.toml gradlew mvnw gradle/wrapper .mvn
    """,
}
_PATTERNS = {
    what: [[re.compile(translate(name)) for name in place.split("/")] for place in places.split()]
    for what, places in _PLACES.items()
}
# Settings in files that are mostly about other things.
_LIFECYCLE = "preinstall install postinstall prepare preprepare postprepare prepublish"
_PUBLISHING = "prepublishOnly prepack postpack publish postpublish preversion version postversion"
_SETTINGS: dict[str, tuple[Callable[[str], Any], dict[str, list[str]]]] = {
    "package.json": (
        json.loads,
        {
            _INSTALL: [f"scripts.{name}" for name in f"{_LIFECYCLE} {_PUBLISHING}".split()],
            _HOOKS: ["husky", "simple-git-hooks", "lint-staged", "pre-commit"],
        },
    ),
    "composer.json": (
        json.loads,
        {
            _INSTALL: [
                f"scripts.{when}-{what}"
                for when in ("pre", "post")
                for what in ("install-cmd", "update-cmd", "autoload-dump", "package-install")
            ]
        },
    ),
    "pyproject.toml": (
        tomllib.loads,
        {
            _INSTALL: [
                *("build-system.build-backend", "build-system.backend-path", "tool.poetry.build"),
                *(
                    "tool.setuptools.cmdclass",
                    "tool.hatch.build.hooks",
                    "tool.pdm.build.custom-hook",
                ),
                "tool.hatch.build.targets.wheel.hooks",
            ]
        },
    ),
    "Cargo.toml": (tomllib.loads, {_INSTALL: ["package.build"]}),
}
_SCRIPT = re.compile(r"(?<![\w./-])[\w./-]+\.(?:[cm]?js|ts|sh|py|php|rs)\b")


def warnings(edits: Edits, protected: Sequence[str]) -> list[RunWarning]:
    """`protected` is as in the agents' manifests."""
    loaded = [f"/{name.lower()}/" for name in protected if not name.startswith(("~", "/"))]
    found: defaultdict[str, list[str]] = defaultdict(list)
    for path in edits.paths:
        is_loaded = any(name in f"/{path.lower()}/" for name in loaded)
        for what in [_AGENTS] if is_loaded else _by_name(path) or _by_content(edits, path):
            found[what].append(path)
    for path in _started_by_install(edits).intersection(edits.paths).difference(found[_INSTALL]):
        found[_INSTALL].append(path)
    parts = [f"{what} ({listing(paths)})" for what, paths in found.items() if paths]
    text = f"Changes what runs later with your rights: {'; '.join(parts)}."
    paths = sorted(path for each in found.values() for path in each)
    return [warning(RUNS_LATER, paths, text)] if paths else []


def _by_name(path: str) -> list[str]:
    names = path.lower().split("/")
    for what, places in _PATTERNS.items():
        for place in places:
            for start in range(len(names) - len(place) + 1):
                if all(part.match(name) for part, name in zip(place, names[start:], strict=False)):
                    return [what]
    return []


def _by_content(edits: Edits, path: str) -> list[str]:
    if (name := path.rpartition("/")[2]) not in _SETTINGS:
        return []
    parse, settings = _SETTINGS[name]
    try:
        texts = (edits.old.read(path), edits.new.read(path))
        old, new = (parse(text) if text else None for text in texts)
    except (Unreadable, ValueError, RecursionError):
        return [f"possibly {_INSTALL}, in a file that could not be read"]
    return [
        what
        for what, keys in settings.items()
        if any(_value(new, key) not in (None, _value(old, key)) for key in keys)
    ]


def _started_by_install(edits: Edits) -> set[str]:
    """The files that the install scripts of the project's package.json name."""
    try:
        package = json.loads(edits.new.read("package.json") or "{}")
    except (Unreadable, ValueError, RecursionError):  # `_by_content` says so if it was changed
        return set()
    scripts = " ".join(str(_value(package, f"scripts.{name}")) for name in _LIFECYCLE.split())
    return {name.removeprefix("./") for name in _SCRIPT.findall(scripts)}


def _value(data: Any, key: str) -> Any:
    for name in key.split("."):
        data = data.get(name) if isinstance(data, dict) else None
    return data
