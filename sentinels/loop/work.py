"""Brings a run's work into the owner's repository. All of this blocks."""

from daemon.execution.cell import Cell
from daemon.plugin import Context, Refusal
from sentinels.loop import branch
from sentinels.loop.checkout import PATIENCE, git, git_data
from sentinels.loop.confinement import cell_of
from sentinels.loop.model import Run
from sentinels.loop.settings import Settings


def keep(context: Context[Settings], run: Run, message: str) -> None:
    """Put all the work on the run's branch. Raises Refusal or OSError."""
    assert run.baseline and run.branch
    root, ref = run.baseline.root, f"refs/heads/{run.branch}"
    cell = cell_of(context, run)
    if cell:
        git(root, "update-ref", "--no-deref", "HEAD", _fetch(cell, run, "HEAD"))
        git(root, "read-tree", "--reset", "HEAD")
    branch.commit(run.baseline, run.branch, run.tip or run.baseline.commit, message)
    if cell:
        _inside(cell, "symbolic-ref", "HEAD", ref)
        _inside(cell, "reset", "--quiet", git(root, "rev-parse", ref))


def bring_in(context: Context[Settings], run: Run, revision: str) -> str:
    """The id of a commit as the run sees it, which the owner's repository then has and keeps.

    It may be called in mid-turn. Raises Refusal, in words for the agent, or OSError.
    """
    if cell := cell_of(context, run):
        commit = _fetch(cell, run, revision)
    else:
        verify = ("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        commit = git(run.workdir, *verify)
    git(run.project, "update-ref", f"refs/nightdesk/{run.id}/outward/{commit}", commit)
    return commit


def _fetch(cell: Cell, run: Run, revision: str) -> str:
    assert run.baseline
    verify = ("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    commit = _inside(cell, *verify).decode().strip()
    wanted = f"{commit}\n^{run.baseline.commit}\n".encode()
    pack = _inside(cell, "pack-objects", "--revs", "--local", "--stdout", stdin=wanted)
    git_data(run.project, "unpack-objects", "--strict", stdin=pack)
    return git(run.project, "rev-parse", "--verify", "--end-of-options", f"{commit}^{{commit}}")


def _inside(cell: Cell, *words: str, stdin: bytes = b"") -> bytes:
    done = cell.capture(["git", *words], stdin=stdin, timeout=PATIENCE)
    if done.returncode:
        raise Refusal(f"git {words[0]} failed: {done.stderr.decode(errors='replace')[-300:]}")
    return done.stdout
