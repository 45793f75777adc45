"""What a sandbox is given so that its programs find the hosts that they may reach."""

from collections.abc import Mapping, Sequence

from daemon.execution.doors import GATE_PORT, MODEL_PORT, PROXY_PORT, Opening
from daemon.network.addresses import LOCALHOST, LOOPBACK
from daemon.network.model import Host
from daemon.network.warden import Warden

_FIRST_UNPRIVILEGED = 1024  # nothing in a sandbox can listen below it
_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
# In a new HOME, even `npm test` and `pip list` look for an update, and each host would be a card.
_NO_CALLS_HOME = {
    "npm_config_update_notifier": "false",  # pnpm reads it too
    "NO_UPDATE_NOTIFIER": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "GH_NO_UPDATE_NOTIFIER": "1",
    "CHECKPOINT_DISABLE": "1",  # Prisma, Terraform
    "NEXT_TELEMETRY_DISABLED": "1",
    "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    "DO_NOT_TRACK": "1",
}


def way_out(warden: Warden, env: Mapping[str, str], listed: Sequence[Host]) -> Opening:
    """`listed` is the owner's `hosts`, and `env` their variables, which the proxy's replace."""
    from daemon.network.proxy import Proxy  # most daemons never serve one

    proxy = Proxy(warden)
    doors = {port: proxy.door_to(host) for port, host in local_ports(listed).items()}
    doors.pop(warden.daemon_port or 0, None)
    variables = {**_NO_CALLS_HOME, **env, **proxy_variables(listed, env)}
    return Opening(doors={**doors, PROXY_PORT: proxy.door()}, env=variables)


def local_ports(listed: Sequence[Host]) -> dict[int, Host]:
    """The ports of the sandbox's loopback that lead to this machine's.

    All others stay free for the sandbox's own servers.
    """
    return {
        host.port: host
        for host in listed
        if LOOPBACK in host.addresses and host.port and host.port >= _FIRST_UNPRIVILEGED
        if host.port not in (PROXY_PORT, GATE_PORT, MODEL_PORT)
    }


def proxy_variables(listed: Sequence[Host], env: Mapping[str, str]) -> dict[str, str]:
    url = f"http://{LOOPBACK}:{PROXY_PORT}"
    own = ["localhost", str(LOOPBACK), "0.0.0.0"]
    # Doors are at 127.0.0.1 only, so a server at ::1 that the owner named takes the proxy.
    if all(host.name != str(LOCALHOST[1]) for host in listed):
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
