"""Slash commands that the owner wrote, and the text that stands for one which an agent cannot run.

A command's file may hold shell snippets and references to files, which an agent's own expansion
runs and reads with no hook. Here they become requests to the model, whose calls are judged.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from daemon.base.files import read_text
from daemon.conversations.model import find_project

# No part of a name is empty or starts with a dot, since the parts become those of a path.
_COMMAND = re.compile(r"/(\w[\w.-]{0,99}(?::\w[\w.-]{0,99}){0,9})(?:\s+(.*))?", re.DOTALL)
_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_FILE_MENTION = re.compile(r"(?<![!-~])@(?=\S)")
_SKILL_MENTION = re.compile(r"\$(?=\w)")
_WORD_JOINER = "\u2060"


@dataclass(frozen=True, kw_only=True)
class SlashCommand:
    name: str
    arguments: str
    # Where the owner ordered it. A worktree lacks the project's commands that are not committed.
    folder: str

    @classmethod
    def parse(cls, text: str, folder: str) -> "SlashCommand | None":
        """Only for text that the owner wrote. A path such as /etc/hosts is no command."""
        if found := _COMMAND.fullmatch(text.strip()):
            return cls(name=found[1], arguments=found[2] or "", folder=folder)
        return None

    @property
    def line(self) -> str:
        return f"/{self.name} {self.arguments}".rstrip()

    @property
    def path(self) -> str:
        """The command "git:commit" is in the file git/commit, plus an ending."""
        return self.name.replace(":", "/")

    def project_folders(self) -> list[Path]:
        """Its folder and those above it, up to the project's root."""
        start = Path(self.folder)
        root = find_project(self.folder) or self.folder
        return [folder for folder in (start, *start.parents) if folder.is_relative_to(root)]

    def unknown(self, product: str, places: str) -> str:
        return (
            f"{product} has no command or skill /{self.name} that a run can use ({places}). "
            "To send this as plain text, put a word before it."
        )


def read_command(path: Path) -> tuple[dict[str, str], str]:
    """A Markdown file's one-line header fields, and its body. Raises ConfigError."""
    text = read_text(path)
    if not (header := _FRONT_MATTER.match(text)):
        return {}, text.strip()
    fields = re.findall(r"^([\w-]+):(.*)$", header[1], re.MULTILINE)
    return {key: value.strip(" \t\"'") for key, value in fields}, text[header.end() :].strip()


def as_task(task: str, prompt: str) -> str:
    """An expanded command, followed by the prompt that goes with it."""
    return f"Your task:\n{task}\n\n{prompt}"


def with_snippets(body: str, snippets: Sequence[str]) -> str:
    """`body` has `snippet_mark(n)` where the nth snippet stood."""
    if not snippets:
        return body
    listed = (f"Snippet {number}:\n```\n{text}\n```" for number, text in enumerate(snippets, 1))
    request = "First run each of these with your shell tool. The task refers to their output."
    return "\n\n".join([body, request, *listed])


def snippet_mark(number: int) -> str:
    return f"[the output of snippet {number}]"


def without_file_mentions(text: str) -> str:
    """An agent reads the file of an @PATH in its prompt, and no hook sees that."""
    return _FILE_MENTION.sub(r"\\@", text)


def inert(text: str) -> str:
    """For text that is not the owner's: no @PATH in it reads a file, and no $NAME runs a skill."""
    return _SKILL_MENTION.sub(f"${_WORD_JOINER}", without_file_mentions(text))
