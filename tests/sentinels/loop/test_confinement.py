"""The walls of a confined run, tried by a puppet in the real daemon."""

import pytest

from tests.sentinels.loop.stage import repository


@pytest.fixture
def confined(stage):
    repository(stage.desk.project)
    stage.confine()
    stage.desk.start()
    return stage


def output_of(stage, script, **options):
    run = stage.work({"run": script, "reply": "OUTPUT\nMARKER"}, worktree=True, **options)
    assert run["confined"] and run["history"], run
    return run["history"][0]["reply"]


def test_the_door_leads_only_to_the_runs_own_hooks(confined):
    script = "curl -s http://127.0.0.1:61702/status; ls -a ~ /tmp; id; git status"
    out = output_of(confined, script)
    assert "may only send its agent's hooks" in out
