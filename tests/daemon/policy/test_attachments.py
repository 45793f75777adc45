"""An agent reads what the owner has sent to it, and nothing else of nightdesk's."""

import pytest

from daemon.base import attachments
from daemon.base.calls import Call
from daemon.base.home import Home


@pytest.fixture
def sent(tmp_path, monkeypatch):
    """The path of a file that run `a` was sent."""
    monkeypatch.setenv("NIGHTDESK_HOME", str(tmp_path / ".nightdesk"))
    home = Home.locate()
    words = attachments.keep(home, "", [("credentials.json", b"{}")])
    attachments.deliver(home, words, "run-a")
    return next(attachments.folder(home, "run-a").iterdir())


def test_only_its_holder_reads_it_unasked(verdict, sent):
    read = Call(kind="read", tool="Read", paths=(str(sent),), cwd="/home/user/repo")
    for call in (read, f"cat {sent}", f"grep x {sent}", f"head {sent.parent}/*.json"):
        assert verdict(call, holder="run-a").verdict == "allow", call
        assert verdict(call, holder="run-b").firm and verdict(call).firm, call
    code = f"python3 -c \"print(open('{sent}').read())\""
    assert not verdict(code, holder="run-a").firm and verdict(code, holder="run-b").firm
    assert verdict(read, holder="run-a", deny=["Read(//**/*.json)"]).verdict == "deny"


def test_its_folder_leads_nowhere_else(verdict, sent):
    (sent.parent / "link").symlink_to(Home.locate().root / "owner.token")
    for command in (
        f"cat {sent.parent}/../../../.nightdesk/state.db",
        f"cat {sent.parent}/link",
        f"cat {sent.parent.parent}/*/*",
        f"grep -r x {sent.parent.parent}",
        f"echo x > {sent.parent}/notes",
        f"rm {sent}",
    ):
        assert verdict(command, holder="run-a").firm, command


def test_no_code_and_no_other_folder_passes_by_its_name(verdict, sent, tmp_path):
    for path, holder in (
        (f"{sent.parent}/../run-b/photo.jpg", "run-a"),
        (f"{sent.parent.parent}//run-b/photo.jpg", ""),
    ):
        assert verdict(f"python3 -c \"print(open('{path}').read())\"", holder=holder).firm, path
    elsewhere = f"/{attachments.FOLDER}/run-a/id_rsa"
    assert verdict(f"cat {elsewhere}", holder="run-a", host="laptop").verdict != "allow"
