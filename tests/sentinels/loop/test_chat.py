import pytest

from daemon.plugin import Invalid
from sentinels.loop.cards import failure_lines
from sentinels.loop.phone import typed
from sentinels.loop.phone.adding import is_list
from sentinels.loop.phone.requests import read_request
from sentinels.loop.phone.taps import read_reply
from tests.harness import until

AGENTS = ("claude-code", "codex", "gemini-cli")
PROJECTS = ("/src/Shop", "/src/api", "/old/api")


def read(text, cwd=""):
    return read_request(text, AGENTS, PROJECTS, "claude-code", cwd)


@pytest.mark.parametrize(
    ("text", "agent", "cwd", "goal"),
    [
        ("shop fix it", "claude-code", "/src/Shop", "fix it"),
        ("Gemini ~/x fix\nall of it", "gemini-cli", "~/x", "fix\nall of it"),
        ("codex “/my café” fix it", "codex", "/my café", "fix it"),
        ("fix the shop", "claude-code", "/usual", "fix the shop"),
    ],
)
def test_the_agent_and_the_project_come_before_the_goal(text, agent, cwd, goal):
    request = read(text, "/usual")
    assert (request.agent, request.cwd, request.goal.strip()) == (agent, cwd, goal)


def test_options_stand_on_lines_of_their_own():
    request = read("shop fix the check: it is slow\nCheck: make test\nusd: $2.5\nworktree: yes")
    assert request.goal.strip() == "fix the check: it is slow"
    assert (request.check, request.max_usd, request.worktree) == ("make test", 2.5, True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("api fix", "/old/api"), ("fix it", "Shop"), ("shop fix\nturns: many", "integer")],
)
def test_what_is_unclear_starts_nothing(text, cause):
    with pytest.raises(Invalid, match=cause):
        read(text)


def test_a_task_that_follows_something_needs_no_project():
    text = "Dry it\nAfter: abc234\nbase: next"
    task = read_request(text, AGENTS, PROJECTS, cwd="/usual", queue=True)
    assert (task.agent, task.cwd, task.after, task.base) == (None, None, "abc234", "next")
    assert read(text, "/usual").goal == text


@pytest.mark.parametrize(
    ("goal", "expected"),
    [
        ("\n- Paint\n- Dry", True),
        ("# Tonight\n\n  1. Paint\n  2. Dry", True),
        ("[x] Paint\n[ ] Dry", True),
        ("Paint the shop:\n- the door\n- the sign", False),
        ("--verbose is broken", False),
        ("```\n- Paint\n```", False),
        ("", False),
    ],
)
def test_points_below_a_sentence_are_not_a_list_of_tasks(goal, expected):
    assert is_list(goal) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Drop 4R7XTS", ("drop", "4r7xts", "")),
        ("merge run nightdesk/abcdef.", ("merge", "abcdef", "")),
        ("continue abcdef in\nblue", ("continue", "abcdef", "in\nblue")),
        ("continue abcdeg in blue", ("continue", "abcdeg", "in blue")),
        ("steer 4r7xts left", ("steer", "4r7xts", "left")),
        ("show 4r7x", ("show", "4r7x", "")),
        ("abcdef", ("show", "abcdef", "")),
        ("merge the two parsers", None),
        ("merge branch next", None),
        ("drop python2 support", None),
        ("publish docs", None),
        ("fix abcdef", None),
    ],
)
def test_a_verb_with_a_runs_id_is_no_goal(text, expected):
    assert typed.read(text, {"abcdef"}) == (expected and typed.Typed(*expected))


@pytest.mark.parametrize(
    "text", ["stauts", "mrege 4r7xts", "stop all runs", "Show me the queue!", "lsit all", "?"]
)
def test_what_looks_like_a_command_is_no_goal(text):
    assert typed.may_be_a_command(text)


@pytest.mark.parametrize("text", ["merge the two parsers", "Show a spinner", "publish docs"])
def test_a_goal_may_begin_with_a_verb(text):
    assert not typed.may_be_a_command(text)


def test_a_failed_check_is_shown_by_the_lines_that_name_the_failure():
    output = ["ok 1 - adds", "not ok 2 - totals", *["  at stack"] * 30, *"abcdefgh"]
    assert failure_lines("\n".join(output), 9) == [
        "| not ok 2 - totals",
        "| …",
        "| f",
        "| g",
        "| h",
    ]
    assert failure_lines("\n".join("abcd"), 3) == ["| b", "| c", "| d"]


def test_a_reply_can_set_a_new_cap():
    assert read_reply("Try again\nUSD: $10") == ("Try again", 10)
    assert read_reply("usd: 2.5") == ("Go on.", 2.5)
    assert read_reply("Show the usd: sign") == ("Show the usd: sign", None)
    for amount in ("lots", "-1", "inf", "nan", ""):
        with pytest.raises(Invalid, match="not an amount"):
            read_reply(f"Try again\nusd: {amount}")


@pytest.mark.needs("bwrap")
def test_a_run_is_started_steered_and_stopped_from_the_phone(desk, stage, phone):
    desk.use_telegram(phone).start()
    stage.script(
        {"run": "until test -e go; do sleep .1; done", "tokens": [2], "reply": "<b>Done</b>"},
        {"run": "sleep 200"},
    )
    phone.send_text(f"/loop {desk.project} Paint it\ncheck: true\nturns: 4")
    card = phone.wait_message("turn 1 of 4", button="Stop", timeout=30)
    phone.send_text("Use blue", reply_to=card.message_id)
    phone.wait_message("gets this with its next turn", timeout=30)
    (desk.project / "go").touch()

    # The check passes, but the agent has not heard the owner yet.
    edited = phone.wait_message("turn 2 of 4", timeout=30)
    assert edited.message_id == card.message_id and "<b>Done</b>" in edited.text
    assert "Use blue" in until(lambda: stage.heard()[1:])[0]["prompt"]
    phone.send_text("/loop")
    assert "Paint it" in phone.wait_message("Loop runs", timeout=30).text

    phone.tap("Stop", message_id=card.message_id)
    last = phone.wait_message("ended: cancelled", timeout=30)
    assert "1 turn · $2.00" in last.text and "Stopped on Telegram." in last.text
    phone.wait_for(lambda m: m.message_id == card.message_id and not m.labels, timeout=30)
    stage.script({})
    phone.send_text("Or green", reply_to=card.message_id)
    phone.wait_message("ended: done", timeout=60)
    assert "Or green" in stage.heard()[0]["prompt"]
