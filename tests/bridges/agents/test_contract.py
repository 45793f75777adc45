"""What holds for every agent bridge without a daemon: its shape, its settings, and attaching."""

import copy
import json
import re
import subprocess
from pathlib import Path

import pytest

from daemon.agents.attach.entries import HookTerms
from daemon.agents.attach.merging import our_hooks
from daemon.config.manifest import read_settings
from daemon.plugin import Attachment, ConfigError, Home, Local
from tests.bridges.agents.drivers import AGENTS, DRIVERS, MANIFESTS, attacher_of, stand_in
from tests.harness import ROOT

COMMON_FILES = {
    *("plugin.toml", "__init__.py", "settings.py", "entries.py", "attach.py"),
    *("calls.py", "hooks.py", "replies.py", "usage.py"),
    *("runner.py", "launch.py", "outcome.py", "commands.py", "own_rules.py"),
}
THEIRS = {"hooks": [{"type": "command", "command": "guard --café"}]}

pytestmark = pytest.mark.parametrize("agent", AGENTS)


def files_of(agent):
    folder = ROOT.joinpath(*MANIFESTS[agent].package.split("."))
    return [path for path in folder.rglob("*") if path.suffix in (".py", ".toml")]


def settings(agent, **table):
    return read_settings(MANIFESTS[agent], table)


@pytest.fixture
def hooks_file(agent, desk, monkeypatch):
    """This process becomes the desk's owner, whose agent is a program that only has a version."""
    monkeypatch.setenv("HOME", str(desk.user_home))
    monkeypatch.chdir(desk.project)
    for variable in MANIFESTS[agent].environment:
        monkeypatch.delenv(variable, raising=False)
    desk.configure(agents={agent: {"command": stand_in(desk.user_home / "program")}})
    path = desk.user_home / DRIVERS[agent].hooks_file
    path.parent.mkdir(parents=True)
    return path


def attach(desk, agent, **options):
    home = Home(desk.home)
    attachment = Attachment(
        home=home,
        settings=Local(home).settings(agent),
        longest_hold=8 * 3600,
        servers={"nightdesk": ["nightdesk", "mcp"]},
        **options,
    )
    return "\n".join(attacher_of(agent).attach(attachment))


def detach(desk, agent):
    home = Home(desk.home)
    return "\n".join(attacher_of(agent).detach(home, Local(home).settings(agent)))


def as_read(desk, agent):
    return attacher_of(agent).hooks_file(Local(Home(desk.home)).settings(agent))


def doctor(desk, agent):
    manifest = MANIFESTS[agent]
    return list(manifest.load(manifest.doctor)(Local(Home(desk.home))))


def fixes(desk, agent, fault):
    return [check.fix for check in doctor(desk, agent) if fault in check.detail]


def test_it_has_a_driver_for_these_tests(agent):
    assert agent in DRIVERS


def test_it_has_the_common_files(agent):
    assert {path.name for path in files_of(agent)} >= COMMON_FILES


def test_it_leaves_polls_and_processes_to_the_kit(agent):
    kits_own = re.compile(r"\.polling|StillWaiting|create_task|subprocess|execution\.process")
    assert [path.name for path in files_of(agent) if kits_own.search(path.read_text())] == []


def test_the_kit_does_not_name_it(agent):
    word = attacher_of(agent).program.product.split()[0].lower()
    kit = (ROOT / "daemon" / "agents").rglob("*.py")
    assert [path.name for path in kit if word in path.read_text().lower()] == []


def test_its_manifest_serves_it_guards_its_hooks_and_can_refuse_a_call(agent):
    manifest = MANIFESTS[agent]
    driver = DRIVERS[agent]
    assert attacher_of(agent).program.name == agent
    assert (manifest.table, manifest.routes) == (f"agents.{agent}", [f"/hooks/{agent}"])
    assert any(Path("~", driver.hooks_file).is_relative_to(path) for path in manifest.protected)
    assert "env" in manifest.announce
    refusal = manifest.refusals[driver.before_call].replace("REASON", '"because"')
    assert driver.refusal(json.loads(refusal)) == "because"


def test_it_needs_no_settings(agent):
    assert settings(agent).command
    assert settings(agent).env == {}


@pytest.mark.parametrize("table", [{"command": ""}, {"env": {"A": 1}}, {"comand": "x"}])
def test_a_wrong_setting_is_named(agent, table):
    with pytest.raises(ConfigError, match=next(iter(table))):
        settings(agent, **table)


def test_the_program_is_sought_on_the_path_that_it_is_started_with(agent, tmp_path):
    program = attacher_of(agent).program
    table = settings(agent, env={"PATH": str(tmp_path)})
    assert f"{table.command} is not on the daemon's PATH" in program.problem(table)
    path = stand_in(tmp_path / table.command)
    assert (program.find(table), program.problem(table)) == (path, "")


def test_a_program_that_needs_node_is_not_enough_without_it(agent, tmp_path):
    table = settings(agent, env={"PATH": str(tmp_path)})
    (tmp_path / table.command).write_text("#!/usr/bin/env node\n")
    (tmp_path / table.command).chmod(0o755)
    assert "node, which" in attacher_of(agent).program.problem(table)


def test_attaching_twice_changes_nothing_and_detaching_leaves_what_is_the_owners(
    agent, desk, hooks_file
):
    event = DRIVERS[agent].before_call
    owners = {"theme": "dark", "hooks": {event: [THEIRS]}}
    is_shared = hooks_file.suffix == ".json"  # otherwise the owner's are in files beside it
    owners_file = hooks_file if is_shared else hooks_file.with_stem("theirs")
    owners_file.write_text(original := json.dumps(owners))
    assert str(hooks_file) in attach(desk, agent)
    once = hooks_file.read_text()
    attach(desk, agent, strict=True)
    attach(desk, agent)
    assert hooks_file.read_text() == once
    assert json.loads(owners_file.read_text())["hooks"][event][0] == THEIRS
    assert {len(hooks) for hooks in our_hooks(as_read(desk, agent).content).values()} == {1}

    assert f"The hooks are removed from {hooks_file}." in detach(desk, agent)
    assert json.loads(owners_file.read_text()) == owners
    if is_shared:
        assert hooks_file.with_suffix(".json.before-nightdesk").read_text() == original
    else:
        assert list(hooks_file.parent.iterdir()) == [owners_file]


def test_detaching_what_was_never_attached_writes_nothing(agent, desk, hooks_file):
    before = set(desk.user_home.rglob("*"))
    assert detach(desk, agent) == "It was not attached."
    assert set(desk.user_home.rglob("*")) == before


@pytest.mark.parametrize("text", ["{ nope", "[]", '{"hooks": 1}', '{"a": NaN}'])
def test_settings_that_cannot_be_read_are_named_and_left_alone(agent, desk, hooks_file, text):
    hooks_file.write_text(text)
    with pytest.raises(ConfigError, match=re.escape(str(hooks_file))):
        attach(desk, agent)
    assert {path: path.read_text() for path in hooks_file.parent.iterdir()} == {hooks_file: text}


@pytest.mark.parametrize(
    ("strict", "away", "status"), [(False, False, 0), (False, True, 2), (True, False, 2)]
)
def test_with_no_hook_client_a_call_is_refused_only_if_strict_or_away(
    agent, desk, strict, away, status
):
    home = Home(desk.home)
    if away:
        home.away.touch()
    entries = attacher_of(agent).entries(HookTerms(home=home, longest_hold=60, strict=strict))
    command = entries[DRIVERS[agent].before_call]["command"]
    done = subprocess.run(command, shell=True, input=b"{}", capture_output=True)
    assert (done.returncode, done.stdout) == (status, b"")


def test_doctor_finds_no_fault_with_an_agent_that_is_not_installed(agent, desk, hooks_file):
    desk.configure(agents={agent: {"command": "no-such-program"}})
    assert [(check.detail, check.fix) for check in doctor(desk, agent)] == [("not installed", "")]


def test_doctor_suggests_attaching(agent, desk, hooks_file):
    [note] = [check for check in doctor(desk, agent) if check.fix]
    assert (note.fix, note.optional) == (f"nightdesk attach {agent}", True)


def test_doctor_names_an_old_program(agent, desk, hooks_file):
    stand_in(desk.user_home / "program", version="0.0.1")
    [fix] = fixes(desk, agent, "0.0.1 is too old")
    assert attacher_of(agent).program.upgrade in fix


def test_doctor_names_hooks_that_give_up_too_soon(agent, desk, hooks_file):
    attach(desk, agent, strict=True)
    assert fixes(desk, agent, "times out before") == []
    desk.configure(approvals={"timeout": "12h"})
    [fix] = fixes(desk, agent, "times out before")
    assert f"nightdesk attach {agent} --strict" in fix


def test_doctor_accepts_hooks_that_outlast_an_approval_and_names_their_time_out_if_not(
    agent, desk, hooks_file
):
    attach(desk, agent)
    desk.configure(approvals={"timeout": f"{8 * 3600 + 30}s"})
    assert fixes(desk, agent, "times out before") == []
    desk.configure(approvals={"timeout": "9h"})
    assert fixes(desk, agent, "their time-out is 8h 1m, but an approval may wait 9h")


def test_doctor_names_a_hook_that_is_missing(agent, desk, hooks_file):
    attach(desk, agent)
    file = as_read(desk, agent)
    file.content = copy.deepcopy(file.content)
    del file.content["hooks"][DRIVERS[agent].before_call]
    file.save()
    [fix] = fixes(desk, agent, f"there is none for {DRIVERS[agent].before_call}")
    assert f"nightdesk attach {agent}" in fix


def test_doctor_names_hooks_that_reach_no_daemon(agent, desk, hooks_file):
    attach(desk, agent)
    [fix] = fixes(desk, agent, "its hooks do not reach the daemon")
    assert "start the daemon" in fix
