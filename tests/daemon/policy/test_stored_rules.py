"""Rules from an earlier release's cards, of a kind that is no longer offered."""

import contextlib
import json
import sqlite3

TITLE = "allowed more than they appeared to"


def test_they_stop_matching_and_the_owner_is_told_once(desk):
    desk.start()
    project = desk.ask("mytool")["project"]
    desk.stop()
    with contextlib.closing(sqlite3.connect(desk.home / "state.db")) as db, db:
        for number, rule in enumerate(["python3 -", "Tool(PowerShell)", "python3 a.py"]):
            db.execute(
                "INSERT INTO rules VALUES (?, 'project', '', ?, ?, 1, '')", (number, project, rule)
            )
        detail = json.dumps({"project": project, "rules": ["python3 -", "bash a.sh"], "by": "cli"})
        for _ in range(3):
            db.execute(
                "INSERT INTO events (ts, source, event, subject, shadow, sentinel, detail) "
                "VALUES (strftime('%s'), 'approvals', 'approval.decided', 'a', 0, 0, ?)",
                (detail,),
            )
    for _ in range(2):
        desk.stop()
        desk.start()
        assert desk.ask("python3 - <<'E'\nprint(1)\nE")["status"] == "pending"
        assert desk.ask("python3 a.py")["status"] == "allowed"
    (told,) = [str(notice) for notice in desk.notices() if TITLE in str(notice)]
    assert "python3 -" in told and "Tool(PowerShell)" in told and "a.py" not in told
    suggested = json.loads(desk.cli("policy", "suggest", "--json").stdout)["suggestions"]
    assert [each["rule"] for each in suggested] == ["bash a.sh"]
