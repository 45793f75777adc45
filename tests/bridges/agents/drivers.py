"""How the contract tests speak for each agent. A new bridge needs an entry in DRIVERS."""

from collections.abc import Callable
from dataclasses import dataclass

from daemon.config.manifest import discover
from tests.harness import ROOT

MANIFESTS = {
    name: manifest
    for name, manifest in discover().items()
    if manifest.package.startswith("bridges.agents.")
}
AGENTS = list(MANIFESTS)
TURN_ROUTES = "tests.bridges.agents.turn_routes"


@dataclass(frozen=True, kw_only=True)
class Driver:
    hooks_file: str  # from the user's home
    keys: tuple[str, ...]  # variables that would have its work billed by the token

    # Its names for the events, and for the last reply in the payload of `stop`.
    prompt: str = "UserPromptSubmit"
    before_call: str = "PreToolUse"
    after_call: str = "PostToolUse"
    stop: str = "Stop"
    end: str = "SessionEnd"
    last_reply: str = "last_assistant_message"

    shell_tool: str = "Bash"
    edit: Callable[[str, str, str], dict]  # a payload's fields, from a path and two lines
    refusal: Callable[[dict], str | None]  # the reason in a reply before a call, if it refuses
    allows_with: object  # what the reply says once the owner has allowed a call; see `decision`
    goes_on_with: str = "block"  # the decision that keeps it from stopping

    def shell(self, command):
        return tool(self.shell_tool, command=command)


def tool(name, **arguments):
    return {"tool_name": name, "tool_input": arguments}


def decision(reply):
    return reply.get("decision") or reply.get("hookSpecificOutput", {}).get("permissionDecision")


def _permission_refusal(reply):
    denied = decision(reply) == "deny"
    return reply["hookSpecificOutput"]["permissionDecisionReason"] if denied else None


def _patch(path, old, new):
    lines = ["*** Begin Patch", f"*** Update File: {path}", "@@", f"-{old}", f"+{new}"]
    return tool("apply_patch", command="\n".join([*lines, "*** End Patch"]))


DRIVERS = {
    "claude-code": Driver(
        hooks_file=".claude/settings.json",
        keys=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        edit=lambda path, old, new: tool("Edit", file_path=path, old_string=old, new_string=new),
        refusal=_permission_refusal,
        allows_with="allow",
    ),
    "codex": Driver(
        hooks_file=".codex/hooks.json",
        keys=("OPENAI_API_KEY", "CODEX_API_KEY"),
        edit=_patch,
        refusal=_permission_refusal,
        allows_with=None,
    ),
    "gemini-cli": Driver(
        hooks_file=".gemini/settings.json",
        keys=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        prompt="BeforeAgent",
        before_call="BeforeTool",
        after_call="AfterTool",
        stop="AfterAgent",
        last_reply="prompt_response",
        shell_tool="run_shell_command",
        edit=lambda path, old, new: tool("replace", file_path=path, old_string=old, new_string=new),
        refusal=lambda reply: reply["reason"] if reply.get("decision") == "deny" else None,
        allows_with="allow",
        goes_on_with="deny",
    ),
    "opencode": Driver(
        hooks_file=".config/opencode/plugins/nightdesk.js",
        keys=("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENCODE_API_KEY"),
        shell_tool="bash",
        edit=lambda path, old, new: tool("edit", filePath=path, oldString=old, newString=new),
        refusal=lambda reply: reply["reason"] if reply.get("decision") == "deny" else None,
        allows_with="allow",
    ),
}


def attacher_of(agent):
    return MANIFESTS[agent].load(MANIFESTS[agent].attach)


def stand_in(path, script="", version="999.0.0"):
    """A shell script in the place of an agent's program."""
    path.write_text(f'#!/bin/sh\n[ "$1" = --version ] && echo {version} && exit\n{script}\n')
    path.chmod(0o755)
    return str(path)


def install(desk, **packages):
    """Make packages of the tests known to a desk as plug-ins, each under its keyword."""
    info = desk.project.parent / "site" / "tests-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: tests\nVersion: 1\n")
    points = "".join(f"{name} = {package}\n" for name, package in packages.items())
    (info / "entry_points.txt").write_text(f"[nightdesk.plugins]\n{points}")
    desk.env["PYTHONPATH"] = f"{info.parent}:{ROOT}"
