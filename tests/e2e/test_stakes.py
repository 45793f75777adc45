"""Cards that say what is at stake, with the real CLI, the real daemon and the phone."""

import pytest

from tests import checkouts
from tests.e2e.claude_cli import attach, card, closed, finish, headless, reply, scripted, shell

pytestmark = pytest.mark.needs("claude")


def test_the_phone_shows_the_stakes_and_only_the_script_that_it_showed_runs(desk, phone):
    project = checkouts.make_project(desk.project)
    checkouts.shell(
        project,
        "git init -q --bare ../hub; git remote add origin ../hub; git push -qu origin main; "
        "git commit -qam 'Mend the upload'; echo 'touch first' > go.sh",
    )
    steps = [shell("git push"), shell("rm -r src build"), shell("sh go.sh"), reply("Done.")]
    with scripted(desk, steps):
        attach(desk, phone)
        desk.cli("away")
        with headless(desk) as claude:
            push = card(phone, "Pushes to origin, at ../hub\nSends 1 commit to main:")
            assert "“Mend the upload”" in push.text
            phone.tap("Allow", message_id=push.message_id)

            delete = card(phone, "Deletes 2 files (78 B)")
            assert "cannot be restored (ignored by git): build/out" in delete.text
            assert "1 of them can be restored from the checkpoint" in delete.text
            phone.tap("Deny", message_id=delete.message_id)

            first = card(phone, "│ touch first")
            (project / "go.sh").write_text("touch second\n")
            phone.tap("Allow", message_id=first.message_id)
            closed(phone, first, "Nothing ran.")
            second = card(phone, "│ touch second")
            assert not (project / "second").exists()
            assert desk.wait_pending()["stakes"] == ["Runs go.sh (1 line):\n│ touch second"]
            phone.tap("Allow", message_id=second.message_id)
            assert finish(claude)["result"] == "Done."
    assert (project / "second").exists() and not (project / "first").exists()
    assert checkouts.shell(project, "git -C ../hub log -1 --format=%s main") == "Mend the upload\n"
