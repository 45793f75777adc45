import pytest

from daemon.base.calls import Call
from daemon.base.home import Home
from daemon.config.manifest import discover, protected_paths
from daemon.config.model import Config, CoreSettings, Live
from daemon.policy.model import Asker
from daemon.policy.service import Policy

PROTECTED = ("~/.agent/settings.json", ".agent/settings.json", ".agent/rules")


@pytest.fixture(scope="session")
def verdict():
    """Judges a command or a Call under the given [policy] keys."""
    protected = (*PROTECTED, *protected_paths(discover()))

    def judge(
        call, project="/home/user/repo", host="", denied=(), granted=(), quick=False, **settings
    ):
        live = Live(Config(CoreSettings.model_validate({"policy": settings}), {}, {}, {}))
        policy = Policy(live, lambda *_: tuple(granted), Home.locate(), protected)
        if isinstance(call, str):
            call = Call(kind="shell", command=call, cwd=str(project))
        asker = Asker(project=str(project), host=host, denied_paths=denied)
        return policy.judge(call, asker, quick=quick)

    return judge
