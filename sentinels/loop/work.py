"""Brings a run's work into the owner's repository. All of this blocks."""

from collections.abc import Container
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from daemon.execution.git import settings_at_rest
from daemon.plugin import Context, Refusal
from sentinels.loop import branch, private_repository, worktree
from sentinels.loop.checkout import USUAL_REFS, git, refs, resolve
from sentinels.loop.confinement import cell_of
from sentinels.loop.keeping import byproducts, notes, rules, sides, trees
from sentinels.loop.keeping.conflicts import Conflicts
from sentinels.loop.keeping.files import Files, not_checked_out
from sentinels.loop.keeping.quarantine import Quarantine, quarantine
from sentinels.loop.keeping.screen import Screen
from sentinels.loop.keeping.views import PrivateView, SharedView, Standing, Unreadable, View
from sentinels.loop.model import Baseline, Run, RunWarning
from sentinels.loop.settings import Settings


@dataclass(frozen=True)
class Kept:
    tip: str
    warnings: tuple[RunWarning, ...]
    is_whole: bool  # none of the agent's files is left out, other than those that git ignores


@settings_at_rest()
def keep(context: Context[Settings], run: Run, message: str) -> Kept:
    """Put all the work on the run's branch, or name it. Raises Refusal or OSError."""
    view = _view(context, run)
    base, last = _base(run)
    byproducts.settle(base.root, view.noted)
    if aside := worktree.mend_pointer(base.root):
        view.noted.removed[".git"] = f"a repository that the agent put there, now {aside}"
    with _quarantine(view, base, last) as store:
        screen = Screen(run.project, store, view.noted, base.commit, last)
        return _Keeping(view, screen, base, last).keep(message)


def has_only_ignored_files(run: Run, kept: Kept) -> bool:
    """Whether the agent has left nothing else, on the branch or off it. Raises Refusal."""
    base, _ = _base(run)
    if not kept.is_whole or kept.tip != (run.handover.commit if run.handover else base.commit):
        return False
    own = refs(run.project, f"refs/{run.branch}")
    # A call that is put off needs no worktree, and a handover's commit is the owner's.
    return all(name.split("/")[3] in ("outward", "handover") for name in own)


def git_as_run(context: Context[Settings], run: Run, *words: str) -> str:
    """The output of a git command in the repository that the run sees. Raises as `bring_in`.

    It is the run's word. While a turn is under way, the command may only read.
    """
    return _view(context, run).git(*words)


def bring_in(context: Context[Settings], run: Run, revision: str) -> str:
    """The id of a commit or tag as the run sees it, which the owner's repository then keeps.

    It may be called in mid-turn. Raises Refusal, in words for the agent, or OSError.
    """
    view = _view(context, run)
    base, last = _base(run)
    try:
        found = view.git("rev-parse", "--verify", "--end-of-options", revision)
        int(found, 16)
    except (Refusal, ValueError):
        raise Refusal(f"{revision} names no commit in this repository.") from None
    with _quarantine(view, base, last) as store:
        view.hand_over([found], store)
        screen = Screen(run.project, store, view.noted, base.commit, last)
        screen.inspect(store.text("rev-parse", "--verify", f"{found}^{{commit}}"))
        if screen.refused:
            faults = sorted({f"{entry.path} ({why})" for entry, why in screen.refused.items()})
            raise Refusal(
                f"The commits of {revision} hold what must not leave this run: "
                f"{', '.join(faults[:10])}. Take that out of every commit, and try again."
            )
        store.release([found])
    git(base.root, "update-ref", "--no-deref", f"refs/{run.branch}/outward/{found}", found)
    return found


def _view(context: Context[Settings], run: Run) -> View:
    if not (run.worktree and run.branch and run.baseline):
        raise Refusal(f"Run {run.id} has no worktree.")
    worktree.anchor(run.project, run.worktree)
    noted = notes.load(run.worktree)
    now = refs(run.worktree, *USUAL_REFS, "refs/stash", f"refs/{run.branch}")
    if cell := cell_of(context, run):
        return PrivateView(cell, run.branch, noted, now)
    if not noted.refs:  # a worktree that is older than its notes
        noted.refs = refs(run.project)
        noted.refs.pop(f"refs/heads/{run.branch}", None)
    return SharedView(run.worktree, run.branch, noted, now)


def _quarantine(view: View, base: Baseline, last: str) -> AbstractContextManager[Quarantine]:
    known = [*view.owners_commits(), base.commit, last]
    return quarantine(base.root, known, present={*view.refs.values()})


def _base(run: Run) -> tuple[Baseline, str]:
    """Where the run began, and the tip that its branch last had."""
    assert run.baseline
    base = run.baseline
    if not base.commit:  # stored without it
        fork = git(run.project, "merge-base", "HEAD", f"refs/heads/{run.branch}", accept=128)
        base = replace(base, commit=fork or resolve(run.project, "HEAD"))
    return base, run.tip or base.commit


@dataclass(frozen=True)
class _Draft:
    """The worktree's files, before the screen has taken anything out."""

    tree: str
    commit: str  # the agent's HEAD, if that has the same files
    left_out: dict[str, str]  # what is not even in the tree, and why
    conflicts: Conflicts
    unmarked: set[str]


class _Keeping:
    """One turn's work on its way to the branch."""

    def __init__(self, view: View, screen: Screen, base: Baseline, last: str) -> None:
        self._view = view
        self._noted = view.noted
        self._screen = screen
        self._store: Quarantine = screen.store
        self._base = base
        self._last = last
        self._is_unreadable = False

    def keep(self, message: str) -> Kept:
        view, screen, root = self._view, self._screen, self._base.root
        standing = self._standing()
        draft = self._draft(standing, message)
        if rules.FILTERED in screen.refused.values():
            # Only now is it known which committed files have to be taken anew.
            draft = self._draft(standing, message)
        tips = self._tips(standing, draft, message)
        in_history = dict(screen.refused)
        others = {name: screen.passed(commit) for name, commit in standing.sides.items()}
        if self._noted.rebuilt:
            others = sides.kept(view.branch, view.refs) | others
        own = (tips.merged, tips.branch, tips.rebasing, *tips.unmerged)
        self._store.release([*own, *others.values()])
        self._noted.removed |= {entry.path: why for entry, why in self._in_commits(standing)}
        notes.save(root, self._noted)

        tip = self._last
        moves = not standing.is_in_place or {tips.merged, standing.branch, tips.now} != {tip}
        if moves:
            sparse = not_checked_out(root, standing)
            tip = branch.advance(self._base, view.branch, tips, message, sparse)
        aside = [
            *draft.conflicts.keep(view.branch, tip, view.refs),
            *sides.keep(self._store, view.branch, tip, others, view.refs),
        ]
        if moves or self._is_unreadable:
            self._put_view_on(tip, standing)
        left_out = self._left_out(draft.tree, tip, in_history) | draft.left_out
        warnings = (*rules.warnings(left_out), *aside)
        return Kept(tip, warnings, is_whole=set(left_out.values()) <= {rules.BY_CHECK})

    def _standing(self) -> Standing:
        """With its commits in the store. Of a wrecked repository, only the files count."""
        view = self._view
        try:
            standing = view.standing(self._store)
        except Unreadable:
            self._is_unreadable = self._noted.rebuilt = True
            self._noted.removed[".git"] = rules.COMMITS
            outside = SharedView(self._base.root, view.branch, view.noted, view.refs)
            return replace(outside.standing(self._store), sides={})
        if standing.is_on_branch and not standing.head:  # the agent has deleted it
            return replace(standing, head=self._last)
        return standing

    def _draft(self, standing: Standing, message: str) -> _Draft:
        store, head = self._store, standing.head
        files = Files(self._screen, self._noted, self._base.untracked)
        tree = files.tree(standing, has_commits=head != self._last)
        conflicts = Conflicts(self._screen, self._noted, standing, tree)
        unmarked = conflicts.unmarked(files.left_out)
        merging = "" if unmarked else standing.merging
        is_new = merging or not head or tree != store.text("rev-parse", f"{head}^{{tree}}")
        commit = trees.commit(store, tree, [head, merging], message) if is_new else head
        self._screen.inspect(commit)
        return _Draft(tree, commit, files.left_out, conflicts, unmarked)

    def _tips(self, standing: Standing, draft: _Draft, message: str) -> branch.Tips:
        screen = self._screen
        files = screen.for_branch(draft.commit)
        is_untouched = files == draft.commit
        if not is_untouched and standing.head not in ("", draft.commit) and self._is_idle(files):
            files = screen.for_branch(standing.head)
        on_branch = screen.for_branch(standing.branch)
        merged = draft.conflicts.settle(files, draft.unmarked, message)
        now = self._view.refs.get(f"refs/heads/{self._view.branch}", "")
        history = screen.inspect(draft.commit) if is_untouched else []
        return branch.Tips(
            files=files,
            merged=merged,
            branch=on_branch,
            rebasing=screen.for_branch(standing.rebasing),
            last=self._last,
            now=now,
            others="" if now in (standing.branch, self._last) else now,
            within={commit for row in history for commit in row},
            unmerged=list(self._noted.conflicts),
        )

    def _is_idle(self, commit: str) -> bool:
        """Whether it neither changes nor merges anything."""
        asked = (f"{commit}^{{tree}}", f"{commit}^^{{tree}}", f"{commit}^@")
        tree, before, *parents = self._store.text("rev-parse", *asked).split()
        return tree == before and len(parents) == 1

    def _in_commits(self, standing: Standing) -> list[tuple[trees.Entry, str]]:
        """What is refused in the agent's own commits. The next turn no longer has those."""
        if not self._screen.refused:
            return []
        walk = self._store.beyond_known(filter(None, (standing.head, standing.branch)))
        own = self._store.text("rev-list", "--stdin", stdin=walk).split()
        changed = {entry for _, entry in trees.changes(self._store, own)}
        return [(entry, why) for entry, why in self._to_name().items() if entry in changed]

    def _to_name(self) -> dict[trees.Entry, str]:
        return {entry: why for entry, why in self._screen.refused.items() if why != rules.INSTALLED}

    def _left_out(self, files: str, tip: str, in_history: Container[trees.Entry]) -> dict[str, str]:
        """What the screen has refused, but for earlier states of files that the branch has."""
        refused, removed = self._to_name(), self._noted.removed
        if not refused and not removed:
            return {}
        on_disk, on_branch = (trees.entries(self._store, one) for one in (files, tip))
        return {path: why for path, why in removed.items() if path not in on_branch} | {
            entry.path: why
            for entry, why in refused.items()
            if on_branch.get(entry.path) != entry
            and (on_disk.get(entry.path) == entry or entry not in in_history)
        }

    def _put_view_on(self, tip: str, standing: Standing) -> None:
        view = self._view
        if not self._is_unreadable:
            try:
                view.follow(tip, standing)
                return
            except Unreadable:
                self._noted.rebuilt = True
                notes.save(self._base.root, self._noted)
        assert isinstance(view, PrivateView)
        private_repository.set_aside(view.cell)
