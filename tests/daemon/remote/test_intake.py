"""Where typed words go, and that nothing like a command reaches an agent unasked."""

import pytest

from daemon.base.calls import Call, Question
from daemon.gate.model import Hook
from daemon.notices.held import HELD_FOR
from daemon.notices.model import UNKNOWN_NOTICE
from daemon.remote.lookalikes import lookalike
from tests.daemon.remote.chatting import labels, waiting

COMMANDS = ("stop", "status", "help", "undo", "pending", "allow", "loop", "changes")
LIKE_COMMANDS = {
    "/stpo": "stop",
    "/ stop": "stop",
    "／stop": "stop",
    "\\status": "status",
    "`/stop`": "stop",
    "/stop.": "stop",
    "Stop!": "stop",
    "stop all": "stop",
    "please stop it": "stop",
    "stpo": "stop",
    "cancel": "stop",
    "help": "help",
    "undo 2": "undo",
    "allow k3f9x2": "pending",
    "deny k3f9x2 too risky": "pending",
    "loop add fix the tests": "loop",
    "nightdesk status": "status",
    "nightdesk doctor": "",
    "/tmp is full": "",
    "/": "",
}
SENTENCES = (
    "stop the server first",
    "undo your last change to the parser",
    "help me understand this",
    "/etc/hosts has the wrong entry",
    "nightdesk is the name of the project",
    "continue",
    "thanks",
    "yes",
    "2",
    "👍",
)


@pytest.mark.parametrize(("text", "meant"), LIKE_COMMANDS.items())
def test_what_looks_like_a_command(text, meant):
    assert lookalike(text, COMMANDS).meant == meant


@pytest.mark.parametrize("text", SENTENCES)
def test_what_does_not(text):
    assert lookalike(text, COMMANDS) is None


async def test_plain_text_goes_to_the_only_live_agent(owner):
    assert owner.write("Good night").title == "No agent is running"
    owner.core.reports.ended(owner.agent("Tidy the docs folder")[0])
    _, who = owner.agent()
    assert owner.write("Also the docs").title.startswith("Queued for")
    owner.write("Shall we have lunch?", among_others=True)
    assert owner.told(who) == ["Also the docs"]


async def test_with_several_it_asks_and_delivers_that_text_once_after_a_restart(owner):
    (_, upload), (_, docs) = owner.agent(), owner.agent("Tidy the docs folder")
    text = "Use tabs\n" + "and more " * 200
    question = owner.write(text)
    owner.write("Something else")
    await owner.restart()
    owner.tap("Tidy the docs", question)
    assert "answered already" in owner.tap("upload tests", question)
    assert (owner.told(docs), owner.told(upload)) == ([text], [])
    assert not owner.core.notices.get(owner.core.notices.find(question.key)).buttons


async def test_a_choice_that_leaves_agents_out_says_so(owner):
    for number in range(12):
        owner.agent(f"Task {number}")
    assert "Only" not in owner.write("Use tabs").text
    owner.agent("One more")
    assert "Only 12 are offered" in owner.write("Use tabs").text


async def test_words_are_held_for_a_day_and_are_then_deleted(owner, bench):
    (_, upload), _ = owner.agent(), owner.agent("Tidy the docs folder")
    question = owner.write("Deploy it")
    owner.write("Use tabs")
    bench.now += HELD_FOR + 1
    assert "too old" in owner.tap("upload tests", question)
    assert not owner.told(upload)

    fresh = owner.write("/stpo")
    await owner.core.upkeep.sweep_once()
    assert not owner.core.store.one("SELECT 1 FROM facts WHERE value LIKE '%Use tabs%'")
    assert owner.tap("Discard", fresh) == "Discarded"


@pytest.mark.parametrize("way", ["plain", "reply", "topic", "answer"])
async def test_a_mistyped_command_reaches_no_agent_and_can_be_run_or_sent(owner, way):
    _, who = owner.agent()
    owner.write("/agents")
    owner.tap("upload")
    where = {"reply": {"reply_to": owner.last_id}, "topic": {"conversation": who}}.get(way, {})
    if way == "answer":
        owner.tap("Write")
    mistyped, path = owner.write("/stpo", **where), owner.write("/tmp is full", **where)
    assert not owner.told(who) and not owner.core.conversations.get(who).halted
    owner.tap("Send", path)
    assert owner.told(who) == ["/tmp is full"]
    owner.tap("Run /stop", mistyped)
    assert owner.core.conversations.get(who).halted


async def test_yes_decides_no_card_and_reaches_no_agent_while_one_is_open(owner, card):
    ref, who = owner.agent()
    approval, shown = card
    for text, where in (("yes", {}), ("Ok 👍", {"reply_to": shown}), (f"allow {approval.id}", {})):
        assert labels(owner.write(text, **where))[0] == "Show what waits"
    owner.write("/Allow", reply_to=shown)
    assert owner.core.approvals.get(approval.id).status == "pending" and not owner.told(who)

    owner.core.desk.set_away(True, by="cli")
    owner.core.reports.turn_ended(ref, "Want me to open a PR?")
    owner.write("yes", reply_to=owner.last_id)
    owner.write("no", reply_to=shown)
    assert owner.told(who) == ["yes"]
    assert owner.core.approvals.get(approval.id).status == "denied"


async def test_yes_to_a_question_of_nightdesks_own_is_not_for_the_agent(owner):
    _, who = owner.agent()
    owner.write("stop")
    assert owner.write("yes").title == "Nothing was done"
    assert not owner.told(who)


async def test_an_old_message_is_not_sent_unasked(owner):
    _, who = owner.agent()
    assert "5h ago" in owner.write("Deploy it", age=5 * 3600).title
    assert not owner.told(who)
    owner.tap("Send to")
    assert owner.told(who) == ["Deploy it"]


async def test_write_takes_the_next_message_and_no_later_one(owner, bench):
    (_, upload), (_, docs) = owner.agent(), owner.agent("Tidy the docs folder")
    owner.write("/agents")
    owner.tap("Tidy")
    owner.tap("Write")
    owner.write("Shorter, please")
    assert owner.write("And another thing").title == "Which agent is this for?"
    assert (owner.told(docs), owner.told(upload)) == (["Shorter, please"], [])


async def test_a_late_answer_to_write_does_not_go_to_another_agent(owner, bench):
    owner.core.reports.ended(owner.agent("Tidy the docs folder")[0])
    _, live = owner.agent()
    owner.write("/agents")
    owner.tap("Tidy")
    owner.tap("Write")
    bench.now += 900
    assert "Tidy" in labels(owner.write("Shorter, please"))[0]
    assert not owner.told(live)


async def test_a_reply_to_a_message_about_no_agent_is_not_guessed_at(owner):
    _, who = owner.agent()
    owner.write("/help")
    for notice in (owner.last_id, UNKNOWN_NOTICE):
        assert owner.write("Go on with it", reply_to=notice).title == "Where is this to go?"
    assert not owner.told(who)


async def test_words_for_an_agent_that_waits_on_a_card_say_so(owner, card):
    assert "waits for your answer to its card" in owner.write("Use the other remote").text
    assert "is refused" in owner.core.remote.stop(card[0].conversation, "cli").message


async def test_plain_text_is_offered_as_the_answer_to_an_agents_question(owner):
    ref, who = owner.agent()
    call = Call(kind="question", questions=(Question(text="Which database?"),))
    async with waiting(owner, owner.core.gate.permission(ref, call, Hook())) as approval:
        owner.write("Postgres")
        owner.tap("Answer its question")
        assert owner.core.approvals.get(approval.id).answers[0].text == "Postgres"
    assert not owner.told(who)


async def test_the_question_about_a_photo_shows_no_id(owner):
    asked = owner.write("Like this\n[attached #m2vmqx8buuwm: photo.jpg]")
    assert asked.block == "Like this\n[with what you attached]"
