"""A patch by file, as the routes of conversations and of runs both give it."""

from pydantic import Field

from daemon.base.patches import Change, by_file, is_cut
from daemon.base.wire import Model


class FileDiffView(Model):
    path: str
    change: Change
    old_path: str
    added: int
    removed: int
    binary: bool
    withheld: bool = Field(description="It holds secrets: its lines are neither shown nor counted")
    cut: bool = Field(description="The diff stops within it")
    text: str


class PatchView(Model):
    files: list[FileDiffView]
    cut: bool = Field(description="Lines, and perhaps whole files, are missing")


def patch_view(patch: str) -> PatchView:
    files = [vars(file) for file in by_file(patch)]
    return PatchView.model_validate({"files": files, "cut": is_cut(patch)})
