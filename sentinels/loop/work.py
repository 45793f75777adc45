"""Brings a run's work into the owner's repository. All of this blocks."""

from collections.abc import Container
from dataclasses import dataclass, replace

from daemon.plugin import Context, Refusal
from sentinels.loop import branch, private_repository, worktree
from sentinels.loop.checkout import git, refs, resolve
from sentinels.loop.confinement import cell_of
from sentinels.loop.keeping import byproducts, notes, rules, sides, trees
from sentinels.loop.keeping.files import Files, not_checked_out
from sentinels.loop.keeping.quarantine import Quarantine, quarantine
from sentinels.loop.keeping.screen import Screen
from sentinels.loop.keeping.views import PrivateView, SharedView, Standing, Unreadable, View
from sentinels.loop.model import Baseline, Run, RunWarning
from sentinels.loop.settings import Settings


@dataclass(frozen=True, kw_only=True)
class Kept:
    tip: str
    warnings: tuple[RunWarning, ...]
    is_empty: bool  # the agent has left nothing, on the branch or off it


def keep(context: Context[Settings], run: Run, message: str) -> Kept:
    """Put all the work on the run's branch, or name it. Raises Refusal or OSError."""
    view = _view(context, run)
    base, last = _base(run)
    byproducts.settle(base.root, view.noted)
    if aside := worktree.mend_pointer(base.root):
        view.noted.removed[".git"] = f"a repository that the agent put there, now {aside}"
    with quarantine(base.root, [*view.owners_commits(), base.commit, last]) as store:
        screen = Screen(run.project, store, view.noted, base.commit, last)
        return _Keeping(view, screen, base, last).keep(message)


def git_as_run(context: Context[Settings], run: Run, *words: str) -> str:
    """The output of a git command that only reads. It is the run's word. Raises as `bring_in`."""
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
    with quarantine(base.root, [*view.owners_commits(), base.commit, last]) as store:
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
    if cell := cell_of(context, run):
        return PrivateView(cell, run.branch, noted)
    if not noted.refs:  # a worktree that is older than its notes
        noted.refs = refs(run.project)
        noted.refs.pop(f"refs/heads/{run.branch}", None)
    return SharedView(run.worktree, run.branch, noted)


def _base(run: Run) -> tuple[Baseline, str]:
    """Where the run began, and the tip that its branch last had."""
    assert run.baseline
    base = run.baseline
    if not base.commit:  # stored without it
        fork = git(run.project, "merge-base", "HEAD", f"refs/heads/{run.branch}", accept=128)
        base = replace(base, commit=fork or resolve(run.project, "HEAD"))
    return base, run.tip or base.commit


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
        files = Files(screen, self._noted, self._base.untracked)
        tree = files.tree(standing, has_commits=standing.head != self._last)
        outside = resolve(root, f"refs/heads/{view.branch}")
        tips = branch.Tips(
            files=self._commit(standing, tree, message),
            branch=screen.passed(standing.branch),
            rebasing=screen.passed(standing.rebasing),
            last=self._last,
            others="" if outside in (standing.branch, self._last) else outside,
        )
        in_history = dict(screen.refused)
        others = {name: screen.passed(commit) for name, commit in standing.sides.items()}
        if self._noted.rebuilt:
            others = sides.kept(root, view.branch) | others
        self._store.release([tips.files, tips.branch, tips.rebasing, *others.values()])
        self._noted.removed |= {entry.path: why for entry, why in self._in_commits(standing)}
        notes.save(root, self._noted)

        tip = self._last
        is_in_place = standing.is_on_branch and not standing.is_half_done
        moves = not is_in_place or {tips.files, standing.branch, outside} != {tip}
        if moves:
            sparse = not_checked_out(root, standing)
            tip = branch.advance(self._base, view.branch, tips, message, sparse)
        aside = sides.keep(self._store, view.branch, tip, others)
        if moves or self._is_unreadable:
            self._put_view_on(tip)
        left_out = self._left_out(tree, tip, in_history) | files.left_out
        has_more = set(left_out.values()) - {rules.BY_CHECK} or refs(root, f"refs/{view.branch}")
        return Kept(
            tip=tip,
            warnings=(*rules.warnings(left_out), *aside),
            is_empty=tip == self._base.commit and not has_more,
        )

    def _standing(self) -> Standing:
        """With its commits in the store. Of a wrecked repository, only the files count."""
        view = self._view
        try:
            standing = view.standing()
            own = [standing.head, standing.branch, standing.merging, standing.rebasing]
            view.hand_over([*own, *standing.sides.values()], self._store)
        except Unreadable:
            self._is_unreadable = self._noted.rebuilt = True
            self._noted.removed[".git"] = rules.COMMITS
            return replace(
                SharedView(self._base.root, view.branch, view.noted).standing(), sides={}
            )
        if standing.is_on_branch and not standing.head:  # the agent has deleted it
            return replace(standing, head=self._last)
        return standing

    def _commit(self, standing: Standing, tree: str, message: str) -> str:
        """The commit of the files, with nothing in it or before it that must be left out."""
        store, screen, head = self._store, self._screen, standing.head
        is_new = standing.merging or not head or tree != store.text("rev-parse", f"{head}^{{tree}}")
        commit = head
        if is_new:
            parents = (word for one in (head, standing.merging) if one for word in ("-p", one))
            commit = store.text("commit-tree", *parents, "-m", message, tree)
        # A merge that is half done is committed with both sides, or one of them would be lost.
        if commit not in store.known and not standing.is_half_done:
            screen.refuse_markers(commit)
        passed = screen.passed(commit)
        if is_new and passed != commit and head and not standing.merging:
            both = store.text("rev-parse", f"{passed}^{{tree}}", f"{passed}^^{{tree}}").split()
            return screen.passed(head) if both[0] == both[1] else passed
        return passed

    def _in_commits(self, standing: Standing) -> list[tuple[trees.Entry, str]]:
        """What is refused in the agent's own commits. The next turn no longer has those."""
        if not self._screen.refused:
            return []
        walk = self._store.beyond_known(filter(None, (standing.head, standing.branch)))
        own = self._store.text("rev-list", "--stdin", stdin=walk).split()
        changed = {entry for _, entry in trees.changes(self._store, own)}
        return [(entry, why) for entry, why in self._screen.refused.items() if entry in changed]

    def _left_out(self, files: str, tip: str, in_history: Container[trees.Entry]) -> dict[str, str]:
        """What the screen has refused, but for earlier states of files that the branch has."""
        refused, removed = self._screen.refused, self._noted.removed
        if not refused and not removed:
            return {}
        on_disk, on_branch = (trees.entries(self._store, one) for one in (files, tip))
        return {path: why for path, why in removed.items() if path not in on_branch} | {
            entry.path: why
            for entry, why in refused.items()
            if on_branch.get(entry.path) != entry
            and (on_disk.get(entry.path) == entry or entry not in in_history)
        }

    def _put_view_on(self, tip: str) -> None:
        view = self._view
        if not self._is_unreadable:
            try:
                view.follow(tip)
                return
            except Unreadable:
                self._noted.rebuilt = True
                notes.save(self._base.root, self._noted)
        assert isinstance(view, PrivateView)
        private_repository.set_aside(view.cell)
