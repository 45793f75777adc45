import time

import pytest

from daemon.base.tags import names_a_goal, tags
from sentinels.activities.settings import Settings
from sentinels.activities.topics import Ref, confidence, scan
from tests.harness import until
from tests.sentinels.activities.topic_files import ref, topic
from tests.sentinels.checkouts import repository, second_checkout
from tests.sentinels.sessions import Session

DAY = 86400


def listed(desk):
    return desk.get("/parallel-work/activities", token="agent")


def test_hooks_make_the_list_and_it_outlasts_a_crash(desk):
    main = repository(desk.project)
    desk.start()
    first, second = Session(desk, "a"), Session(desk, "b", second_checkout(main))
    first.prompt("Retry uploads in storage/client.py").write("né w.py", "x").hook("Stop")
    first.prompt("Yes, go ahead please")
    todos = [{"content": "Paginate the invoices", "status": "pending"}]
    second.prompt("go on").call("TodoWrite", {"todos": todos}).hook("Stop")
    reply = listed(desk)
    b, a = reply["activities"]
    assert (reply["count"], reply["runningCount"]) == (2, 1)
    assert a["focus"] == "Retry uploads in storage/client.py"
    assert a["tags"] == ["retry", "uploads", "storage/client.py"]
    assert (a["files"], a["branch"], a["running"]) == (["né w.py"], "trunk", True)
    assert "Paginate the invoices" in b["focus"]
    assert (b["project"], b["branch"], b["running"]) == (a["project"], "other", False)
    status = desk.cli("status").stdout
    assert status.count("Retry uploads") == 1 and f"{a['id']} · files: né w.py" in status

    second.prompt("Translate the checkout page")
    desk.kill()
    after = listed(desk.start())["activities"]
    assert [each["focus"] for each in after] == ["Translate the checkout page", a["focus"]]
    assert after[1]["files"] == a["files"]


def test_topic_files_are_listed_and_a_corrupt_one_is_reported(desk):
    folder = desk.home / "my topics"
    folder.mkdir()
    old_goal, guess = ref("goal", "Old", age=60), ref("goal", "Guess", ("extract-agent", "m", 0.9))
    (folder / "12.json").write_text(topic(old_goal, ref("goal", "Café menu"), guess))
    (folder / "7.json").write_text(topic(ref("decision", "Use SQLite"), ref("fact", "pageSize")))
    (folder / "9.json").write_text("{ half")
    desk.configure(overlap={"intent_dir": "my topics"}).start()
    reply = listed(desk)
    assert [(each["topicId"], each["focus"], each["refCount"]) for each in reply["activities"]] == [
        (7, "Use SQLite", 2),
        (12, "Café menu", 2),
    ]
    assert "9.json" in reply["note"]
    listed(desk)
    (notice,) = desk.notices()
    assert "9.json" in notice["text"]

    (folder / "9.json").write_text(topic())
    (folder / "7.json").unlink()
    assert [each["topicId"] for each in listed(desk)["activities"]] == [9, 12]
    until(lambda: desk.events("activities.recovered") and desk.events("activity.removed"))


def test_a_new_topic_folder_is_taken_up_while_the_daemon_runs(desk):
    (desk.home / "elsewhere").mkdir()
    (desk.home / "elsewhere/3.json").write_text(topic(ref("goal", "Café menu")))
    desk.start().reconfigure(overlap={"intent_dir": "elsewhere"})
    assert desk.wait_event("activity.changed")["subject"] == "3"


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (ref("goal", "", ("extract-user", "m", 0.4), ("user-reref", "m", 0.1)), 0.4),
        (ref("goal", "", ("extract-user", "m", 0.4), ("contradiction", "n", -0.6)), 0),
        (ref("goal", "", *[("user-reref", n, 0.1) for n in range(9)]), 0.3),
        (ref("goal", "", *[("user-affirm", n, 0.3) for n in range(3)]), 0.3),
        (ref("goal", "", *[("extract-agent", n, 0.1) for n in range(9)]), 0.1),
        (ref("goal", "", age=16 * DAY), 0.2),
        (ref("decision", "", age=16 * DAY), 0.4),
    ],
)
def test_confidence_comes_from_the_evidence(given, expected):
    stored = Ref.model_validate(given | {"confidence": 1})
    assert confidence(stored, time.time()) == pytest.approx(expected, abs=0.001)


def test_a_file_with_a_bom_and_crlf_reads_the_same(tmp_path):
    text = topic(ref("goal", "Café"))
    (tmp_path / "1.json").write_text(text)
    (tmp_path / "2.json").write_text(text, "utf-8-sig", newline="\r\n")
    (tmp_path / "3.json").write_text(text.replace('"evidence"', '"other"'))
    plain, windows, broken = scan(tmp_path, {}).values()
    assert plain.topic == windows.topic is not None
    assert broken.problem == "refs.0.evidence: Field required"


def test_generic_words_are_no_tags():
    assert tags("Please fix the tests of a.py, getX and Billing") == ["a.py", "getx", "billing"]


def test_a_tag_has_its_accents_composed():
    assert tags("storage/cafe\u0301.py") == ["storage/café.py"]


def test_a_refs_kind_is_read_in_any_case():
    assert Ref.model_validate(ref(" Goal ", "")).kind == "goal"


def test_generic_words_name_no_goal():
    assert not any(map(names_a_goal, ["continue", "Looks good, commit and push", ""]))
    assert all(map(names_a_goal, ["fix #412", "Paginate invoices"]))


@pytest.mark.parametrize(
    ("table", "folder"),
    [({"intent_dir": "mine", "cadence": "never", "typo": 1}, "mine"), (7, "topic-intent")],
)
def test_a_mistake_in_the_shared_table_does_not_stop_the_list(table, folder):
    assert Settings.model_validate(table).intent_dir == folder
