"""`nightdesk config check`."""

from collections.abc import Iterator

from cyclopts import App

from daemon.base.errors import ConfigError
from daemon.base.files import read_text
from daemon.cli.output import complain, say, say_json
from daemon.config.load import parse_toml, table_at
from daemon.config.local import Local
from daemon.config.manifest import read_settings
from daemon.jobs.spec import read_job
from daemon.policy.review import flaw

app = App(name="config", help="Check the config.")


def problems(local: Local) -> Iterator[str]:
    """All that is wrong, also in the tables of plug-ins that are off."""
    try:
        config = local.config()
    except ConfigError as error:
        yield str(error)
        return
    policy = config.core.policy
    tables = {f'policy.projects."{folder}"': rules for folder, rules in policy.projects.items()}
    for place, rules in {"policy": policy, **tables}.items():
        for verdict in ("allow", "ask", "deny"):
            for text in getattr(rules, verdict):
                if cause := flaw(text, verdict):
                    yield f"{local.home.config}: {place}.{verdict}: {text!r} has no effect: {cause}"
    in_file = parse_toml(read_text(local.home.config), local.home.config)

    def source(table: object, written: object) -> str:
        if table == written:
            return str(local.home.config)
        return f"{local.home.config}, or a NIGHTDESK_ variable over it"

    for name, table in config.jobs.items():
        try:
            read_job(name, table)
        except ConfigError as error:
            written = table_at(in_file, "jobs").get(name)
            yield f"{source(table, written)}: {error} (the job would be disabled)"
    for name, manifest in local.manifests.items():
        try:
            if config.tables[name] or config.modes[name] != "off":
                read_settings(manifest, config.tables[name])
        except (ConfigError, ImportError) as error:
            written = table_at(in_file, manifest.table)
            yield f"{source(config.tables[name], written)}: {error} ({name} would fail)"


@app.command
def check(*, json: bool = False) -> int:
    """Check config.toml and .env. Exit 2 if anything is wrong."""
    local = Local()
    found = list(problems(local))
    if json:
        say_json({"ok": not found, "problems": found})
    elif not found:
        say(f"{local.home.config} is fine.")
    else:
        for problem in found:
            complain(problem)
    return 2 if found else 0
