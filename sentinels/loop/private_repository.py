"""The repository that a confined run sees in place of the owner's. All of this blocks.

It borrows the owner's objects, which the run can only read, and begins with copies of the rest.
Once it is made, it is the run's: the daemon runs git on it only inside the cell.
"""

import contextlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from daemon.base.errors import Refusal
from daemon.base.text import new_id
from daemon.base.urls import without_credentials
from daemon.execution.anchors import Anchor
from daemon.execution.cell import Cell, remove_tree
from daemon.execution.mounts import Overlay
from sentinels.loop.checkout import config_entry, git, joined, refs, settings
from sentinels.loop.keeping import notes

# None of these names a program, and only a URL can hold a credential.
_COPIED_SETTINGS = (
    r"^(core\.(autocrlf|eol|filemode|symlinks|ignorecase|precomposeunicode|sparsecheckout.*)"
    r"|remote\..*\.(url|pushurl|fetch|promisor)|branch\..*\.(remote|merge)"
    r"|submodule\..*\.(url|active)|pull\.(rebase|ff)|push\.default|init\.defaultbranch)$"
)
_COPIED_FILES = ("HEAD", "index", "shallow", "info/attributes", "info/sparse-checkout")
_BEYOND_PLAIN_FILES = ("reftable", "commondir", "sequencer", "SQUASH_MSG", "MERGE_MSG")


def overlays(cell: Cell) -> list[Overlay]:
    """What puts the private repository in the owner's place. It is made if there is none."""
    if not location(cell).exists():
        _create(cell)
    borrowed = map(Path, json.loads((cell.folder / "borrowed.json").read_text()))
    return [
        Overlay(cell.folder / "pointer", cell.checkout / ".git"),
        Overlay(location(cell), location(cell), writable=True),
        *(Overlay(objects, objects) for objects in borrowed if objects.is_dir()),
    ]


def location(cell: Cell) -> Path:
    return cell.folder / "git"


def set_aside(cell: Cell) -> None:
    """For one that the run has wrecked. The next command gets a new one."""
    location(cell).rename(cell.folder / f"wrecked-{new_id()}.git")


def move_branch(cell: Cell, ref: str, tip: str) -> None:
    """Give it the worktree's own index and the branch's new tip, with no trip into the cell.

    Only while no command runs. Raises Refusal or OSError where that takes git.
    """
    own, index = location(cell), Anchor(cell.checkout).git_dir / "index"
    if any(os.path.lexists(own / name) for name in _BEYOND_PLAIN_FILES):
        raise Refusal("the run's repository is not in its usual state")
    written = index.stat().st_mtime_ns  # by this, git knows which entries it has to doubt
    for name, content in (("index", index.read_bytes()), (ref, f"{tip}\n".encode())):
        draft = own / f"{name}.lock"
        cell.put(draft, content)
        os.utime(draft, ns=(written, written))
        draft.replace(own / name)


def _create(cell: Cell) -> None:
    root = str(cell.checkout)
    draft = cell.folder / "git.draft"
    remove_tree(draft)
    noted = notes.load(root)
    # As they were when the run began, so that whatever differs later is the run's doing.
    objects = copy(root, draft, noted.refs | refs(root, git(root, "symbolic-ref", "HEAD")))
    borrowed = borrowed_folders([objects, *noted.submodules.values()])
    (cell.folder / "borrowed.json").write_text(json.dumps(borrowed))
    (cell.folder / "pointer").write_bytes(os.fsencode(f"gitdir: {location(cell)}\n"))
    draft.rename(location(cell))


def copy(root: str, draft: Path, with_refs: Mapping[str, str]) -> str:
    """Make `draft` such a repository for the checkout `root`. Returns the objects it borrows."""
    asked = [word for name in ("objects", *_COPIED_FILES) for word in ("--git-path", name)]
    answers = git(root, "rev-parse", "--show-object-format", "--path-format=absolute", *asked)
    hashing, objects, *sources = answers.split("\n")
    git("/", "init", "--quiet", "--bare", "--template=", f"--object-format={hashing}", str(draft))
    for folder in ("info", "hooks"):
        (draft / folder).mkdir()
    for name, source in zip(_COPIED_FILES, sources, strict=True):
        with contextlib.suppress(FileNotFoundError):
            shutil.copy2(source, draft / name)  # git needs the index's time as well
    for part in Path(sources[0]).parent.glob("sharedindex.*"):  # of a split index
        shutil.copy2(part, draft)
    (draft / "objects/info/alternates").write_bytes(joined([os.path.realpath(objects)], "\n"))
    (draft / "info/exclude").write_bytes(b"\n".join(_excludes(root)))
    (draft / "config").write_bytes(joined(_config(root, hashing), "\n"))
    _write_refs(root, draft, with_refs)
    return objects


def borrowed_folders(objects: Iterable[str]) -> list[str]:
    """What has to be readable for a repository that borrows from these folders."""
    stores = map(Path, filter(None, objects))
    return sorted({str(folder) for store in stores for folder in _with_alternates(store)})


def _with_alternates(objects: Path, depth: int = 6) -> Iterator[Path]:
    """A folder of objects, and those from which it borrows, as deep as git follows them."""
    yield objects.resolve()
    alternates = objects / "info/alternates"
    if depth and alternates.is_file():
        for line in os.fsdecode(alternates.read_bytes()).splitlines():
            if (objects / line / "pack").is_dir() and line:
                yield from _with_alternates(objects / line, depth - 1)


def _excludes(root: str) -> Iterator[bytes]:
    yield b"__pycache__/\n.venv/\n/node_modules/"  # or `git add -A` would put them in a push
    config_home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    personal = git(root, "config", "--type=path", "core.excludesFile", accept=1)
    shared = git(root, "rev-parse", "--path-format=absolute", "--git-path", "info/exclude")
    for path in (personal or f"{config_home}/git/ignore", shared):
        if os.path.isabs(path):
            with contextlib.suppress(OSError):
                yield Path(path).read_bytes()


def _config(root: str, hashing: str) -> Iterator[str]:
    """`git config` refuses to set a key that stands twice, so only a list is written as one."""
    single = {"core.repositoryformatversion": "0", "core.bare": "false", "gc.auto": "0"}
    if hashing != "sha1":
        single |= {"core.repositoryformatversion": "1", "extensions.objectformat": hashing}
    lists = []
    for key, value in settings(root, _COPIED_SETTINGS):
        if key.startswith("remote.") and not key.endswith(".promisor"):
            lists.append((key, value))
        else:
            single[key] = value
    for key, value in (*single.items(), *lists):
        yield config_entry(key, without_credentials(value))


def _write_refs(root: str, draft: Path, copied: Mapping[str, str]) -> None:
    links = git(root, "for-each-ref", "--format=%(refname) %(symref)", "refs/remotes/*/HEAD")
    for name, _, target in (line.partition(" ") for line in links.split("\n")):
        if target:
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_text(f"ref: {target}\n")
    packed = (f"{commit} {name}" for name, commit in copied.items())
    (draft / "packed-refs").write_bytes(joined(packed, "\n"))
