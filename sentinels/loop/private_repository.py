"""The repository that a confined run sees in place of the owner's. All of this blocks.

It borrows the owner's objects, which the run can only read, and begins with copies of the rest.
Once it is made, it is the run's: the daemon runs git on it only inside the cell.
"""

import contextlib
import json
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from daemon.execution.cell import Cell, remove_tree
from daemon.execution.mounts import Overlay
from sentinels.loop.checkout import git, git_data, joined, names, settings

# None of these names a program, and only a URL can hold a credential.
_COPIED_SETTINGS = (
    r"^(core\.(autocrlf|eol|filemode|symlinks|ignorecase|precomposeunicode|sparsecheckout.*)"
    r"|remote\..*\.(url|pushurl|fetch|promisor)|branch\..*\.(remote|merge)"
    r"|submodule\..*\.(url|active)|pull\.(rebase|ff)|push\.default|init\.defaultbranch)$"
)
_COPIED_FILES = ("HEAD", "index", "shallow", "info/attributes", "info/sparse-checkout")
_COPIED_REFS = ("refs/heads", "refs/tags", "refs/remotes")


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


def without_credentials(url: str) -> str:
    """A user's name stays only for SSH, since over HTTP it may be a token."""
    url = re.sub(r"(?<=://)([^/:@]*)[^/]*@", r"\1@" if url.startswith("ssh") else "", url)
    return url.partition("?")[0] if "://" in url else url


def _create(cell: Cell) -> None:
    root = str(cell.checkout)
    draft = cell.folder / "git.draft"
    remove_tree(draft)
    asked = [word for name in ("objects", *_COPIED_FILES) for word in ("--git-path", name)]
    answers = git(root, "rev-parse", "--show-object-format", "--path-format=absolute", *asked)
    hashing, objects, *sources = answers.split("\n")
    git("/", "init", "--quiet", "--bare", "--template=", f"--object-format={hashing}", str(draft))
    for folder in ("info", "hooks"):
        (draft / folder).mkdir()
    for name, source in zip(_COPIED_FILES, sources, strict=True):
        with contextlib.suppress(FileNotFoundError):
            shutil.copy2(source, draft / name)  # git needs the index's time as well
    (draft / "objects/info/alternates").write_bytes(joined([os.path.realpath(objects)], "\n"))
    (draft / "info/exclude").write_bytes(b"\n".join(_excludes(root)))
    with (draft / "config").open("ab") as config:
        config.write(joined(_config(root), "\n"))
    _copy_refs(root, draft)
    borrowed = sorted({str(folder) for folder in _with_alternates(Path(objects))})
    (cell.folder / "borrowed.json").write_text(json.dumps(borrowed))
    (cell.folder / "pointer").write_bytes(os.fsencode(f"gitdir: {location(cell)}\n"))
    draft.rename(location(cell))


def _with_alternates(objects: Path, depth: int = 6) -> Iterator[Path]:
    """A folder of objects, and those from which it borrows, as deep as git follows them."""
    yield objects.resolve()
    alternates = objects / "info/alternates"
    if depth and alternates.is_file():
        for line in os.fsdecode(alternates.read_bytes()).splitlines():
            if (objects / line / "pack").is_dir() and line:
                yield from _with_alternates(objects / line, depth - 1)


def _excludes(root: str) -> Iterator[bytes]:
    config_home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    personal = git(root, "config", "--type=path", "core.excludesFile", accept=1)
    shared = git(root, "rev-parse", "--path-format=absolute", "--git-path", "info/exclude")
    for path in (personal or f"{config_home}/git/ignore", shared):
        if os.path.isabs(path):
            with contextlib.suppress(OSError):
                yield Path(path).read_bytes()


def _config(root: str) -> Iterator[str]:
    yield "[core]\n\tbare = false\n[gc]\n\tauto = 0"
    for key, value in settings(root, _COPIED_SETTINGS):
        section, *middle, name = key.split(".")
        heading = f"{section} {_quoted('.'.join(middle))}" if middle else section
        yield f"[{heading}]\n\t{name} = {_quoted(without_credentials(value))}"


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def _copy_refs(root: str, draft: Path) -> None:
    form = "--format=%(objectname) %(refname) %(symref)"
    packed = []
    for line in names(git_data(root, "for-each-ref", form, *_COPIED_REFS).replace(b"\n", b"\0")):
        commit, name, target = line.split(" ")
        if target:
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(os.fsencode(f"ref: {target}\n"))
        else:
            packed.append(f"{commit} {name}")
    (draft / "packed-refs").write_bytes(joined(packed, "\n"))
