"""Whether an agent's program is new enough for the gate to see all that it does."""

import asyncio
import os
import re
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from daemon.base.masking import excerpt
from daemon.config.local import Check
from daemon.execution.process import Finished, run_to_end

PATIENCE = 30.0
# A version manager's shim stays the same file while the program behind it is replaced.
REMEMBERED_FOR = 3600.0

# A whole line, as "1.2.3", "name 1.2.3" or "1.2.3 (Name)": warnings hold such numbers too.
_VERSION_LINE = re.compile(r"^(?:\S+ )?v?(\d+\.\d+\.\d+(?:[-+]\S+)?)(?: \(.*\))?\s*$", re.MULTILINE)


def read_version(output: str) -> str:
    """Empty if the output names none."""
    found = _VERSION_LINE.findall(output)
    return found[-1] if found else ""


def _order(version: str) -> tuple[list[int], bool]:
    """A pre-release comes before the release of the same number."""
    numbers, _, prerelease = version.partition("+")[0].partition("-")
    return [int(number) for number in numbers.split(".")], not prerelease


def _identity(program: str) -> tuple[object, ...]:
    """Changes when the program is replaced.

    npm gives every file the same time of modification, so the time of change is used.
    """
    status = os.stat(program)
    return os.path.realpath(program), status.st_ino, status.st_size, status.st_ctime_ns


@dataclass(frozen=True, kw_only=True)
class LowestVersion:
    """Asks a program for its version. Only a pass is remembered, so an upgrade counts at once."""

    agent: str
    product: str
    lowest: str
    why: str  # what goes wrong with an older one
    upgrade: str  # the command that upgrades it
    home_variable: str = ""  # for a program that leaves files in its home even when only asked
    _passed: dict[tuple[object, ...], tuple[float, Check]] = field(default_factory=dict)

    def check(self, program: str | None, env: Mapping[str, str]) -> Check:
        """For `attach`, `doctor` and `bedtime`. It blocks."""
        if program is None:
            detail = f"{self.product} was not found, so its version is not known; {self._needed}"
            fix = "put it on PATH, or give its path as `command` in its table of config.toml"
            return Check(self._name, detail, fix, optional=True)
        return asyncio.run(self._examine(program, env))

    async def problem(self, program: str, env: Mapping[str, str]) -> str:
        """Why no turn may start with this program; empty if one may."""
        check = await self._examine(program, env)
        return f"{check.detail}. Fix: {check.fix}" if check.fix else ""

    @property
    def _name(self) -> str:
        return f"{self.agent} version"

    @property
    def _needed(self) -> str:
        return f"nightdesk needs {self.lowest} or newer, because {self.why}"

    async def _examine(self, program: str, env: Mapping[str, str]) -> Check:
        try:
            identity = (*await asyncio.to_thread(_identity, program), env.get("PATH"))
            if earlier := self._passed.get(identity):
                good_until, check = earlier
                if time.monotonic() < good_until:
                    return check
            done = await self._ask(program, env)
        except OSError as error:
            return self._unreadable(program, str(error))
        if done.status is None:
            return self._unreadable(program, f"no answer in {PATIENCE:.0f} s")
        if done.status or not (version := read_version(done.output)):
            said = excerpt(" ".join(done.output.split()), 200)
            return self._unreadable(program, f"it exits {done.status} and prints {said!r}")
        if _order(version) < _order(self.lowest):
            detail = f"{self.product} {version} is too old: {self._needed}"
            return Check(self._name, detail, f"upgrade it, as with `{self.upgrade}`")
        check = Check(self._name, f"{version}, and the lowest is {self.lowest}")
        self._passed[identity] = (time.monotonic() + REMEMBERED_FOR, check)
        return check

    async def _ask(self, program: str, env: Mapping[str, str]) -> Finished:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            env = {**env, self.home_variable: scratch} if self.home_variable else env
            return await run_to_end([program, "--version"], cwd="/", env=env, timeout=PATIENCE)

    def _unreadable(self, program: str, cause: str) -> Check:
        detail = f"the version of {self.product} cannot be read ({cause}); {self._needed}"
        fix = f"see that `{program} --version` works, or upgrade it, as with `{self.upgrade}`"
        return Check(self._name, detail, fix)
