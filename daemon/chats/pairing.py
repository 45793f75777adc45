"""The steps of `nightdesk init` that are the same for every chat."""

import getpass
import secrets
import sys

from daemon.cli.output import prompt, say
from daemon.config.edit import set_config, set_secret
from daemon.config.local import Local

CODE_LIFE = 600.0
TAP_PATIENCE = 60.0
TEST_CARD = "nightdesk test card"
TEST_WORDS = "Approvals will look like this. Tap either button; nothing runs."
TAP_ARRIVED = "Your tap arrived."
NO_TAP = "No tap arrived; `nightdesk doctor` looks for why."


def new_code() -> str:
    """Eight digits."""
    return str(secrets.choice(range(10**7, 10**8)))


def ask_secret(question: str) -> str:
    """It is not echoed, and can be piped in."""
    try:
        return getpass.getpass(question) if sys.stdin.isatty() else prompt(question)
    except EOFError:
        return ""


def save_pairing(local: Local, name: str, token: str, user: int | str, **keys: str) -> None:
    """The token is last: a running daemon starts the bridge as soon as it finds one."""
    before, variable = local.settings(name), f"NIGHTDESK_{name.upper()}__"
    for key, value in keys.items():
        if value != getattr(before, key):
            set_config(local.home, (name, key), value)
    if user not in before.users:
        set_config(local.home, (name, "users"), [*before.users, user])
    if token != before.token:
        set_secret(local.home, f"{variable}TOKEN", token)
    saved = local.settings(name)
    for key, value in {**keys, "token": token}.items():
        if getattr(saved, key) != value:
            say(f"{variable}{key.upper()} in the environment overrides the saved {key}; unset it.")
    if user not in saved.users:
        say(f"{variable}USERS overrides config.toml; add {user} to it.")
    if local.config().modes[name] != "on":
        say(f"Its flag is not on; `nightdesk flag {name} on` starts it.")
