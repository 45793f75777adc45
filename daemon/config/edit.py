"""Changes the owner's files and leaves the rest of them, comments included, as it was."""

import codecs
import tomllib
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any

from daemon.base.errors import ConfigError, Invalid
from daemon.base.files import read_text
from daemon.base.home import Home, write_file
from daemon.base.text import did_you_mean
from daemon.config.load import flag_overrider, load, parse_toml
from daemon.config.manifest import Manifest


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
    _put(table, key[-1], value)
    edited = tomlkit.dumps(document)
    if not _reads_as(edited, document.unwrap()):
        name = ".".join(key)
        raise ConfigError(f"{home.config} cannot be edited safely; set {name} there yourself")
    saved = home.config.read_bytes() if home.config.exists() else b""
    write_file(home.config, _saved_alike(saved, edited))


def _reads_as(text: str, expected: Mapping[str, Any]) -> bool:
    try:
        return tomllib.loads(text) == expected
    except tomllib.TOMLDecodeError:
        return False


def _put(table: Any, key: str, value: object) -> None:
    """A new key goes above the comments at the table's end, which belong to the next table."""
    from tomlkit.items import Table

    body = table.value.body if isinstance(table, Table) and key not in table else []
    trailing: list[Any] = []
    while body and body[-1][0] is None:
        trailing.insert(0, body.pop())
    table[key] = value
    body.extend(trailing)


def _saved_alike(saved: bytes, edited: str) -> bytes:
    """`edited`, with the line ends and the byte order mark that `read_text` has taken off."""
    text = edited.replace("\n", "\r\n") if b"\r\n" in saved else edited
    return text.encode("utf-8-sig" if saved.startswith(codecs.BOM_UTF8) else "utf-8")


def set_secret(home: Home, name: str, value: str) -> None:
    """Set one variable of .env."""
    import dotenv

    write_file(home.env, read_text(home.env))  # private from the start, and without a BOM
    dotenv.set_key(home.env.resolve(), name, value, quote_mode="never")
    home.env.chmod(0o600)


def check_flag(home: Home, known: Mapping[str, Manifest], name: str, mode: str) -> None:
    """Raises Invalid, with the cause, if setting the flag in config.toml would have no effect."""
    if name not in known:
        raise Invalid(f"unknown flag {name!r}{did_you_mean(name, known)}")
    if mode not in ("off", "shadow", "on"):
        raise Invalid(f"a flag is off, shadow or on, not {mode!r}")
    try:
        current = load(home, known).modes[name]
    except ConfigError as error:
        raise ConfigError(f"{name} was not changed, as the settings do not load: {error}") from None
    if current != mode and (origin := flag_overrider(home, known, name)):
        variable = f"NIGHTDESK_FLAGS__{name.upper().replace('-', '_')}"
        raise ConfigError(
            f"{flag_in_words(name, current)} and stays so: {variable} in {origin} overrides "
            "config.toml. Change it there."
        )


def set_flag(home: Home, known: Mapping[str, Manifest], name: str, mode: str) -> None:
    check_flag(home, known, name, mode)
    set_config(home, ("flags", name), mode)


def flag_in_words(name: str, mode: str) -> str:
    return f"{name} is {'in shadow' if mode == 'shadow' else mode}"
