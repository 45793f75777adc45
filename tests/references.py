"""Writes the references that are made from the code: python -m tests.references."""

import dataclasses
import inspect
import json
import pkgutil
import tempfile
from pathlib import Path

import cyclopts

from daemon.cli import COMMANDS
from daemon.config.manifest import discover
from tests.harness import ROOT, Desk

CLI_HEAD = """\
# CLI

`nightdesk COMMAND --help` explains the options. `nightdesk --install-completion` adds completion
to bash, zsh or fish. This page is generated from the code.

| exit status | meaning |
| --- | --- |
| 0 | done, or allowed |
| 1 | denied, or failed |
| 2 | wrong usage or config |
| 3 | the daemon cannot be reached |

| command | options | does |
| --- | --- | --- |
"""


def _parameters(command):
    """A dataclass stands for the options that are its fields."""
    for parameter in inspect.signature(command).parameters.values():
        if dataclasses.is_dataclass(parameter.annotation):
            yield from _parameters(parameter.annotation)
        else:
            yield parameter


def _rows(name, target):
    if isinstance(target, cyclopts.App):
        if target.default_command:
            yield from _rows(name, target.default_command)
        for word in (word for word in target if not word.startswith("-")):
            yield from _rows(f"{name} {word}", target[word])
        return
    words, flags = [name], []
    for parameter in _parameters(target):
        if parameter.kind is parameter.KEYWORD_ONLY:
            flags.append(f"`--{parameter.name.strip('_').replace('_', '-')}`")
        else:
            form = "{}" if parameter.default is parameter.empty else "[{}]"
            words.append(form.format(parameter.name.upper()))
    does = inspect.getdoc(target).splitlines()[0]
    yield f"| `{' '.join(words)}` | {' '.join(flags)} | {does} |\n"


def cli_reference():
    targets = {name: f"daemon.cli.{target}" for name, (target, _) in COMMANDS.items()}
    for manifest in discover().values():
        targets |= {
            n: f"{manifest.package}.{target}" for n, (target, _) in manifest.commands.items()
        }
    rows = (
        row for name in sorted(targets) for row in _rows(name, pkgutil.resolve_name(targets[name]))
    )
    return CLI_HEAD + "".join(rows)


def everything_on(desk):
    """Telegram gets an address on loopback at which nothing listens."""
    telegram = {"token": "123456:unused", "api_url": "http://127.0.0.1:9"}
    return desk.configure(development=True, telegram=telegram).start()


if __name__ == "__main__":
    (ROOT / "docs/cli.md").write_text(cli_reference())
    with tempfile.TemporaryDirectory() as folder:
        desk = Desk(Path(folder))
        try:
            document = everything_on(desk).get("/openapi.json")
        finally:
            desk.stop()
    (ROOT / "docs/openapi.json").write_text(json.dumps(document, indent=1, sort_keys=True) + "\n")
