"""A plug-in runs SQL only on its own tables. For the core's it has `context.queries`."""

import ast
import asyncio
import re
from pathlib import Path

import pytest

from daemon.config.manifest import discover
from daemon.store.database import Store
from tests.harness import ROOT

PLUGINS = {
    name: ROOT / manifest.package.replace(".", "/")
    for name, manifest in discover().items()
    if manifest.package.startswith(("sentinels.", "bridges."))
}
SOURCES = [
    path
    for package in ("sentinels", "bridges")
    for path in sorted((ROOT / package).rglob("*"))
    if path.suffix in (".py", ".sql")
]

# SQL is told from prose by its keywords, which this project writes in capitals.
NAME = r"""["`\[]?\w+["`\]]?(?:\.\w+)?"""
TABLES = re.compile(
    rf"\b(?:FROM|JOIN|INTO|UPDATE(?: OR \w+)?|TABLE(?: IF(?: NOT)? EXISTS)?|REFERENCES|ON)\s+"
    rf"({NAME}(?:(?:\s+AS)?(?:\s+[a-z]\w*)?\s*,\s*{NAME})*)"
)
CREATED = re.compile(r"CREATE TABLE (?:IF NOT EXISTS )?(\w+)")


def texts(source, suffix=".py"):
    """Its strings, with a stand-in for SQL where `Store.insert` or `update` is given a table."""
    if suffix == ".sql":
        yield source
        return
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Constant(value=str(text)):
                yield text
            case ast.Call(
                func=ast.Attribute(attr="insert" | "update"), args=[ast.Constant(str(table)), *_]
            ):
                yield f"INTO {table}"


def tables_named(strings):
    lists = (found for text in strings for found in TABLES.findall(text))
    return {name for found in lists for name in re.findall(r"\w+", found)}


def plugin_of(path: Path):
    return next((name for name, folder in PLUGINS.items() if path.is_relative_to(folder)), None)


@pytest.fixture(scope="module")
def strings():
    return {path: list(texts(path.read_text("utf-8"), path.suffix)) for path in SOURCES}


@pytest.fixture(scope="module")
def owners(strings, tmp_path_factory):
    """By table, the plug-in that creates it, or "the core"."""
    store = Store(tmp_path_factory.mktemp("core") / "state.db")
    store.prepare()
    core_tables = store.all("SELECT name FROM sqlite_master WHERE type = 'table'")
    asyncio.run(store.close())
    plugin_tables = {
        table: plugin_of(path)
        for path, found in strings.items()
        for table in CREATED.findall("\n".join(found))
    }
    return plugin_tables | {row["name"]: "the core" for row in core_tables}


def test_no_plugin_names_a_table_that_is_not_its_own(strings, owners):
    assert (owners["events"], owners["web_links"]) == ("the core", "web")
    trespasses = [
        f"{path.relative_to(ROOT)} names {table}, which belongs to {owners[table]}"
        for path, found in strings.items()
        for table in sorted(tables_named(found) & owners.keys())
        if owners[table] != plugin_of(path)
    ]
    assert trespasses == []


@pytest.mark.parametrize(
    "source",
    [
        'read("SELECT * FROM events")',
        'read(f"SELECT {columns} FROM own " "JOIN events ON seq = id")',
        'read("SELECT 1 FROM own AS mine, events")',
        """read('SELECT 1 FROM "events"')""",
        'read("SELECT 1 FROM main.events")',
        'execute("UPDATE OR IGNORE events SET ts = 0")',
        'migrate("CREATE INDEX mine ON events (subject)")',
        'store.insert("events", ts=0)',
    ],
)
def test_a_table_is_found_however_it_is_named(source):
    assert "events" in tables_named(texts(source))


def test_prose_is_not_taken_for_sql():
    assert tables_named(texts('"""Built from events, and put into notices."""')) == set()
