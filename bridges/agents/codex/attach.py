"""`attach`, `detach` and `doctor` for Codex.

Besides the hooks, config.toml needs a long "yield": the time for which code mode waits for a call.
"""

from collections.abc import Iterator

from bridges.agents.codex import entries, trust
from bridges.agents.codex.settings import PROGRAM, Settings
from daemon.agents.attach.attacher import HELD_IN_EVERY_MODE
from daemon.agents.attach.merging import our_hooks
from daemon.agents.editing.toml_file import TomlFile
from daemon.plugin import Attachment, Check, HookAttacher, JsonFile, Local

CODE_MODE = ("features", "code_mode")
YIELD = "default_exec_yield_time_ms"
LIMITS = (
    "An Allow lets the call leave Codex's sandbox, so only reads and your own allow rules give "
    "one without you.",
    "Codex hides its own dialog while a card waits. At the desk it appears after [approvals] "
    "desk_hold; away, and under `codex exec`, the card waits on.",
    "Not possible: seeing text typed into a running program or web searches, answering Codex's "
    "questions from the phone, and waking it once it has stopped.",
)


class CodexAttacher(HookAttacher[Settings]):
    program = PROGRAM
    hook_format = entries.FORMAT
    entries = staticmethod(entries.attached)
    after_attaching = "trust the changed hooks"

    def hooks_file(self, settings: Settings) -> JsonFile:
        return JsonFile(settings.folder() / "hooks.json")

    def add_extras(self, attachment: Attachment, file: JsonFile) -> None:
        config = _config(attachment.settings)
        if isinstance(enabled := config.get(*CODE_MODE), bool):
            config.set_inline(*CODE_MODE, enabled=enabled)
        if config.get(*CODE_MODE, YIELD) is None or _yield_is_ours(config, file):
            config.table(*CODE_MODE)[YIELD] = entries.yield_ms(attachment.longest_hold)
        for name, (command, *arguments) in attachment.servers.items():
            server = config.table("mcp_servers", name)
            server.update(command=command, args=arguments)
            # Otherwise each use is a permission request, which under `exec` fails.
            server.setdefault("default_tools_approval_mode", "approve")
        config.save()

    def remove_extras(self, settings: Settings, file: JsonFile) -> list[str]:
        config = _config(settings)
        if _yield_is_ours(config, file):
            config.remove(*CODE_MODE, YIELD)
        config.remove("mcp_servers", "nightdesk")
        config.save()
        if not our_hooks(file.original):
            return []
        return ["Codex asks you to trust again any hook of yours that stood after them."]

    def explain(self, attachment: Attachment, file: JsonFile) -> list[str]:
        config = _config(attachment.settings)
        trusted = trust.check(attachment.settings)
        lines = [f"Hooks in {file.path}: {trusted.detail}."]
        if trusted.fix:
            lines.append(f"Next: {trusted.fix}.")
        if problem := _yield_problem(config, attachment.longest_hold):
            lines.append(problem)
        return lines + [
            f"Start a new session to get the MCP server {name}." for name in attachment.servers
        ]

    def own_caveats(self, settings: Settings, file: JsonFile) -> list[str]:
        return [_what_reaches_the_phone(_config(settings)), HELD_IN_EVERY_MODE, *LIMITS]

    def own_checks(self, local: Local, settings: Settings, file: JsonFile) -> Iterator[Check]:
        yield trust.check(settings)
        if problem := _yield_problem(_config(settings), local.config().core.approvals.timeout):
            yield Check("codex yield", "it is shorter than [approvals] timeout", problem)
        else:
            yield Check("codex yield", f"{YIELD} keeps the model waiting for a slow tap")


def _config(settings: Settings) -> TomlFile:
    return TomlFile(settings.folder() / "config.toml")


def _yield_is_ours(config: TomlFile, file: JsonFile) -> bool:
    """`attach` sets it to the time-out of its hook. Any other value is the owner's."""
    timeouts = [hook.get("timeout") for hook in our_hooks(file.original).get("PreToolUse", ())]
    ours = [seconds * 1000 for seconds in timeouts if isinstance(seconds, int)]
    return config.get(*CODE_MODE, YIELD) in ours


def _yield_problem(config: TomlFile, longest_hold: float) -> str:
    milliseconds = config.get(*CODE_MODE, YIELD)
    if isinstance(milliseconds, int) and milliseconds >= longest_hold * 1000:
        return ""
    return (
        f"The model may give up on a call before you tap: set {YIELD} = "
        f"{entries.yield_ms(longest_hold)} under [features.code_mode] in {config.path}."
    )


def _what_reaches_the_phone(config: TomlFile) -> str:
    always = "your ask rules, what is held while you are away, and all else with judge_all"
    if config.get("approval_policy") == "never":
        return f'With approval_policy = "never" Codex asks nothing. The phone gets only {always}.'
    return f"The phone gets what Codex would ask (mostly to leave its sandbox), {always}."


ATTACHER = CodexAttacher()
