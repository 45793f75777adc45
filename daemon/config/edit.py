"""Changes the owner's files and leaves the rest of them, comments included, as it was."""

from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any

from daemon.base.errors import ConfigError, Invalid
from daemon.base.files import read_text
from daemon.base.home import Home, write_file
from daemon.base.text import did_you_mean
from daemon.config.load import parse_toml


def set_config(home: Home, key: Sequence[str], value: object) -> None:
    """Set one key of config.toml, such as ("flags", "stall")."""
    import tomlkit  # slow to import, and most runs of the daemon never edit

    text = read_text(home.config)
    parse_toml(text, home.config)
    document = tomlkit.parse(text)
    table: Any = document
    for part in key[:-1]:
        table = table.setdefault(part, tomlkit.table())
        if not isinstance(table, MutableMapping):
            raise ConfigError(f"{home.config}: {part}: expected a table")
    table[key[-1]] = value
    write_file(home.config, tomlkit.dumps(document))


def set_secret(home: Home, name: str, value: str) -> None:
    """Set one variable of .env."""
    import dotenv

    write_file(home.env, read_text(home.env))  # private from the start, and without a BOM
    dotenv.set_key(home.env.resolve(), name, value, quote_mode="never")
    home.env.chmod(0o600)


def set_flag(home: Home, known: Mapping[str, object], name: str, mode: str) -> None:
    if name not in known:
        raise Invalid(f"unknown flag {name!r}{did_you_mean(name, known)}")
    if mode not in ("off", "shadow", "on"):
        raise Invalid(f"a flag is off, shadow or on, not {mode!r}")
    set_config(home, ("flags", name), mode)
