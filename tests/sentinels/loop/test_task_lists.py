"""Markdown lists of tasks, and the route that queues them."""

import random

import pytest

from daemon.plugin import Invalid
from sentinels.loop.backlog.task_lists import LONGEST_LIST, MOST_TASKS, read
from tests.sentinels.loop.stage import git, repository

EVENING = """\
---
tags:
- shop
---
# Tonight

Keep the commits small,
please.

- [ ] Fix the basket
  It loses items:
  - [x] on reload
  - on login

  ```make
  test:
  \t./run - all
  ```
- [x] Update the logo
  - [ ] and the icon
- ~~Rewrite it in Rust~~ (not now)
<!--
- Drop the database
-->
- [ ]
* * *
```
- an example
```
Docs
----
1. Describe the `--dry-run` flag, which
nobody knows

## Done
- Rename the shop
"""


def goals(text):
    return [task.goal for task in read(text).tasks]


def test_a_list_gives_its_open_items_and_says_what_it_passed_over():
    found = read(EVENING)
    assert [(task.line, task.goal) for task in found.tasks] == [
        (
            10,
            "Fix the basket\nIt loses items:\n- [x] on reload\n- on login\n\n"
            "```make\ntest:\n\t./run - all\n```",
        ),
        (32, "Describe the `--dry-run` flag, which\nnobody knows"),
    ]
    assert [(each.line, each.why, each.text) for each in found.skipped] == [
        (7, "not in a list", "Keep the commits small,"),
        (19, "ticked", "Update the logo"),
        (21, "struck out", "~~Rewrite it in Rust~~ (not now)"),
        (25, "empty", "- [ ]"),
        (27, "not in a list", "``` - an example ```"),
        (36, "ticked", "Rename the shop"),
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("- a\n - b\n- c", ["a", "b", "c"]),
        ("    - a\n- b", ["a", "b"]),
        (" 9. a\n10. b", ["a", "b"]),
        ("1. a\n  2. b\n3. c", ["a", "b", "c"]),
        ("1. a\n  1. x\n  2. y\n2. b", ["a\n1. x\n2. y", "b"]),
        ("1. a\n - x\n2. b", ["a\n- x", "b"]),
        ("1. Fix:\n- x\n- y\n2. b\n- c", ["Fix:\n- x\n- y", "b", "c"]),
        ("Front:\n  - a\nBack:\n  - b\n**Docs**\n- c", ["a", "b", "c"]),
        ("---\n- a\n---\n- b", ["a", "b"]),
        ("*Soon*\n\n1.5 hours\n\n--force\n\n+1\n\n- a", ["a"]),
        (
            "- [x](http://x.invalid) is down\n- [WIP] b",
            ["[x](http://x.invalid) is down", "[WIP] b"],
        ),
        ("- ~~Redis~~ SQLite\n- ~~a~~ and ~~b~~ c", ["~~Redis~~ SQLite", "~~a~~ and ~~b~~ c"]),
        ("☐ a\n☑ b\n- ✅ c\n- [-] d\n- [ X ] e", ["a"]),
        ("- Run:\n\n```\nif a:\n    b\n```\n- c", ["Run:\n\n```\nif a:\n    b\n```", "c"]),
        ("- a\n  ```\n- old\n  new\n  ```", ["a\n  ```\n- old\n  new\n  ```"]),
        ("- a\n  ````\n  ```\n  ````\n- b", ["a\n````\n```\n````", "b"]),
        ("-\n  a\n- b\n#12 has more", ["a", "b\n#12 has more"]),
    ],
)
def test_lists_as_people_write_them(text, expected):
    assert goals(text) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" \n", "holds no task"),
        ("# Tonight\nFix the basket\nFix the logo", "line 2 is 'Fix the basket'"),
        ("Tonight:\n- [x] a", "line 2 is ticked"),
        ("```\n- a\n```", "outside any code fence"),
        ("- a\n  ```\n- b", "line 2: this code fence is never closed"),
        ("- a\n<!-- later\n- b", "line 2: this comment is never closed"),
        ("- a\n- [/] b", r"line 2: is a task that is marked \[/\]"),
        ("- a\n-\0 \0b", "line 2 holds a NUL"),
        ("- a\n" * (MOST_TASKS + 1), "line 2001: a list holds at most 2,000 tasks"),
        ("- " + "a" * LONGEST_LIST, "limit of 500,000 characters"),
    ],
    ids=lambda value: value[:20],
)
def test_a_list_that_is_unclear_is_refused_with_the_cause(text, cause):
    with pytest.raises(Invalid, match=cause):
        read(text)


def test_however_a_list_is_written_its_tasks_come_back():
    details = (
        [],
        ["More words."],
        ["- one", "  - two", "1. three"],
        ["", "A paragraph.", "", "# Not a heading"],
        ["```", "- [x] code", "", "\tindented", "```"],
    )
    between = ([], [], [""], ["", "## More"], ["<!--", "- no", "-->"], ["", "Prose.", ""], ["___"])
    for seed in range(300):
        pick = random.Random(seed).choice
        margin, step = pick(["", "  ", "    ", "\t"]), pick(["  ", "    ", "\t", "\xa0\xa0"])
        lines, wanted, ticked = [], [], []
        for number in range(1, pick(range(2, 9))):
            marker = pick(["-", "*", "+", "•", f"{number}.", f"{number})", ""])
            box = pick(["[ ]", "[]", *["[x]"] * (number > 1), *[""] * 3 * bool(marker)])
            space, title, detail = pick([" ", "", "\t", "\xa0"]), f"Do café {seed}", pick(details)
            lines.append(margin + space.join(filter(None, (marker, box, title))) + pick(["", " "]))
            if box == "[x]":
                ticked.append(len(lines))
            else:
                wanted.append("\n".join([title, *detail]))
            lines += [line and margin + step + line for line in detail] + pick(between)
        found = read(pick(["", "\ufeff"]) + pick(["\n", "\r\n", "\r"]).join(lines))
        assert [task.goal for task in found.tasks] == wanted, seed
        assert [each.line for each in found.skipped if each.why == "ticked"] == ticked, seed


def test_a_list_is_queued_whole_and_in_order_or_not_at_all(desk, stage):
    repository(desk.project)
    git(desk.project, "branch", "next")
    desk.start()
    desk.http("POST", "/desk/pause")

    def add(text, **options):
        return desk.http("POST", "/loop/tasks", {"text": text, "cwd": str(desk.project), **options})

    for refused in (add("- a\n- b\n```"), add("- a", base="gone"), add("- a", **{"from": "c1"})):
        assert refused[0] == 400, refused
    assert desk.get("/loop/runs")["runs"] == []

    wanted = [f"Task {number}" for number in range(200)]
    text = "- [x] Old\n" + "".join(f"- {goal}\n" for goal in wanted)
    status, reply = add(text, base="next", check="true")
    assert status == 202, reply
    assert reply["skipped"] == [{"line": 1, "why": "ticked", "text": "Old"}]
    queue = sorted(desk.get("/loop/runs")["runs"], key=lambda run: run["position"])
    assert reply["runs"] == [
        {"runId": run["runId"], "status": "queued", "goal": goal}
        for run, goal in zip(queue, wanted, strict=True)
    ]
    assert [(run["goal"], run["base"], run["check"], run["branch"]) for run in queue] == [
        (goal, "next", "true", f"nightdesk/{run['runId']}")
        for run, goal in zip(queue, wanted, strict=True)
    ]
    assert len({run["worktree"] for run in queue}) == len(wanted)
