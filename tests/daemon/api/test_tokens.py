"""What a named token may see, and for how long."""

import pytest

from tests.harness import answer


def test_a_named_token_sees_only_its_own_until_it_is_revoked(desk):
    desk.start()
    token = desk.cli("token", "add", "laptop").stdout.strip()
    body = {"tool": "shell", "command": "rm x", "cwd": "/srv/app", "key": "k"}
    own, other = desk.post("/approvals", body, token=token), desk.ask("rm y", key="k")
    assert "on laptop" in own["title"]
    assert desk.http("GET", f"/approvals/{other['id']}", token=token)[0] == 404
    assert desk.http("GET", f"/approvals/{own['id']}", token="agent")[0] == 404
    assert not any(token.encode() in path.read_bytes() for path in desk.home.glob("state.db*"))
    poll = desk.connect("GET", f"/approvals/{own['id']}?wait=60", token=token)
    desk.cli("token", "revoke", "laptop")
    with pytest.raises(ConnectionError):
        answer(poll)
    assert desk.http("GET", "/whoami", token=token)[0] == 401
