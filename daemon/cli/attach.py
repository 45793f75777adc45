"""`nightdesk attach` and `detach`."""

import getpass
import socket
import sys
from collections.abc import Callable
from urllib.parse import urlsplit

from daemon.agents.attach.model import Attacher, Attachment
from daemon.base.client import Client
from daemon.base.errors import Invalid, Refusal
from daemon.base.home import Home, write_file
from daemon.base.text import did_you_mean
from daemon.cli.output import complain, say, show
from daemon.config.local import Check, Local
from daemon.config.manifest import refusals


def attach(
    agent: str | None = None, /, *, strict: bool = False, hub: str | None = None, json: bool = False
) -> int:
    """Add nightdesk's hooks to an agent's user settings.

    Args:
        agent: Its name, as in `flags`. The default is every agent that is installed.
        strict: Refuse calls while the daemon cannot be reached, even when you are at the desk.
        hub: The URL of a daemon on another machine. Its named token is read from standard input.
    """
    local = Local()
    config = local.config()
    agents = _attachers(local, agent)
    if agent is None:
        agents = {name: a for name, a in agents.items() if a.installed(local.settings(name))}
        if not agents:
            names = ", ".join(_attachers(local, None))
            raise Refusal(f"no agent was found on PATH; name one to attach it anyway: {names}")
    local.home.create()
    local.home.install_hook(refusals(local.manifests))
    if hub:
        _join_hub(local.home, hub)
    servers: dict[str, list[str]] = {}
    for name, manifest in local.manifests.items():
        if manifest.joins_attach and config.modes[name] == "on":
            servers |= manifest.load(manifest.joins_attach)(local.home)

    def work(name: str, attacher: Attacher) -> list[str]:
        attachment = Attachment(
            home=local.home,
            settings=local.settings(name),
            longest_hold=config.core.approvals.timeout,
            strict=strict,
            servers=servers,
        )
        return attacher.attach(attachment)

    status = _for_each(agents, work, json)
    if not (status or json):
        say("Then run `nightdesk doctor`. It tests the hooks, and says what they cannot do.")
    # The hooks go in all the same: they see more than none would, and work after an upgrade.
    new_enough = [_is_new_enough(local, name) for name in agents]
    return status or (0 if all(new_enough) else 1)


def _is_new_enough(local: Local, agent: str) -> bool:
    """One that is not installed yet gets a note, and does not fail."""
    manifest = local.manifests[agent]
    if not manifest.version:
        return True
    check: Check = manifest.load(manifest.version)(local)
    if check.fix:
        complain(f"{agent}: {check.detail}. Fix: {check.fix}")
    return check.optional or not check.fix


def detach(agent: str | None = None, /, *, json: bool = False) -> int:
    """Remove nightdesk's hooks from an agent's user settings, and nothing else.

    Args:
        agent: Its name. The default is all of them, which also leaves a hub.
    """
    local = Local()
    status = _for_each(
        _attachers(local, agent), lambda name, a: a.detach(local.home, local.settings(name)), json
    )
    if agent is None and not status:
        local.home.hub.unlink(missing_ok=True)
    return status


def _attachers(local: Local, agent: str | None) -> dict[str, Attacher]:
    known = {name: manifest for name, manifest in local.manifests.items() if manifest.attach}
    if agent is not None and agent not in known:
        raise Invalid(f"unknown agent {agent!r}{did_you_mean(agent, known)}")
    return {name: m.load(m.attach) for name, m in known.items() if agent in (None, name)}


def _for_each(
    agents: dict[str, Attacher], work: Callable[[str, Attacher], list[str]], as_json: bool
) -> int:
    """One agent's broken settings do not keep the others from being done."""
    said = {}
    status = 0
    for name, attacher in agents.items():
        try:
            said[name] = work(name, attacher)
        except Refusal as refusal:
            complain(f"{name}: {refusal}")
            status = 2 if isinstance(refusal, Invalid) else 1
    blocks = ["\n  ".join([f"{name}:", *lines]) for name, lines in said.items()]
    if said:
        show({"agents": said}, as_json, *blocks)
    return status


def _join_hub(home: Home, address: str) -> None:
    try:
        url = urlsplit(address.strip())
        port = url.port or {"http": 80, "https": 443}[url.scheme]
    except (ValueError, KeyError):
        url = urlsplit("")
    if url.scheme not in ("http", "https") or not url.hostname or url.username:
        raise Invalid("--hub takes a URL such as http://127.0.0.1:7788 or https://desk.example")
    token = (
        getpass.getpass("Token from `nightdesk token add`: ")
        if sys.stdin.isatty()
        else sys.stdin.read()
    )
    if len(token.split()) != 1 or not token.isascii():
        raise Invalid("standard input must hold the token from `nightdesk token add`, alone")
    netloc = url.netloc if url.port else f"{url.netloc}:{port}"
    hub = Client(
        f"{url.scheme}://{netloc}{url.path.rstrip('/')}", token.strip(), socket.gethostname()
    )
    if hub.get("/whoami")["role"] != "agent":
        raise Invalid("that is the hub's owner token, with which agents could approve themselves")
    write_file(home.hub, f"{hub.url}\n{hub.token}\n{hub.host}\n")
