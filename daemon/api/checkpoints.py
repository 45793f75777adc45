"""Listing checkpoints, showing a conversation's changes, and taking them back."""

import os
from dataclasses import dataclass
from typing import Any

from pydantic import Field

from daemon.api.routing import Request, Route
from daemon.api.topic import Topic
from daemon.base.clock import iso
from daemon.base.errors import Invalid
from daemon.base.patch_view import PatchView, patch_view
from daemon.base.wire import Model
from daemon.checkpoints.model import Changes, Checkpoint, Commits, FileChange, How, Undone
from daemon.checkpoints.naming import one_named
from daemon.checkpoints.records import Records
from daemon.checkpoints.review import Review
from daemon.checkpoints.undo import Terms, Undo
from daemon.conversations.registry import Conversations

MOST_LISTED = 100_000


class CheckpointView(Model):
    id: str
    at: str
    conversation: str | None
    why: str
    turn: int | None
    about: str
    checkout: str
    left_out: int


class CheckpointList(Model):
    checkpoints: list[CheckpointView]


class ChangedFile(Model):
    path: str
    change: How


class NotedFile(ChangedFile):
    why: str


class CommitView(Model):
    id: str
    subject: str


class CommitsView(Model):
    repository: str
    branch: str
    made: list[CommitView]
    way_back: str


class Caveats(Model):
    """What the files that are listed do not tell."""

    checkout: str
    unattributed: list[NotedFile]
    left_out: list[NotedFile]
    commits: list[CommitsView]
    first_turn: int


class ChangesView(Caveats):
    conversation: str
    files: list[ChangedFile]
    undone: list[str]
    diffstat: str
    diff: str | None
    by_file: PatchView | None


class UndoView(Caveats):
    restored: list[str]
    conflicts: list[str]
    checkpoint: str | None
    files: list[ChangedFile]
    folders: list[ChangedFile]
    reasons: dict[str, str]
    in_part: list[NotedFile]
    plan: str


class UndoTerms(Model, extra="forbid"):
    dry_run: bool = False
    plan: str = ""
    force: bool = False

    def of(self, request: Request) -> Terms:
        by = request.principal.by
        return Terms(by=by, dry_run=self.dry_run, plan=self.plan, force=self.force)


class UndoOrder(UndoTerms):
    turn: int | None = None
    unattributed: bool = False


class RestoreOrder(UndoTerms):
    paths: list[str] = Field(default_factory=list)
    cwd: str = ""


@dataclass(frozen=True, kw_only=True)
class CheckpointsTopic(Topic):
    conversations: Conversations
    records: Records
    review: Review
    undo: Undo

    def routes(self) -> list[Route]:
        return [
            Route(
                "GET",
                "/checkpoints",
                self._list,
                summary="List them, newest first: all, or those of the project around `cwd`",
                query=("cwd", "limit"),
                reply=CheckpointList,
            ),
            Route(
                "POST",
                "/checkpoints/{id}/restore",
                self._restore,
                summary="Put the checkout, or some paths, back as at that checkpoint",
                body=RestoreOrder,
                reply=UndoView,
            ),
            Route(
                "POST",
                "/checkpoints/{id}/redo",
                self._redo,
                summary="Take back the undo that followed that checkpoint, and keep later work",
                body=UndoTerms,
                reply=UndoView,
            ),
            Route(
                "GET",
                "/conversations/{id}/changes",
                self._changes,
                summary="Show what it has changed. A run's id names its conversation",
                query=("turn", "diff", "byFile"),
                reply=ChangesView,
            ),
            Route(
                "POST",
                "/conversations/{id}/undo",
                self._undo,
                summary="Take back its changes, or one turn's. A run's id names its conversation",
                body=UndoOrder,
                reply=UndoView,
            ),
        ]

    async def _list(self, request: Request) -> CheckpointList:
        checkout = None
        if cwd := request.raw.query.get("cwd"):
            if not os.path.isabs(cwd) or "\0" in cwd:
                raise Invalid("cwd must be an absolute path")
            checkout = self.records.checkout_around(os.path.realpath(cwd)) or ""
        most = int(request.number("limit", MOST_LISTED, MOST_LISTED))
        found = await self.records.newest_first(checkout, most)
        return CheckpointList(checkpoints=list(map(_checkpoint_view, found)))

    async def _changes(self, request: Request) -> dict[str, Any]:
        who = await one_named(request.params["id"], self.conversations, self.review)
        turn = int(request.number("turn", 0, 2**31)) if "turn" in request.raw.query else None
        with_diff, by_file = request.switch("diff"), request.switch("byFile")
        changes = await self.review.changes(who, turn, with_diff=with_diff or by_file)
        return {
            "conversation": who.id,
            "files": list(map(_file_view, changes.files)),
            "undone": changes.undone,
            "diffstat": changes.diffstat,
            "diff": changes.diff if with_diff else None,
            "byFile": patch_view(changes.diff).model_dump(by_alias=True) if by_file else None,
            **_caveats(changes),
        }

    async def _undo(self, request: Request) -> dict[str, Any]:
        order = await request.body(UndoOrder)
        who = await one_named(request.params["id"], self.conversations, self.review)
        undone = await self.undo.conversation(
            who, order.of(request), turn=order.turn, unattributed=order.unattributed
        )
        return _undo_view(undone)

    async def _restore(self, request: Request) -> dict[str, Any]:
        order = await request.body(RestoreOrder, names_files=True)
        undone = await self.undo.back_to(
            request.params["id"], order.of(request), paths=order.paths, cwd=order.cwd
        )
        return _undo_view(undone)

    async def _redo(self, request: Request) -> dict[str, Any]:
        terms = await request.body(UndoTerms)
        return _undo_view(await self.undo.redo(request.params["id"], terms.of(request)))


def _checkpoint_view(checkpoint: Checkpoint) -> CheckpointView:
    return CheckpointView.model_validate({**vars(checkpoint), "at": iso(checkpoint.at)})


# Replies that name files are plain data: a model cannot write a name that is not UTF-8.


def _undo_view(undone: Undone) -> dict[str, Any]:
    return {
        "restored": [file.path for file in undone.restored],
        "conflicts": [path for path, _ in undone.conflicts],
        "checkpoint": undone.checkpoint,
        "files": list(map(_file_view, undone.restored)),
        "folders": list(map(_file_view, undone.folders)),
        "reasons": dict(undone.conflicts),
        "inPart": list(map(vars, undone.in_part)),
        "plan": undone.plan,
        **_caveats(undone),
    }


def _caveats(found: Changes | Undone) -> dict[str, Any]:
    return {
        "checkout": found.checkout,
        "unattributed": list(map(vars, found.unattributed)),
        "leftOut": list(map(vars, found.left_out)),
        "commits": list(map(_commits_view, found.commits)),
        "firstTurn": found.first_turn,
    }


def _file_view(file: FileChange) -> dict[str, str]:
    return {"path": file.path, "change": file.change}


def _commits_view(commits: Commits) -> dict[str, Any]:
    return {
        "repository": commits.repository,
        "branch": commits.branch,
        "made": [{"id": commit, "subject": subject} for commit, subject in commits.made],
        "wayBack": commits.way_back,
    }
