import os
import shutil

import pytest
from hypothesis import settings

from daemon.base.masking import adopt_secrets, known_secrets
from tests.fakes.telegram_api import FakeTelegram
from tests.harness import AGENT_BIN, Desk
from tests.matrix.phone import MatrixPhone
from tests.matrix.synapse import SYNAPSE_PYTHON, Synapse

AGENTS = ("claude", "codex", "gemini", "opencode")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_secrets():
    """What one test has this process mask must not change the words that another expects."""
    before = known_secrets()
    yield
    adopt_secrets(before)


@pytest.fixture
def desk(tmp_path):
    """A scratch home. Configure it, then call start()."""
    desk = Desk(tmp_path)
    yield desk
    desk.stop()
    if desk.output.exists():
        print(desk.output.read_text()[-6000:])


@pytest.fixture
def phone():
    with FakeTelegram() as telegram:
        yield telegram


@pytest.fixture(scope="session")
def synapse(tmp_path_factory):
    if not SYNAPSE_PYTHON.exists():
        pytest.skip("needs Synapse; add it with `make synapse`")
    with Synapse(tmp_path_factory.mktemp("synapse")) as server:
        yield server


@pytest.fixture
def matrix(synapse):
    """A new owner, bot and room on a real Synapse."""
    with MatrixPhone(synapse) as phone:
        yield phone


def _missing(program):
    # Only the pinned agents count: never one that the developer has installed and logged in to.
    return not ((AGENT_BIN / program).exists() if program in AGENTS else shutil.which(program))


def pytest_runtest_setup(item):
    for marker in item.iter_markers("needs"):
        for program in filter(_missing, marker.args):
            how = "`make agents`" if program in AGENTS else "your system's package manager"
            pytest.skip(f"needs {program}; add it with {how}")


def pytest_terminal_summary(terminalreporter):
    left_out = {}
    for report in terminalreporter.stats.get("skipped", []):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        left_out.setdefault(reason, []).append(report.nodeid.partition("::")[0])
    for reason, files in left_out.items():
        where = ", ".join(sorted(set(files)))
        terminalreporter.write_line(
            f"Left out {len(files)} of the tests ({reason}): {where}", yellow=True
        )


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
