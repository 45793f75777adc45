"""Keeps the work that is only in a run's stash, tags, other branches or other worktrees."""

from collections.abc import Iterator, Mapping

from sentinels.loop.checkout import git, joined
from sentinels.loop.keeping import rules, trees
from sentinels.loop.keeping.quarantine import Quarantine
from sentinels.loop.model import RunWarning

_PLACES = {
    "branch": "on the run's branch {}",
    "tag": "in the run's tag {}",
    "stash": "in the run's stash",
    "worktree": "in another worktree of the run's",
}


def kept(branch: str, refs: Mapping[str, str]) -> dict[str, str]:
    """Those among the owner's `refs`, as `Standing.sides`."""
    prefix = f"refs/{branch}/"
    kinds = tuple(f"{prefix}{kind}/" for kind in _PLACES)
    return {ref.removeprefix(prefix): refs[ref] for ref in refs if ref.startswith(kinds)}


def keep(
    store: Quarantine, branch: str, tip: str, sides: Mapping[str, str], refs: Mapping[str, str]
) -> list[RunWarning]:
    """Give a ref to each side that has something which the branch lacks, and to each tag."""
    on_branch = trees.entries(store, tip) if sides else {}
    lacking = {
        name: paths
        for name, commit in sides.items()
        if (paths := sorted(_lacking(store, commit, tip, on_branch)))
    }
    wanted = lacking.keys() | {name for name in sides if name.startswith("tag/")}
    for name in kept(branch, refs).keys() - wanted:
        git(store.root, "update-ref", "--no-deref", "-d", f"refs/{branch}/{name}")
    for name in wanted:
        git(store.root, "update-ref", "--no-deref", f"refs/{branch}/{name}", sides[name])
    warnings = []
    for name, paths in lacking.items():
        ref = f"refs/{branch}/{name}"
        kind, _, own_name = name.partition("/")
        where = _PLACES[kind].format(own_name)
        warnings.append(rules.warning(paths, f"only {where}, which is kept as {ref}"))
    return warnings


def _lacking(
    store: Quarantine, commit: str, tip: str, on_branch: Mapping[str, trees.Entry]
) -> Iterator[str]:
    walk = store.beyond_known([commit]) + joined([f"^{tip}"], "\n")
    own = store.text("rev-list", "--topo-order", "--reverse", "--stdin", stdin=walk).split()
    latest = {entry.path: entry for _, entry in trees.changes(store, own)}
    for path, entry in latest.items():
        if on_branch.get(path) != (None if entry.mode == trees.DELETED else entry):
            yield path
