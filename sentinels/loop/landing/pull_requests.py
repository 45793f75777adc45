"""What gh is told of a run's pull request, and what its answers mean. Pure."""

import json
import re
import shlex
from dataclasses import dataclass

from daemon.base import plain
from daemon.base.masking import mask
from daemon.base.text import shorten, visible
from daemon.plugin import excerpt
from sentinels.loop.model import Run, Turn

LONGEST_TITLE = 100
LONGEST_PART = 15_000  # GitHub takes a body of 65,536 characters

_ADDRESS = re.compile(r"^https?://\S+$", re.MULTILINE)
_OWNER_IN_URL = re.compile(r"([^/:]+)/[^/]+/?$")


@dataclass(frozen=True, kw_only=True)
class Target:
    """Where the branch goes, and where it is asked to be merged."""

    remote: str
    url: str
    base_remote: str  # another, if the branch goes to a fork
    base: str  # as that remote calls it. Empty: its default branch
    branch: str

    @property
    def head(self) -> str:
        owner = _OWNER_IN_URL.search(self.url) if self.remote != self.base_remote else None
        return f"{owner[1]}:{self.branch}" if owner else self.branch


def title(run: Run) -> str:
    first_line = next(iter(mask(run.order.goal).strip().splitlines()), "")
    return shorten(visible(" ".join(first_line.split())), LONGEST_TITLE) or f"Run {run.id}"


def body(run: Run, last: Turn | None) -> str:
    """All that the agent had a hand in is fenced, so it mentions nobody and closes no issue."""
    parts = ["## Goal", _shown(run.order.goal)]
    if last and (account := run.without_marker(last.reply)):
        parts += [f"## The agent's own account ({run.order.agent}, not verified)", _fenced(account)]
    if warnings := "\n".join(warning.text for warning in run.all_warnings):
        parts += ["## Warnings", _fenced(warnings)]
    facts = [f"Made by {run.order.agent} in nightdesk run {run.id}."]
    if run.ending and run.ending.reason != "done":
        facts.append(f"It was not done: {plain.failure(run.ending.reason)}.")
    if last and last.check:
        facts.append(
            f"The check {'passed' if last.check.passed else 'failed'} after its last turn."
        )
    return "\n\n".join([*parts, " ".join(facts)]) + "\n"


def _shown(text: str) -> str:
    return visible(excerpt(text, LONGEST_PART))


def _fenced(text: str) -> str:
    shown = _shown(text)
    fence = "`" * max((3, *(len(ticks) + 1 for ticks in re.findall("`+", shown))))
    return f"{fence}text\n{shown}\n{fence}"


def creation(target: Target, run: Run, last: Turn | None) -> str:
    """A script. `printf` is the shell's own, so the body is on no command line."""
    words = ["--draft", "--head", target.head, "--title", title(run), "--body-file", "-"]
    words += ["--base", target.base] if target.base else []
    return _script(target, ["create", *words], f"printf %s {shlex.quote(body(run, last))} | ")


def search(target: Target) -> str:
    """A script whose output `found` reads."""
    return _script(target, ["list", "--head", target.branch, "--state", "open", "--json", "url"])


def _script(target: Target, words: list[str], feed: str = "") -> str:
    """Of several remotes gh would pick one by its name, or refuse to."""
    choice = shlex.join(("git", "config", f"remote.{target.base_remote}.gh-resolved", "base"))
    is_chosen = r"git config --get-regexp '\.gh-resolved$' > /dev/null"
    return f"{is_chosen} || {choice}\n{feed}{shlex.join(('gh', 'pr', *words))}\n"


def found(output: str) -> list[str] | None:
    """The addresses of the open ones, or None if that is no answer."""
    try:
        return [str(one["url"]) for one in json.loads(output[output.index("[") :])]
    except (ValueError, TypeError, KeyError):
        return None


def address(output: str, *, succeeded: bool) -> str | None:
    """Of the one that was opened, or that was there already."""
    if not succeeded and "already exists" not in output:
        return None
    return next(reversed(_ADDRESS.findall(output)), None)


def is_for_another_forge(output: str) -> bool:
    return "known GitHub host" in output
