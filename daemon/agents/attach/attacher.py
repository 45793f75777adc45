"""`attach`, `detach` and `doctor`, for an agent that takes command hooks from a JSON file."""

import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import ClassVar, Generic, TypeVar

from daemon.agents.attach import doctor
from daemon.agents.attach.entries import Entry, HookFormat, HookTerms
from daemon.agents.attach.merging import our_hooks, with_hooks
from daemon.agents.attach.model import Attachment
from daemon.agents.editing.json_file import JsonFile
from daemon.agents.program import AgentSettings, Program
from daemon.base.home import Home
from daemon.config.local import Check, Local

S = TypeVar("S", bound=AgentSettings)

HELD_WHILE_AWAY = "risky calls, scripts, unknown programs and unknown tools"
HELD_IN_EVERY_MODE = (
    f"While you are away, {HELD_WHILE_AWAY} are held in every mode: its hooks cannot say whether "
    "anyone will ask."
)


class HookAttacher(ABC, Generic[S]):
    """Puts nightdesk's hooks into an agent's user settings, checks them, and takes them out.

    A bridge says where they go and what they are. Its manifest then names one instance three
    times: as `attach`, its `checks` as `doctor`, and its `version` as `version`.
    """

    program: ClassVar[Program]
    hook_format: ClassVar[HookFormat]
    after_attaching: ClassVar[str] = ""  # what else the owner must do whenever the hooks change

    @abstractmethod
    def hooks_file(self, settings: S) -> JsonFile: ...

    @staticmethod
    @abstractmethod
    def entries(terms: HookTerms) -> dict[str, Entry]:
        """By event. Of those that may be held, the first is the one that comes before a call."""

    def add_extras(self, attachment: Attachment, file: JsonFile) -> None:
        """Register `attachment.servers` and the like. `file` is saved afterwards."""
        return

    def remove_extras(self, settings: S, file: JsonFile) -> list[str]:
        """Undo `add_extras`, and return the lines to print. `file` is saved afterwards."""
        return []

    def explain(self, attachment: Attachment, file: JsonFile) -> list[str]:
        """The lines that `attach` prints once all is saved: what the owner must still do."""
        return [f"The hooks are in {file.path}."]

    def own_caveats(self, settings: S, file: JsonFile) -> Iterable[str]:
        """For `doctor`: what reaches the phone from this agent, and what its hooks cannot do."""
        return ()

    def own_checks(self, local: Local, settings: S, file: JsonFile) -> Iterable[Check]:
        """What else `doctor` must look at while the hooks are attached."""
        return ()

    def installed(self, settings: S) -> bool:
        return self._find(settings) is not None

    def attach(self, attachment: Attachment) -> list[str]:
        file = self.hooks_file(attachment.settings)
        terms = HookTerms(
            home=attachment.home, longest_hold=attachment.longest_hold, strict=attachment.strict
        )
        file.content = with_hooks(file.content, self.entries(terms))
        self.add_extras(attachment, file)
        file.save()
        return self.explain(attachment, file)

    def detach(self, home: Home, settings: S) -> list[str]:
        file = self.hooks_file(settings)
        lines = [f"The hooks are removed from {file.path}."] if our_hooks(file.content) else []
        file.content = with_hooks(file.content, {})
        lines += self.remove_extras(settings, file)
        file.save()
        return lines or ["It was not attached."]

    def caveats(self, local: Local) -> list[str]:
        """What the owner should know and need not act on. Nothing, unless it is attached."""
        settings = local.settings(self.program.name)
        file = self.hooks_file(settings)
        if not (installed := our_hooks(file.content)):
            return []
        outage = self._outage(strict=doctor.are_strict(installed))
        return [*self.own_caveats(settings, file), *outage]

    def _outage(self, *, strict: bool) -> list[str]:
        if strict:
            after = "the call is refused there too, because of --strict"
        else:
            product = self.program.product
            after = f"{product} works as without nightdesk (--strict refuses its calls instead)"
        return [
            "If the daemon cannot be reached while you are away, a call waits for it for up to a "
            "minute, and is then refused.",
            f"At the desk a restart is waited out (15 s), and after that {after}.",
        ]

    def version(self, local: Local) -> Check:
        program = self.program
        settings = local.settings(program.name)
        return program.version.check(program.find(settings), program.environment(settings))

    def checks(self, local: Local) -> Iterator[Check]:
        name = self.program.name
        settings = local.settings(name)
        file = self.hooks_file(settings)
        # Hooks without the program are no fault: an editor's extension may bring its own.
        path = self._find(settings)
        if path:
            yield self.version(local)
        if our_hooks(file.content):
            yield from self._check_hooks(local, settings, file)
        elif path:
            yield Check(name, "installed, not attached", f"nightdesk attach {name}", optional=True)
        else:
            yield Check.absent(name)
        if path and not local.home.hub.exists():
            yield from doctor.check_daemon_finds(local.home, self.program, path)

    def _check_hooks(self, local: Local, settings: S, file: JsonFile) -> Iterator[Check]:
        name = self.program.name
        installed = our_hooks(file.content)
        terms = HookTerms(
            home=local.home,
            longest_hold=local.config().core.approvals.timeout,
            strict=doctor.are_strict(installed),
        )
        wanted = self.entries(terms)
        outdated = doctor.outdated_hooks(local.home, installed, wanted)
        if fault := outdated or doctor.wrong_timeout(installed, wanted, self.hook_format, terms):
            yield Check(f"{name} hooks", fault, self.how_to_renew(file))
        else:
            yield Check(f"{name} hooks", "they outlast the longest wait")
        yield from self.own_checks(local, settings, file)
        if outdated:
            return
        before_call = installed[doctor.holding_events(wanted)[0]][0]
        if cause := doctor.probe(before_call["command"]):
            detail = f"its hooks do not reach the daemon: {cause}"
            yield Check(name, detail, f"start the daemon, or run `{self._command(file)}`")
        elif terms.strict:
            yield Check(name, "its hooks reach the daemon, and are strict")
        else:
            yield Check(name, "its hooks reach the daemon")

    def how_to_renew(self, file: JsonFile) -> str:
        """The fix for hooks that are out of date."""
        again = self._command(file)
        return f"{again}, and {self.after_attaching}" if self.after_attaching else again

    def _command(self, file: JsonFile) -> str:
        strict = " --strict" if doctor.are_strict(our_hooks(file.content)) else ""
        return f"nightdesk attach {self.program.name}{strict}"

    def _find(self, settings: S) -> str | None:
        """On the PATH of runs, or else on that of the owner's shell."""
        return self.program.find(settings) or shutil.which(os.path.expanduser(settings.command))
