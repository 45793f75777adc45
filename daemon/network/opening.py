"""What a sandbox is given so that its programs find the hosts that they may reach."""

from collections.abc import Collection, Mapping, Sequence

from daemon.execution.doors import GATE_PORT, MODEL_PORT, PROXY_PORT, Opening
from daemon.network.addresses import LOCALHOST, LOOPBACK, listening_ports
from daemon.network.model import Host
from daemon.network.proxy import Proxy
from daemon.network.warden import Warden

MOST_LOCAL_PORTS = 100
_FIRST_UNPRIVILEGED = 1024  # nothing in a sandbox can listen below it
_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")


def way_out(warden: Warden, env: Mapping[str, str], kept: Sequence[Host]) -> Opening:
    """`env` is what the owner has set. It is in the result, as far as it can work in there.

    A port of this machine that is allowed gets a door if something listens there now. One that
    is among `kept` gets it in any case, for a server that starts later.
    """
    proxy = Proxy(warden)
    allowed = warden.allowed()
    doors = {PROXY_PORT: proxy.door()}
    if local := [host for host in allowed if host.names(LOOPBACK, host.port)]:
        taken = (PROXY_PORT, GATE_PORT, MODEL_PORT, warden.daemon_port)
        for port, name in local_ports(local, kept, listening_ports(), taken).items():
            doors[port] = proxy.door_to(Host(name, port))
    return Opening(doors=doors, env={**env, **proxy_variables(allowed, env)})


def local_ports(
    local: Sequence[Host],
    kept: Sequence[Host],
    listening: Collection[int],
    taken: Collection[int | None],
) -> dict[int, str]:
    """The ports of the sandbox's loopback that lead to this machine's, with the name to dial.

    All others stay free for the sandbox's own servers.
    """
    named = {h.port: h.name for h in local if h.port and (h.port in listening or h in kept)}
    whole = {port: host.name for host in local if not host.port for port in sorted(listening)}
    usable = [
        (port, name)
        for port, name in (named | whole).items()
        if port >= _FIRST_UNPRIVILEGED and port not in taken
    ]
    return dict(usable[:MOST_LOCAL_PORTS])


def proxy_variables(allowed: Sequence[Host], env: Mapping[str, str]) -> dict[str, str]:
    url = f"http://{LOOPBACK}:{PROXY_PORT}"
    own = ["localhost", str(LOOPBACK), "0.0.0.0"]
    # Doors are at 127.0.0.1 only, so a server at ::1 that the owner named takes the proxy.
    if all(host.name != str(LOCALHOST[1]) for host in allowed):
        own.append(str(LOCALHOST[1]))
    usual = dict.fromkeys(_PROXY_VARIABLES, url) | {"NO_PROXY": ",".join(own)}
    java = [
        *(f"-D{s}.proxyHost={LOOPBACK} -D{s}.proxyPort={PROXY_PORT}" for s in ("http", "https")),
        "-Daether.connector.http.useSystemProperties=true",  # Maven
    ]
    return {
        **usual,
        **{name.lower(): value for name, value in usual.items()},
        "NODE_USE_ENV_PROXY": "1",
        "YARN_HTTP_PROXY": url,
        "YARN_HTTPS_PROXY": url,
        "JAVA_TOOL_OPTIONS": " ".join([env.get("JAVA_TOOL_OPTIONS", ""), *java]).strip(),
    }
