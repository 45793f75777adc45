import json
from datetime import UTC

from daemon.base.backlog import EndedRun, RunRemark, Task
from daemon.plugin import Event
from sentinels.night.passages import as_lines, as_notices
from sentinels.night.report import digest, layout, runs
from sentinels.night.report.reading import Night
from tests.harness import until
from tests.sentinels.loop.stage import Stage, git, repository

WEAKENED = RunRemark(kind="tests-weakened", text="It skips test_total.")


def ended(number, **fields):
    usual = {
        "id": f"r{number}",
        "goal": f"Mend part {number} of the shop " + "🛒" * 60,
        "project": "/shop",
        "agent": "codex",
        "stop_reason": "done",
        "branch": f"nightdesk/r{number}",
        "diffstat": "1 file changed, 2 insertions(+)",
        "commands": [f"nightdesk loop merge r{number}"],
    }
    return EndedRun(**usual | fields)


def task(number, **fields):
    return Task(id=f"t{number}", goal=f"Task {number}", project="/shop", agent="codex", **fields)


def laid_out(over=(), tasks=(), events=(), whole=False):
    ends = [Event(ts=1, event="loop.ended", subject=run.id) for run in over]
    night = Night(since=0, until=9, events=[*ends, *events], runs=list(over), tasks=list(tasks))
    return layout.passages(digest.digest(night), UTC, whole=whole)


def test_forty_runs_are_whole_in_messages_that_telegram_takes_each_with_its_button():
    over = [ended(n, stop_reason="done" if n % 5 else "stalled") for n in range(39)]
    over.insert(20, ended(39, warnings=[WEAKENED]))
    noise = [
        Event(ts=1, event="run.ended", after="failed", detail={"job": str(n)}) for n in range(30)
    ]
    notices = as_notices(laid_out(over, events=noise))

    buttons = [(notice, button) for notice in notices for (button,) in notice.buttons]
    assert sorted(button.id for _, button in buttons) == sorted(run.id for run in over)
    for notice, button in buttons:
        assert (button.plugin, button.action) == ("loop", "review")
        assert f"Mend part {button.id[1:]} " in notice.text
    for notice in notices:
        assert len(f"{notice.title}\n\n{notice.text}".encode("utf-16-le")) // 2 < 4096
        assert notice.text.startswith(("Failed", "To review"))
    lines = "\n".join(notice.text for notice in notices).splitlines()
    first = lines.index("To review") + 1
    assert lines[first].endswith(" — done, but tests were weakened")
    assert lines[first + 2] == "  ⚠ It skips test_total."
    assert "Failed (10 of 30)" in lines[first:]


def test_past_the_bound_the_rest_is_counted_and_all_shows_it():
    over = [ended(n) for n in range(70)]
    lines = as_lines(laid_out(over))
    assert (lines[1], lines[-1]) == ("To review (50 of 70)", "The rest: nightdesk report --all")
    assert "\n".join(as_lines(laid_out(over, whole=True))).count("loop merge") == 70


def test_tasks_are_counted_by_cause_and_those_for_the_owner_come_first():
    tasks = [task(0, status="running"), task(1, status="paused", wait="paused: no quota", until=8)]
    tasks += [task(n, wait="daily_usd is reached", until=8) for n in range(2, 9)]
    tasks += [task(n, wait="codex needs a login", stuck=True) for n in range(9, 12)]
    tasks += [task(12, wait="held", stuck=True, release="nightdesk loop release t12")]
    assert as_lines(laid_out(tasks=tasks))[1:] == [
        "Waits for you",
        "• 3 tasks: codex needs a login",
        "• Task 12 — held",
        "  nightdesk loop release t12 · nightdesk loop stop t12",
        "Still to do: 2 under way, 7 queued",
        "• Task 0 — under way",
        "• Task 1 — paused: no quota",
        "• 7 tasks: daily_usd is reached",
    ]


def test_a_restart_is_one_line():
    outage = Event(ts=1, event="gate.outage", detail={"seconds": 7, "away": True, "refused": 2})
    report = digest.digest(Night(since=0, until=9, events=[outage], deaths=1))
    assert as_lines(layout.passages(report, UTC))[1:] == [
        "Failed",
        "• nightdesk: died and was started again, 1 time, down for 7s, 2 calls refused",
    ]


def test_a_goal_or_a_warning_cannot_pose_as_a_line_or_restyle_the_terminal():
    forged = "a\nTo review\x1b[2J"
    run = ended(1, goal=forged, warnings=[RunRemark(kind="conflict", text=forged)])
    lines = as_lines(laid_out([run]))
    assert lines.count("To review") == 1 and "\x1b" not in "".join(lines)


def test_from_events_alone_a_run_is_told_once_as_it_last_stood():
    def event(name, run, after=None, **detail):
        return Event(ts=1, event=f"loop.{name}", subject=run, after=after, detail=detail)

    work = {"branch": "b", "diffstat": "1 file changed"}
    found = runs.from_events(
        [
            *(event("ended", run, goal=run, stopReason="stalled", **work) for run in "abc"),
            event("continued", "a"),
            event("continued", "b"),
            event("ended", "a", goal="a", stopReason="done", warnings=["tests-weakened"], **work),
            event("landed", "c", "dropped"),
        ]
    )
    lines = [line for line in as_lines(laid_out(found.values()))[1:] if line[0] != " "]
    assert lines == [
        "To review",
        "• a — done, but tests were weakened",
        "Finished",
        "• c — dropped (stalled)",
    ]


def test_the_report_follows_runs_from_the_queue_to_their_landing(desk, phone):
    stage = Stage(desk)
    repository(desk.project)
    desk.use_telegram(phone).configure(night={"report_at": "off"}).start()
    stage.script(*({"run": f"echo a >{name}", "tokens": [1]} for name in ("a", "b", "c")))
    good = stage.add("Make the tests pass", check="test -e a")
    bad = stage.add("Add the till", check="test -e c", maxTurns=1)
    later = stage.add("Print receipts", after=bad, check="true")
    cancelled = stage.add("Never mind", after=bad)
    desk.cli("loop", "stop", cancelled)
    stage.wait(good), stage.wait(bad)

    lines = desk.cli("report").stdout.splitlines()
    headings = [line for line in lines[1:] if line[0] not in "• "]
    assert headings == ["Waits for you", "Failed runs", "To review", "Finished"]
    assert lines[2].startswith("• Print receipts — waits for") and f"release {later}" in lines[3]
    at = lines.index("• Make the tests pass — done")
    facts = f"  shop · check passes · $1.00 · 1 file +1 −0 · nightdesk/{good} → main"
    assert lines[at + 1] == facts and f"nightdesk loop merge {good}" in lines[at + 2]
    assert f"loop merge {bad}" not in "".join(lines) and lines[-1] == "• Never mind — cancelled"

    phone.send_text("/report")
    message = phone.wait_message("Failed runs", timeout=60)
    assert message.labels == ["Print receipts", "Add the till", "Make the tests pass"]
    assert "• Make the tests pass — done" in message.text and "nightdesk loop" not in message.text

    phone.tap("Make the tests pass", message_id=message.message_id)
    phone.wait_for(
        lambda card: (
            card.message_id > message.message_id and good in card.text and "Merge" in card.labels
        ),
        timeout=60,
    )

    assert stage.act(bad, "continue", text="Try c")[0] < 300
    until(lambda: stage.run(later)["status"] == "ended", 120)
    report = desk.get("/report")
    assert (report["failed"], report["waiting"]) == ([], [])
    assert "\n".join(report["summary"]).count("• Add the till") == 1

    long_after = json.loads(desk.cli("report", "--last", "0", "--json").stdout)
    assert {good, bad} <= {item["run"] for item in long_after["review"]}
    assert long_after["finished"] == []

    git(desk.project, "merge", "-q", f"nightdesk/{good}")
    report = desk.get("/report")
    assert good not in [item["run"] for item in report["review"]]
    assert "• Make the tests pass — merged (done)" in report["summary"]
