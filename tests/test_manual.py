"""Keeps the manual in step with the code."""

import dataclasses
import importlib
import json
import pkgutil
import re
from typing import get_args

import pytest
from pydantic import BaseModel
from pydantic.alias_generators import to_camel, to_pascal

import bridges
import sentinels
from daemon import plugin
from daemon.base.home import Home
from daemon.config.load import load
from daemon.config.manifest import discover, read_settings
from daemon.config.model import CoreSettings
from daemon.events.data import EventData
from daemon.jobs.spec import JobSpec, read_job
from tests.harness import ROOT
from tests.references import cli_reference, everything_on

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "logs/README.md"]
TEXT = "\n".join(page.read_text() for page in PAGES)
GUIDE = (ROOT / "docs/plugins.md").read_text()
QUOTED = set(re.findall(r"`(?:\[[\w.-]+\] )?([\w.-]+)[^`\n]*`", TEXT)) | set(
    re.findall(r"`([\w.-]+)`", TEXT)
)
REWRITE = "run `python -m tests.references`"


def keys(model):
    for name, field in model.model_fields.items():
        yield field.alias or name
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                yield from keys(kind)


def test_every_config_key_and_flag_is_documented():
    manifests = discover()
    modules = [importlib.import_module(manifest.package) for manifest in manifests.values()]
    models = [
        CoreSettings,
        JobSpec,
        *(module.Settings for module in modules if hasattr(module, "Settings")),
    ]
    assert {*manifests, *(key for model in models for key in keys(model))} - QUOTED == set()


def built_in_kinds():
    for package in (sentinels, bridges):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)
    found, unvisited = set(), [EventData]
    while unvisited:
        children = unvisited.pop().__subclasses__()
        unvisited += children
        found |= {
            kind for kind in children if kind.event and not kind.__module__.startswith("tests")
        }
    return found


def test_every_event_is_documented():
    names = {kind.name_at("SOURCE") for kind in built_in_kinds()}
    assert len(names) > 90 and names - QUOTED == set()


def test_the_cores_events_are_named_and_documented_as_their_kinds_are():
    rows = (ROOT / "docs/events.md").read_text().splitlines()
    for kind in built_in_kinds():
        if not kind.__module__.startswith("daemon."):
            continue
        assert kind.__name__ == to_pascal(kind.event.replace(".", "_")).lstrip("_")
        if kind.__module__.endswith(".work"):
            continue  # the pages of the plug-ins that write them list these
        name = kind.name_at("SOURCE")
        family = name.partition(".")[0] + ".*"
        told = " ".join(row for row in rows if f"`{name}`" in row or f"`{family}`" in row)
        keys = [to_camel(field.name) for field in dataclasses.fields(kind)]
        assert [key for key in keys if f"`{key}`" not in told] == [], name


def test_the_public_names_are_those_that_the_guide_lists():
    rows = GUIDE.partition("## The public names")[2].splitlines()
    first_cells = " ".join(row.split("|")[1] for row in rows if row.startswith("|"))
    assert sorted(re.findall(r"`(\w+)`", first_cells)) == sorted(plugin.__all__)


@pytest.mark.parametrize(
    "example", ["tests/bridges/agents/parrot/__init__.py", "tests/daemon/notices/folder_chat.py"]
)
def test_the_guides_bridges_are_the_ones_that_the_tests_run(example):
    assert (ROOT / example).read_text() in GUIDE


def test_the_cli_reference_is_current():
    assert (ROOT / "docs/cli.md").read_text() == cli_reference(), REWRITE


def test_the_openapi_document_matches_the_routes_and_their_tokens(desk):
    document = json.loads((ROOT / "docs/openapi.json").read_text())
    assert everything_on(desk).get("/openapi.json") == document, REWRITE
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            request = (method.upper(), re.sub(r"\{\w+\}", "x", path))
            if operation["security"]:
                assert desk.http(*request, token=None)[0] == 401, request
            if operation["security"] == [{"owner": []}]:
                assert desk.http(*request, token="agent")[0] == 403, request


def test_every_example_config_loads(tmp_path):
    manifests = discover()
    for page in set(PAGES) - {ROOT / "docs/plugins.md"}:
        for example in re.findall(r"^```toml\n(\[.*?)^```", page.read_text(), re.S | re.M):
            (tmp_path / "config.toml").write_text(example)
            config = load(Home(tmp_path), manifests)
            assert all(read_job(name, table) for name, table in config.jobs.items())
            assert all(
                read_settings(manifests[name], table)
                for name, table in config.tables.items()
                if table
            )


def test_every_link_leads_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:)([\w./-]+)[^)]*\)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)
