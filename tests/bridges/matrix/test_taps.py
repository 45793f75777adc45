"""Reactions as buttons, on a real Synapse."""

import json

from tests.bridges.chats.drivers import WAIT, ask_questions, settled
from tests.harness import answer, until
from tests.hooks import Agent


def test_allow_is_first_and_deny_second_and_only_the_owners_own_tap_counts(desk, chat, matrix):
    chat.set_up(desk).configure(matrix={"users": [matrix.owner.id, matrix.bot.id]}).start()
    approval = desk.ask("make deploy")
    card = chat.shown("make deploy", "Later")
    assert card.keys[:3] == ["✅", "❌", "1️⃣"] and "\n✅ Allow\n❌ Deny\n1️⃣ Later" in card.text
    assert f"!allow {approval['id']}" in card.text
    matrix.owner.react(matrix.room, card.id, "👍")
    chat.shown("none of the buttons")
    assert desk.pending()
    matrix.owner.react(matrix.room, card.id, card.buttons["Later"].replace("\ufe0f", ""))
    card = chat.shown("Put off", "Allow")
    assert card.buttons["Allow"] == "✅"
    matrix.owner.react(matrix.room, card.id, "✅\ufe0f")
    assert settled(desk, approval)["status"] == "allowed"
    until(lambda: not matrix.now(card).keys, WAIT, "its reactions to go")


def test_a_tap_on_an_earlier_question_answers_no_later_one(paired, chat):
    hook = ask_questions(
        paired, ("Keep the cache?", ("Yes", "No"), False), ("Drop the table?", ("Yes", "No"), False)
    )
    first = chat.shown("Keep the cache?", "No")
    chat.tap(first, "Yes")
    second = chat.shown("→ Yes", "No")
    chat.closed(first, "goes on in a newer message")
    # These come from a phone that still shows the first question.
    chat.say("yes, do", reply_to=first)
    chat.shown("your words answered nothing")
    chat.tap(first, "No")
    chat.shown("the message has changed")
    assert paired.pending() and second.silent
    chat.tap(second, "No")
    reply = answer(hook)[1]["hookSpecificOutput"]["decision"]["updatedInput"]
    assert reply["answers"] == {"Keep the cache?": "Yes", "Drop the table?": "No"}


def test_a_tap_counts_once_however_much_was_said_while_the_daemon_was_down(paired, chat, matrix):
    guest = matrix.guest()
    early, late, undone = (paired.ask(f"make {name}") for name in ("early", "late", "undone"))
    cards = [chat.card(approval) for approval in (early, late, undone)]
    chat.drained(paired)
    paired.kill()
    chat.say("/pause")
    chat.say("/resume")
    chat.tap(cards[0], "Allow")
    matrix.owner.redact(matrix.room, chat.tap(cards[2], "Allow"))
    for number in range(220):
        chat.say(f"chatter {number}", who=guest)
        if number == 110:
            chat.tap(cards[0], "Deny")
    chat.tap(cards[1], "Deny")
    matrix.gateway.fail_next("lose", "/messages")
    paired.start()
    assert [settled(paired, each)["status"] for each in (early, late)] == ["allowed", "denied"]
    assert [each["id"] for each in paired.pending()] == [undone["id"]]
    paired.wait_event("desk.resumed")
    assert len(paired.events("desk.paused")) == 1
    assert sum("/messages" in path for _, path, _ in matrix.gateway.calls) > 2


def test_a_send_whose_answer_is_lost_is_one_card_that_works(paired, chat, matrix):
    matrix.gateway.fail_next("lose", "/send/m.room.message/", count=2)
    matrix.gateway.fail_next("lose", "/send/m.reaction/", count=2)
    approval = paired.ask("make deploy")
    card = chat.card(approval)
    chat.tap(card, "Allow")
    assert settled(paired, approval)["status"] == "allowed"
    until(lambda: not matrix.now(card).keys, WAIT, "its reactions to go")

    matrix.gateway.fail_next("lose", "/send/m.room.message/", count=1000)
    unconfirmed = paired.ask("make unconfirmed")
    card = chat.shown("make unconfirmed")
    paired.kill()
    matrix.gateway.faults.clear()
    matrix.owner.react(matrix.room, card.id, "❌")
    assert settled(paired.start(), unconfirmed)["status"] == "denied"
    chat.closed(card, "Denied")
    assert len(chat.messages("make ")) == 2


def test_a_button_can_be_used_again_and_its_answer_is_shown(desk, chat, matrix):
    job = {"cron": "0 0 1 1 *", "cwd": str(desk.project), "run": "true", "sandbox": False}
    chat.in_state(chat.set_up(desk).configure(jobs={"lint": job}).start(), "ok")
    chat.say("!jobs")
    panel = chat.shown("lint", "Run lint")
    for runs in (1, 2):
        chat.tap(panel, "Run lint")
        until(lambda n=runs: len(desk.query("SELECT 1 FROM runs WHERE ended")) == n, WAIT)
        until(lambda: not matrix.now(panel).taps, WAIT, "the tap to be taken back")

    hook = ask_questions(desk, ("Which?", ("A", "B"), True))
    question = chat.shown("Which?", "Done")
    chat.say("!3")
    chat.shown("Send that as a reply")
    chat.say("!3", reply_to=question)
    assert chat.shown("Pick at least one").silent
    chat.say("!flags")
    chat.tap(chat.shown("reply with !", "claude-code → off"), "claude-code → off")
    chat.shown("no longer judge the calls of 1 conversation", "No, leave it")
    chat.say("!help")
    assert "!agents !pending" in chat.shown("begin a command with !").text
    hook.close()


def test_the_servers_own_push_rules_ring_only_for_what_matters(paired, chat, matrix):
    matrix.guest()
    agent = Agent(paired)
    agent.send("UserPromptSubmit", prompt=f"@room {matrix.owner.id}")
    paired.post("/notices", {"text": f"@room {matrix.owner.id} " + "all is well\n" * 1000})
    ((_, content),) = until(lambda: chat.messages("attached") and chat.files(), WAIT)
    assert content.count(b"all is well") == 1000
    hook = agent.open("PermissionRequest", "make deploy")
    card = chat.shown("make deploy", "Deny")
    chat.tap(card, "Deny")
    answer(hook)
    chat.closed(card, "Denied")
    assert matrix.buzzes() == [card.id]


def test_synapses_own_rate_limit_is_waited_out(paired, chat, matrix, synapse):
    synapse.limit(matrix.bot, per_second=2, burst=1)
    approvals = [paired.ask(f"make target-{number}") for number in range(3)]
    for approval in approvals:
        chat.tap(chat.card(approval), "Allow")
    assert {settled(paired, approval)["status"] for approval in approvals} == {"allowed"}
    assert any(status == 429 for _, _, status in matrix.gateway.calls)
    assert len(chat.messages("make target")) == 3


def test_a_restored_backup_carries_out_nothing_again(paired, chat, matrix, tmp_path):
    approval = paired.ask("make deploy")
    card = chat.card(approval)
    chat.drained(paired)
    paired.cli("backup", tmp_path / "backup.db")
    chat.tap(card, "Allow")
    chat.say("/pause")
    chat.shown("Paused")
    note = f"user/{matrix.bot.id}/rooms/{matrix.room}/account_data/nightdesk.place"
    ((place,),) = paired.query("SELECT value FROM facts WHERE key LIKE 'matrix:place:%'")
    until(lambda: any("account_data" in path and ok == 200 for _, path, ok in matrix.gateway.calls))
    until(lambda: matrix.bot.request("GET", note)["acts"] == json.loads(place)["acts"])
    paired.stop()
    for journal in paired.home.glob("state.db-*"):
        journal.unlink()
    (tmp_path / "backup.db").replace(paired.home / "state.db")
    paired.start()
    chat.shown("may be from a backup")
    chat.tap(card, "Deny")
    chat.shown("no longer known")
    assert paired.pending() and not paired.get("/status")["paused"]
    chat.tap(chat.card(approval), "Deny")
    assert settled(paired, approval)["status"] == "denied"


def test_a_place_that_the_homeserver_rejects_loses_no_tap(paired, chat, matrix):
    approval = paired.ask("make deploy")
    card = chat.card(approval)
    chat.say("/help")
    chat.shown("/pause")
    chat.drained(paired)
    paired.stop()
    chat.tap(card, "Deny")
    matrix.gateway.fail_next("400", "/sync")
    assert settled(paired.start(), approval)["status"] == "denied"
    chat.shown("lost nightdesk's place")
    assert len(chat.messages("/pause")) == 1


def test_a_full_quota_or_a_spam_filter_holds_up_no_other_card(paired, chat, matrix):
    matrix.gateway.fail_next("403", "/upload", count=2)
    long = paired.ask("make " + "x" * 5000)
    chat.card(paired.ask("make short"))
    chat.shown("refused a message")
    matrix.gateway.fail_next("502", "/send/m.room.message/", count=2)
    chat.card(long)
    assert [ok for _, path, ok in matrix.gateway.calls if "/upload" in path] == [403, 403, 200]
    chat.drained(paired)
    matrix.gateway.fail_next("403", "/send/m.room.message/")
    paired.ask("make spam")
    chat.shown("would not show this as a message", "Deny")
