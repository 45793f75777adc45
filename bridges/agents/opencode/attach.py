"""`attach`, `detach` and `doctor` for OpenCode. All that it needs is in one plug-in file."""

from collections.abc import Iterator

from bridges.agents.opencode import entries
from bridges.agents.opencode.settings import PROGRAM, Settings
from daemon.agents.attach.attacher import HELD_IN_EVERY_MODE
from daemon.agents.editing.script_file import ScriptFile
from daemon.plugin import Attachment, Check, HookAttacher, JsonFile, Local

LONGEST_TOOL_CALL = 700_000  # milliseconds; `telegram_approve` waits for up to 11 minutes
LIMITS = (
    "The phone gets what OpenCode would ask (by default, about paths outside the project), its "
    "questions, your ask rules, what is held while you are away, and all else with judge_all.",
    HELD_IN_EVERY_MODE,
    "`opencode --pure` loads no plug-in, and a repository's own plug-ins run unasked.",
)


class OpenCodeAttacher(HookAttacher[Settings]):
    program = PROGRAM
    hook_format = entries.FORMAT
    entries = staticmethod(entries.attached)
    after_attaching = "restart OpenCode"

    def hooks_file(self, settings: Settings) -> JsonFile:
        return ScriptFile(settings.folder() / "plugins" / "nightdesk.js", entries.CODE)

    def add_extras(self, attachment: Attachment, file: JsonFile) -> None:
        servers = {
            name: {"type": "local", "command": list(command), "timeout": LONGEST_TOOL_CALL}
            for name, command in attachment.servers.items()
        }
        file.content = {**file.content, "servers": servers}

    def remove_extras(self, settings: Settings, file: JsonFile) -> list[str]:
        usage = settings.data_folder() / "nightdesk"
        left = f"An OpenCode that is running stays attached. After that you may delete {usage}."
        return [left] if file.path.exists() else []

    def explain(self, attachment: Attachment, file: JsonFile) -> list[str]:
        return [f"The plug-in is {file.path}. Restart any OpenCode that is running."]

    def own_caveats(self, settings: Settings, file: JsonFile) -> tuple[str, ...]:
        return LIMITS

    def own_checks(self, local: Local, settings: Settings, file: JsonFile) -> Iterator[Check]:
        if isinstance(file, ScriptFile) and not file.is_current():
            detail = f"it is out of date: {file.path} was edited, or is from another version"
            yield Check("opencode plug-in", detail, self.how_to_renew(file))


ATTACHER = OpenCodeAttacher()
