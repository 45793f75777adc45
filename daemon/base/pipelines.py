"""A command line in which nothing is left for a shell to work out."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Stage:
    """One program of a pipeline, with its final arguments."""

    words: tuple[str, ...]
    stdin: str | None = None  # a here-document
    joins: tuple[str, ...] = ()  # `2>&1` and `>&2`, in their order


@dataclass(frozen=True)
class Pipeline:
    after: str  # how it follows the one before: `;`, `&&` or `||`
    stages: tuple[Stage, ...]
