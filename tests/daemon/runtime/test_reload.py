"""A config file that is missing, empty or no file at all loosens nothing."""

import os

import pytest

from tests.harness import until


@pytest.mark.parametrize("name", ["config.toml", ".env"])
@pytest.mark.parametrize("content", [None, "", "\ufeff\r\n"])
def test_settings_stay_while_their_file_is_missing_or_empty(desk, name, content):
    (desk.home / ".env").write_text('NIGHTDESK_POLICY__ASK=["make *"]\n')
    desk.configure(policy={"deny": ["terraform *"]}).start()
    path = desk.home / name
    saved = path.read_text()
    path.unlink()
    if content is not None:
        path.write_text(content)
    assert "missing or empty" in until(lambda: desk.get("/status")["configError"])
    assert desk.ask("terraform apply")["status"] == "denied"
    assert "your rule" in desk.ask("make")["why"]
    assert desk.http("POST", "/flags/stall", {"mode": "on"})[0] == 400
    path.write_text(saved)
    until(lambda: not desk.get("/status")["configError"])
    assert not desk.events("config.loosened")


def test_a_start_without_the_config_is_fresh_at_the_desk_and_refused_while_away(desk):
    desk.configure(policy={"deny": ["terraform *"]}).start().cli("away")
    desk.stop()
    (desk.home / "config.toml").unlink()
    desk.env["NIGHTDESK_SERVER__PORT"] = "0"
    assert "missing or empty" in desk.cli("run", status=1).stderr
    desk.cli("back")
    assert desk.start().ask("terraform apply")["status"] == "pending"
    desk.wait_event("config.loosened")


@pytest.mark.parametrize("name", ["config.toml", ".env"])
def test_a_named_pipe_in_place_of_a_file_is_refused_at_once(desk, name):
    (desk.home / name).unlink(missing_ok=True)
    os.mkfifo(desk.home / name)
    assert "a pipe or a device" in desk.cli("run", status=2).stderr
