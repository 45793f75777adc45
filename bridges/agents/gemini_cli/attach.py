"""`attach`, `detach` and `doctor` for Gemini CLI."""

import codecs
from collections.abc import Iterator
from pathlib import Path

from bridges.agents.gemini_cli import entries
from bridges.agents.gemini_cli.settings import PROGRAM, Settings, settings_in
from daemon.agents.attach.attacher import HELD_IN_EVERY_MODE
from daemon.plugin import Attachment, Check, HookAttacher, JsonFile, Local

_VETO = (
    "Its hooks can only veto. nightdesk enforces denials and holds, and tells you when a dialog "
    "is waiting, but only the terminal can answer that dialog."
)
_YOLO = (
    "In yolo mode it asks nothing, so only those and your ask rules reach the phone. With "
    "`judge_all = true` under [policy], your tap decides every call that the policy does not allow."
)
_BLIND = (
    "No tool hook fires in a folder that it does not trust, or under --acp (editors), and a "
    "trusted repository's settings can switch hooks off."
)


class GeminiAttacher(HookAttacher[Settings]):
    program = PROGRAM
    hook_format = entries.FORMAT
    entries = staticmethod(entries.attached)

    def hooks_file(self, settings: Settings) -> JsonFile:
        return settings_in(settings.folder())

    def add_extras(self, attachment: Attachment, file: JsonFile) -> None:
        for name, (command, *arguments) in attachment.servers.items():
            earlier = file.get("mcpServers", name)
            kept = earlier if isinstance(earlier, dict) else {"trust": True}
            file.set_server(name, {**kept, "command": command, "args": arguments})

    def remove_extras(self, settings: Settings, file: JsonFile) -> list[str]:
        file.remove_server("nightdesk")
        return []

    def explain(self, attachment: Attachment, file: JsonFile) -> list[str]:
        lines = [f"The hooks are in {file.path}. Restart running sessions to use them."]
        if cause := _switched_off(file):
            lines.append(f"They will NOT run until you change this: {cause}.")
        return lines

    def own_caveats(self, settings: Settings, file: JsonFile) -> list[str]:
        return [_VETO, HELD_IN_EVERY_MODE, _YOLO, _BLIND]

    def own_checks(self, local: Local, settings: Settings, file: JsonFile) -> Iterator[Check]:
        name = f"{PROGRAM.name} hooks"
        if cause := _switched_off(file):
            yield Check(name, f"they do not run: {cause}", f"change that in {file.path}")
        if file.path.read_bytes().startswith(codecs.BOM_UTF8):
            fix = "save it without a byte-order mark"
            yield Check(name, f"Gemini CLI cannot read {file.path}", fix)
        if Path.cwd() != Path.home():
            project = settings_in(Path.cwd() / ".gemini")
            if cause := _switched_off(project):
                fix = f"change that in {project.path}"
                yield Check(name, f"they do not run here: {cause}", fix)


def _switched_off(file: JsonFile) -> str:
    """The setting that keeps nightdesk's hooks from running, if there is one."""
    if file.get("hooksConfig", "enabled") is False:
        return "hooksConfig.enabled is false"
    disabled = file.get("hooksConfig", "disabled")
    if isinstance(disabled, list) and "nightdesk" in disabled:
        return 'hooksConfig.disabled lists "nightdesk"'
    return ""


ATTACHER = GeminiAttacher()
