"""How `codex app-server` is started, with the gate in place.

`codex exec` silently skips a hook that is not trusted, and its flag against that would trust a
repository's hooks too. The app server lists its hooks, so exactly ours are trusted, for one thread
and in no file; and it names the cause of a failure by a code.
"""

import json
from collections.abc import Iterable

from bridges.agents.codex import entries
from bridges.agents.codex.settings import PROGRAM
from daemon.agents.attach.merging import is_ours
from daemon.agents.fields import Json
from daemon.agents.headless.json_rpc import RpcClient, RpcError
from daemon.agents.headless.process import AgentProcess
from daemon.plugin import HookTerms, TurnRequest

UNGATED = "Codex does not run nightdesk's hooks, so no call could be judged"
_REFUSALS = {
    "item/commandExecution/requestApproval": {"decision": "decline"},
    "item/fileChange/requestApproval": {"decision": "decline"},
    "mcpServer/elicitation/request": {"action": "decline"},
}


def arguments(terms: HookTerms, *, with_key: bool) -> list[str]:
    """Each `-c` is a TOML assignment that outranks the user's and the repository's settings."""
    overrides = [
        "features.hooks=true",
        "features.unified_exec_tty=false",  # no hook sees what is typed into a running program
        "features.unbounded_connection_retries=false",
        f"features.code_mode.default_exec_yield_time_ms={entries.yield_ms(terms.longest_hold)}",
    ]
    for event, hook in entries.in_a_run(terms).items():
        pairs = (f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in hook.items())
        overrides.append(f"hooks.{event}=[{{hooks=[{{{','.join(pairs)}}}]}}]")
    if with_key:
        overrides.append('cli_auth_credentials_store="ephemeral"')
    return server_arguments(overrides)


def server_arguments(overrides: Iterable[str]) -> list[str]:
    return ["app-server", *(word for override in overrides for word in ("-c", override))]


async def connect(process: AgentProcess) -> RpcClient:
    server = RpcClient(process, PROGRAM.product, _REFUSALS)
    await server.call("initialize", {"clientInfo": {"name": "nightdesk", "version": "1"}})
    server.notify("initialized")
    return server


async def list_hooks(server: RpcClient, cwd: str) -> list[Json]:
    """Every hook that Codex knows of in that directory, with its trust."""
    return list((await server.call("hooks/list", {"cwds": [cwd]}))["data"][0]["hooks"])


async def open_thread(
    server: RpcClient, request: TurnRequest, terms: HookTerms, settings: Json
) -> Json:
    """`settings` are further parameters, the sandbox among them."""
    params = {
        **settings,
        "model": request.model,
        "approvalPolicy": "on-request",
        "approvalsReviewer": "user",
        "config": {"hooks.state": _trust(await list_hooks(server, request.cwd), terms)},
    }
    if not request.handle:
        # A new thread takes the process's directory. Were that named here, Codex would mark the
        # project as trusted in the owner's config.toml.
        return await server.call("thread/start", params)
    resumed = {"threadId": request.handle, "excludeTurns": True, "cwd": request.cwd}
    return await server.call("thread/resume", {**params, **resumed})


def _trust(listed: list[Json], terms: HookTerms) -> Json:
    """Trust for the run's own hooks. The attached ones are switched off; no other is touched."""
    own = [hook for hook in listed if hook["source"] == "sessionFlags"]
    loaded = sorted(hook["eventName"].lower() for hook in own)
    if loaded != sorted(event.lower() for event in entries.in_a_run(terms)):
        raise RpcError(UNGATED)
    state = {hook["key"]: {"enabled": True, "trusted_hash": hook["currentHash"]} for hook in own}
    for hook in listed:
        if hook["source"] == "user" and is_ours(hook):
            state[hook["key"]] = {"enabled": False}
    return state
