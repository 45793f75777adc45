"""What holds for every agent bridge's headless turns, whatever its program does.

A shell script stands in for that program. tests/e2e has the turns of the real ones.
"""

import psutil
import pytest

from tests.bridges.agents.drivers import (
    AGENTS,
    DRIVERS,
    TURN_ROUTES,
    attacher_of,
    install,
    stand_in,
)
from tests.harness import Desk, answer, until

HANDLE = "0badcafe-0000-4000-8000-000000000000"
NETWORK = {"HTTPS_PROXY": "http://127.0.0.1:9", "no_proxy": "127.0.0.1", "SSL_CERT_DIR": "/certs"}

pytestmark = pytest.mark.parametrize("agent", AGENTS)


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    desk = Desk(tmp_path_factory.mktemp("contract"))
    install(desk, turns=TURN_ROUTES)
    desk.env |= NETWORK | {"SSH_AUTH_SOCK": "from-the-daemon"}
    for agent in AGENTS:
        desk.env |= dict.fromkeys(DRIVERS[agent].keys, "from-the-daemon")
        table = {"command": str(desk.user_home / agent), "env": {"FLAVOUR": "from-the-table"}}
        desk.configure(agents={agent: table})
    yield desk.start()
    desk.stop()


@pytest.fixture
def program(desk, agent):
    """Where the agent's program is expected. Nothing is there yet."""
    path = desk.user_home / agent
    path.unlink(missing_ok=True)
    return path


def begin(desk, agent, **order):
    body = {"prompt": "Go on.", "cwd": str(desk.project), **order}
    return desk.connect("POST", f"/turns/{agent}", body)


def turn(desk, agent, **order):
    return answer(begin(desk, agent, **order))[1]


def test_a_missing_program_is_named_in_the_status_and_in_the_result(desk, agent, program):
    problem = desk.get("/status")[attacher_of(agent).program.status_key]["problem"]
    assert f"{program} is not on the daemon's PATH" in problem
    result = turn(desk, agent, handle=HANDLE)
    assert (result["failure"], result["error"], result["handle"]) == ("spawn", problem, HANDLE)


def test_an_old_program_is_never_started(desk, agent, program, tmp_path):
    stand_in(program, f"touch {tmp_path}/started", version="0.0.1")
    result = turn(desk, agent)
    assert result["failure"] == "spawn" and "0.0.1 is too old" in result["error"]
    assert not (tmp_path / "started").exists()


def test_it_gets_the_owners_table_and_the_network_but_no_secret(desk, agent, program, tmp_path):
    stand_in(program, f"env > {tmp_path}/env")
    turn(desk, agent)
    text = (tmp_path / "env").read_text()
    env = dict(line.split("=", 1) for line in text.splitlines())
    wanted = {"FLAVOUR": "from-the-table", "NIGHTDESK_RUN": "night", "PWD": str(desk.project)}
    assert env.items() >= (wanted | NETWORK).items()
    assert "from-the-daemon" not in text


def test_a_program_that_dies_is_quoted_with_its_secrets_masked(desk, agent, program):
    complaint = "echo 'API_TOKEN=plum7tree9otter is out of memory' >&2"
    stand_in(program, f"echo 'A banner'; echo '[1]'; {complaint}; exit 127")
    result = turn(desk, agent, handle=HANDLE)
    assert (result["failure"], result["handle"]) == ("spawn", HANDLE)
    assert "out of memory" in result["error"] and "otter" not in result["error"]


def test_a_program_that_ends_well_but_says_nothing_has_failed(desk, agent, program):
    stand_in(program, "true")
    assert turn(desk, agent)["failure"] in ("spawn", "error")


def test_a_folder_that_is_gone_is_named(desk, agent, program):
    stand_in(program)
    result = turn(desk, agent, cwd=str(desk.project / "gone"))
    assert result["failure"] == "spawn"
    assert "cannot be started" in result["error"] and "gone" in result["error"]


def test_a_cancelled_turn_leaves_no_process(desk, agent, program, tmp_path):
    pid_file = tmp_path / "pid"
    stand_in(program, f"sleep 600 & echo $! > {pid_file}; wait")
    running = begin(desk, agent)
    pid = int(until(lambda: pid_file.exists() and pid_file.read_text(), 30))
    desk.post(f"/turns/{agent}/cancel")
    assert answer(running)[1] == {"cancelled": True}
    assert not psutil.pid_exists(pid)


def test_a_turn_that_a_crash_cut_short_is_closed(desk, agent):
    session = {"session_id": HANDLE, "cwd": str(desk.project)}
    desk.post(
        f"/hooks/{agent}", {**session, "hook_event_name": DRIVERS[agent].prompt}, token="agent"
    )
    who = desk.wait_event("turn.started", agent=agent)["subject"]
    desk.post(f"/turns/{agent}/recover", {"handle": HANDLE, "cwd": str(desk.project)})
    desk.wait_event("turn.ended", subject=who, failure="interrupted")
