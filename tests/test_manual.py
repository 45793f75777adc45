"""Keeps the manual in step with the code."""

import ast
import importlib
import json
import re
from typing import get_args

from pydantic import BaseModel

from daemon.base.home import Home
from daemon.config.load import load
from daemon.config.manifest import discover, read_settings
from daemon.config.model import CoreSettings
from daemon.jobs.spec import JobSpec, read_job
from tests.harness import ROOT
from tests.references import cli_reference, everything_on

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "logs/README.md"]
TEXT = "\n".join(page.read_text() for page in PAGES)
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


def test_every_event_is_documented():
    names = set()
    for path in (
        p for package in ("daemon", "sentinels", "bridges") for p in (ROOT / package).rglob("*.py")
    ):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Call) and re.search(
                r"(emit|note|move)$", ast.unparse(node.func)
            ):
                names |= {
                    argument.value
                    for argument in node.args[:3]
                    if isinstance(argument, ast.Constant)
                }
    events = {name for name in names if re.fullmatch(r"[a-z-]+\.[a-z-]+", str(name))} - {
        "config.toml",
        "state.db",
    }
    assert len(events) > 40 and events - QUOTED == set()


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
