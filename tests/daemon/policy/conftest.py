import subprocess

import pytest

from daemon.base.calls import Call
from daemon.base.home import Home
from daemon.config.manifest import discover, protected_paths
from daemon.config.model import Config, CoreSettings, Live
from daemon.policy.model import Asker
from daemon.policy.service import Policy
from tests.daemon.policy.helpers import plant

PROTECTED = ("~/.agent/settings.json", ".agent/settings.json", ".agent/rules")


@pytest.fixture(scope="session")
def verdict():
    """Judges a command or a Call under the given [policy] keys."""
    protected = (*PROTECTED, *protected_paths(discover()))

    def judge(
        call,
        project="/home/user/repo",
        host="",
        denied=(),
        granted=(),
        quick=False,
        scratch=(),
        adopted=(),
        stashes=(),
        run=None,  # a run's own profile
        in_cell=False,
        holder="",
        **settings,
    ):
        live = Live(Config(CoreSettings.model_validate({"policy": settings}), {}, {}, {}))
        policy = Policy(live, lambda *_: tuple(granted), Home.locate(), protected)
        if isinstance(call, str):
            call = Call(kind="shell", command=call, cwd=str(project))
        asker = Asker(
            project=str(project),
            host=host,
            denied_paths=denied,
            scratch=tuple(map(str, scratch)),
            adopted=adopted,
            stashes=stashes,
            profile=run,
            in_cell=in_cell,
            holder=holder,
        )
        return policy.judge(call, asker, quick=quick)

    return judge


@pytest.fixture
def project(tmp_path):
    """A checkout with tracked, untracked and ignored files and some links, beside `outside`."""
    root = tmp_path.resolve() / "project"
    tracked = ("a.txt", "b.txt", "src/a.py", "src/b.py", "docs/a.txt", "app/[id]/page.tsx")
    others = ("notes.md", "my notes.md", "build/log.txt", "app.db", "conf/.env", "new/src/a.py")
    plant(root, {".gitignore": "build/\n*.db\n.env\n", "empty": ""})
    plant(root, {name: f"{name}\n" for name in tracked})
    subprocess.run("git init -q && git add -A", shell=True, cwd=root, check=True)
    plant(root, {name: f"{name}\n" for name in others})
    outside = plant(root.parent / "outside", {"kept": "kept\n", "shared": "shared\n"})
    (root / "links").mkdir()
    (root / "links/out").symlink_to(outside)
    (root / "links/kept").symlink_to(outside / "kept")
    (root / "links/notes").symlink_to("../notes.md")
    (root / "links/src").symlink_to("../src")
    (root / "links/hard").hardlink_to(outside / "shared")
    return root
