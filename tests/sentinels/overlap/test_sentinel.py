import json
from dataclasses import replace

import pytest

from daemon.plugin import Event, events
from sentinels.overlap import Settings
from sentinels.overlap.replay import Replay
from tests.harness import until
from tests.sentinels.activities.topic_files import ref, topic
from tests.sentinels.checkouts import POEM, commit, repository, second_checkout
from tests.sentinels.sessions import Session, notices_about, press, replayed, said

UPLOADS = "Retry multipart uploads with exponential backoff"
INVOICES = "Paginate the invoice listing"
COLOURS = "Darken the sidebar colours"


def after_more_passes(desk):
    """Wait until a whole pass has begun and ended, and a nudge from it would be there."""
    ticks = set()

    def count_ticks():
        ticks.add(desk.get("/status")["flags"]["overlap"]["lastTick"])
        return len(ticks)

    until(lambda: count_ticks() > 3)


def test_same_work_from_shadow_to_mute(desk):
    main = repository(desk.project)
    desk.configure(flags={"overlap": "shadow"}).start()
    first = Session(desk, "a").prompt(UPLOADS)
    later = Session(desk, "b", second_checkout(main, "clone")).prompt(UPLOADS)
    Session(desk, "c", repository(main.with_name("unrelated"))).prompt(UPLOADS)
    desk.wait_event("overlap.nudged", shadow=True)
    assert not desk.notices()
    assert not later.shell("ls").heard

    desk.reconfigure(flags={"overlap": "on"})
    desk.wait_event("overlap.nudged", shadow=False, findings=["same-work"])
    (notice,) = desk.notices()
    assert "shop · claude-code" in notice["title"]
    assert "other · claude-code" in notice["title"]
    assert "backoff" in notice["text"].partition("In common")[2]
    assert "same work" in later.shell("ls").heard
    assert not first.shell("ls").heard

    # Neither a restart, a new wording nor the other finding brings a second nudge.
    desk.kill()
    desk.start()
    later.prompt(INVOICES)
    desk.wait_event("overlap.cleared")
    later.prompt(f"Please {UPLOADS}").write("poem.txt", "b")
    first.write("poem.txt", "a")
    desk.wait_event("overlap.scanned", outcome="conflict")
    desk.wait_event("overlap.suppressed", reason="cooldown", shadow=False)
    press(desk, notice, "Useful")
    press(desk, notice, "Mute this pair")
    desk.wait_event("overlap.suppressed", reason="muted")
    assert [one["id"] for one in desk.notices()] == [notice["id"]]
    flag = desk.get("/flags")["flags"]["overlap"]
    assert (flag["spoke"], flag["wouldHaveSpoken"], flag["useful"]) == (1, 1, 1)
    assert [found["title"] for found in replayed(desk, "overlap")] == [notice["title"]]


def test_worktrees_collide_only_where_git_says_so(desk):
    main = repository(desk.project)
    desk.configure(flags={"overlap": "on"}, overlap={"cadence": 0.3}).start()
    first = Session(desk, "a").prompt(INVOICES).write("poem.txt", POEM.replace("line 2\n", "a\n"))
    later = Session(desk, "b", second_checkout(main)).prompt(COLOURS)
    later.write("poem.txt", POEM.replace("line 17\n", "b\n"))
    after_more_passes(desk)
    desk.wait_event("overlap.scanned", outcome="clean")
    assert not desk.notices()

    (later.cwd / "poem.txt").write_text(POEM.replace("line 2\n", "b\n"))  # as a shell would
    (notice,) = until(desk.notices)
    assert "will conflict" in notice["title"]
    assert "poem.txt" in later.shell("ls").heard
    assert [found["title"] for found in replayed(desk, "overlap")] == [notice["title"]]
    first.end()
    desk.wait_event("overlap.cleared")


def test_one_checkout_collides_only_over_edits_that_are_not_committed(desk):
    main = repository(desk.project)
    desk.configure(flags={"overlap": "on"}, overlap={"cadence": 0.3}).start()
    first = Session(desk, "a").prompt(INVOICES).write("poem.txt", "a")
    desk.wait_event("activity.edited", uncommitted=["poem.txt"])
    commit(main)
    Session(desk, "b").prompt(COLOURS).write("poem.txt", "b")
    desk.wait_event("activity.changed", files=["poem.txt"], focus=COLOURS)
    after_more_passes(desk)
    assert not desk.notices()

    first.write("poem.txt", "a again")
    (notice,) = until(lambda: notices_about(desk, "editing the same file"))
    assert "poem.txt" in notice["text"]


def test_topic_files_are_noticed_without_a_request(desk):
    desk.configure(flags={"overlap": "on"}).start()
    (desk.home / "topic-intent").mkdir()
    for number, goal in enumerate((UPLOADS, INVOICES, UPLOADS), 1):
        (desk.home / f"topic-intent/{number}.json").write_text(topic(ref("goal", goal)))
    assert desk.wait_event("overlap.nudged")["subject"] == "1+3"


def work(ts, name, focus, **changes):
    usual = events.ActivityChanged(
        kind="conversation",
        label=name,
        focus=focus,
        project="shop",
        checkout=f"/{name}",
        since=ts,
        updated=ts,
    )
    detail = replace(usual, **changes).to_detail()
    return Event(ts=ts, event=usual.event, subject=name, conversation=name, detail=detail)


def nudges(*changes):
    return said(Replay(Settings()), changes, until=changes[-1].ts + 7200)


def test_after_the_cooldown_only_new_evidence_speaks():
    pair = (work(0, "a", UPLOADS), work(1, "b", UPLOADS))
    assert len(nudges(*pair, work(5000, "b", f"{UPLOADS}, please"))) == 1
    again = nudges(*pair, work(60, "a", INVOICES), work(61, "b", INVOICES))
    assert ["invoice" in each.text for each in again] == [False, True]
    assert float(again[1].key.partition("@")[2]) > 3600


@pytest.mark.parametrize(
    "changes",
    [
        [work(0, "a", UPLOADS), work(5 * 3600, "b", UPLOADS)],
        [work(0, "a", UPLOADS, live=False), work(1, "b", UPLOADS, checkout="/a")],
        [work(0, "a", UPLOADS, live=False, kind="run"), work(1, "b", UPLOADS, kind="run")],
        [work(0, "a", "continue"), work(1, "b", "continue")],
    ],
    ids=["outside the window", "handed over", "the next run of a job", "no focus"],
)
def test_healthy_work_is_left_alone(changes):
    assert not nudges(*changes)


def test_a_run_is_no_rival_of_the_conversation_that_it_continues_until_that_moves_on():
    task = events.LoopQueued(handed_over="a")
    handed_over = Event(ts=1, event=task.event, subject="b", detail=task.to_detail())
    fork = (work(0, "a", UPLOADS), handed_over, work(5, "b", UPLOADS, kind="run"))
    assert not nudges(*fork)
    assert len(nudges(*fork, work(9, "a", f"Now {UPLOADS}"))) == 1


def edited(ts, name, **changes):
    detail = events.ActivityEdited(**changes).to_detail()
    return Event(ts=ts, event="activity.edited", subject=name, conversation=name, detail=detail)


@pytest.mark.parametrize(
    ("since", "collides"),
    [
        ({"uncommitted": ("other",)}, True),
        ({"committed": ("poem.txt",)}, False),
        ({"dropped": ("poem.txt",)}, False),
        ({"whole": True}, False),
    ],
)
def test_a_file_outlasts_a_silence_until_an_event_says_otherwise(since, collides):
    later = 5 * 3600  # the first has left the window meanwhile
    found = nudges(
        edited(0, "a", whole=True, uncommitted=("poem.txt",)),
        work(0, "a", INVOICES),
        edited(later, "a", **since),
        work(later, "a", INVOICES),
        edited(later, "b", whole=True, uncommitted=("poem.txt",)),
        work(later, "b", COLOURS, checkout="/a"),
    )
    assert ["poem.txt" in each.text for each in found] == [True] * collides


def test_the_files_in_events_of_the_first_release_are_replayed():
    both = {"checkout": "/shop", "files": ("poem.txt", "old"), "uncommitted": ("poem.txt",)}
    (found,) = nudges(work(0, "a", INVOICES, **both), work(1, "b", COLOURS, **both))
    assert found.detail["findings"] == ("same-file",)


def test_each_newcomer_to_a_crowd_is_nudged_once():
    found = nudges(*(work(n, f"a{n}", UPLOADS) for n in range(6)))
    assert [each.conversation for each in found] == ["a1", "a2", "a3", "a4", "a5"]


def test_check_answers_each_board_and_names_a_bad_line(desk):
    activities = [{"id": n, "focus": text} for n, text in enumerate((UPLOADS, COLOURS, UPLOADS))]
    board = json.dumps({"board": "x", "activities": activities})
    lines = f'\ufeff{board}\r\n\r\n{{"board": 2, "activities": []}}\n{{"board": 3}}\n'
    done = desk.cli("overlap", "check", "--stdin", stdin=lines, status=2)
    assert list(map(json.loads, done.stdout.splitlines())) == [
        {"board": "x", "pairs": [[0, 2]]},
        {"board": 2, "pairs": []},
    ]
    assert "line 4, activities" in done.stderr
