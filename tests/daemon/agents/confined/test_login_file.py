"""The owner's login is renewed once, and no refresh token is lost."""

import asyncio
import json

import pytest

from daemon.agents.confined import login_file
from daemon.agents.confined.login_file import LoginFile, Tokens
from daemon.base.errors import Unreachable

NOW = 1000


class Login(LoginFile):
    def __init__(self, path, meanwhile=None):
        super().__init__(path)
        self.spent = []
        self.meanwhile = meanwhile or (lambda: asyncio.sleep(0))

    def tokens(self, content):
        login = content.get("login", {})
        return Tokens(
            access=login.get("a", ""), refresh=login.get("r", ""), expires_at=login.get("e")
        )

    async def renew(self, content):
        self.spent.append(content["login"]["r"])
        await self.meanwhile()
        return {"login": {"a": "new", "r": "next", "e": 9000}}


def stored(path):
    return json.loads(path.read_text())


@pytest.fixture
def file(tmp_path):
    real = tmp_path / "real.json"
    real.write_text(json.dumps({"login": {"a": "old", "r": "first", "e": NOW, "plan": "max"}}))
    real.chmod(0o640)
    (tmp_path / "login.json").symlink_to(real)
    return tmp_path / "login.json"


async def test_many_callers_renew_once_and_a_cancellation_loses_nothing(file):
    async def meanwhile():
        first.cancel()
        file.write_text(json.dumps({**stored(file), "other": "written meanwhile"}))
        await asyncio.sleep(0.01)

    login = Login(file, meanwhile)
    first, *others = [asyncio.create_task(login.current(NOW)) for _ in range(4)]
    assert {content["login"]["a"] for content in await asyncio.gather(*others)} == {"new"}
    await login.current(NOW, rejected="old")
    assert login.spent == ["first"]
    renewed = {"a": "new", "r": "next", "e": 9000, "plan": "max"}
    assert stored(file) == {"login": renewed, "other": "written meanwhile"}
    assert file.is_symlink()
    assert file.stat().st_mode & 0o777 == 0o640


async def test_a_new_login_of_the_owners_is_not_overwritten(file):
    theirs = {"login": {"a": "theirs", "r": "their own", "e": 9000}}

    async def log_in():
        file.write_text(json.dumps(theirs))

    assert (await Login(file, log_in).current(NOW)) == stored(file) == theirs


async def test_a_token_serves_to_its_end_while_the_login_server_is_down(file):
    async def down():
        raise Unreachable("down")

    assert (await Login(file, down).current(NOW - 1))["login"]["a"] == "old"
    with pytest.raises(Unreachable):
        await Login(file, down).current(NOW)


async def test_a_renewal_that_cannot_be_written_is_kept_until_it_can(file, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(login_file, "write_file", full)
        assert (await Login(file).current(NOW))["login"]["a"] == "new"
    later = Login(file)
    await later.current(NOW)
    assert (stored(file)["login"]["r"], later.spent) == ("next", [])
