"""What holds for every agent bridge's hooks. One daemon serves all, each test with a session."""

import json
import subprocess
import uuid

import pytest

from daemon.agents.attach.entries import HookTerms
from daemon.plugin import Home
from tests.bridges.agents.drivers import AGENTS, DRIVERS, attacher_of, decision, tool
from tests.harness import Desk, answer, until


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    desk = Desk(tmp_path_factory.mktemp("contract"))
    policy = {"deny": ["rm -rf *"], "ask": ["make *", "Edit(asked.txt)"]}
    yield desk.configure(policy=policy).start()
    desk.stop()


class Session:
    """A conversation of one agent's, whose first turn has begun."""

    def __init__(self, desk, agent):
        self.desk = desk
        self.agent = agent
        self.driver = DRIVERS[agent]
        self.name = str(uuid.uuid4())
        assert self.send(self.driver.prompt, prompt="Mend the till.") == {}
        self.id = desk.wait_event("conversation.started", session=self.name)["subject"]

    def payload(self, event, **fields):
        base = {"session_id": self.name, "cwd": str(self.desk.project), "hook_event_name": event}
        return base | fields

    def open(self, event, headers=None, **fields):
        path = f"/hooks/{self.agent}"
        return self.desk.connect("POST", path, self.payload(event, **fields), "agent", headers)

    def send(self, event, headers=None, **fields):
        status, reply = answer(self.open(event, headers, **fields))
        assert status == 200, reply
        return reply

    def call(self, command, headers=None, **fields):
        return self.open(self.driver.before_call, headers, **self.driver.shell(command), **fields)

    def finish_call(self, command="ls"):
        return self.send(self.driver.after_call, **self.driver.shell(command))

    def stop(self, reply="Done.", headers=None):
        return self.send(self.driver.stop, headers, **{self.driver.last_reply: reply})

    def refusal(self, link):
        status, reply = answer(link)
        assert status == 200, reply
        return self.driver.refusal(reply)

    def tell(self, words):
        self.desk.post(f"/conversations/{self.id}/messages", {"text": words})

    def card(self):
        def own():
            return [card for card in self.desk.pending() if card["conversation"] == self.id]

        return until(own, what="a card")[0]

    def end(self):
        """End the session, and return a function that gives the details of its events by name."""
        self.send(self.driver.end, reason="exit")
        self.desk.wait_event("conversation.ended", subject=self.id)
        own = [event for event in self.desk.events() if event.get("conversation") == self.id]
        return lambda name: [event["detail"] for event in own if event["event"] == name]


@pytest.fixture(params=AGENTS)
def session(desk, request):
    return Session(desk, request.param)


def from_client(session, *, polling=False):
    """The headers of the hook client, which comes back for a hook that is held."""
    headers = {"X-Nightdesk-Request": session.name}
    return headers | {"X-Nightdesk-Poll": "1"} if polling else headers


def test_a_turn_is_reported_from_its_prompt_to_its_reply(session):
    assert session.refusal(session.call("ls")) is None
    assert session.finish_call() == {}
    assert session.stop("Mended.") == {}
    events = session.end()
    [started] = events("turn.started")
    assert (started["agent"], started["prompt"]) == (session.agent, "Mend the till.")
    assert started["typed"] is False
    [call] = events("call.started")
    assert (call["kind"], call["summary"]) == ("shell", "ls")
    assert [finished["call"] for finished in events("call.finished")] == [call["call"]]
    [ended] = events("turn.ended")
    assert (ended["reply"], ended["failure"]) == ("Mended.", None)


def test_a_rule_denies_a_call_with_its_reason(session):
    assert "your rule denies it" in session.refusal(session.call("rm -rf data"))


def test_a_held_call_runs_once_the_owner_allows_it(desk, session):
    held = session.call("make all")
    assert session.card()["command"] == "make all"
    desk.decide(session.card())
    assert decision(answer(held)[1]) == session.driver.allows_with


def test_a_held_call_is_refused_with_the_owners_reason(desk, session):
    held = session.call("make all")
    desk.decide(session.card(), allow=False, reason="not tonight")
    assert "not tonight" in session.refusal(held)


def test_a_held_call_that_is_polled_for_is_reported_once(desk, session):
    assert answer(session.call("make all", from_client(session)))[0] == 202
    poll = session.call("make all", from_client(session, polling=True))
    desk.decide(session.card(), allow=False, reason="not tonight")
    assert "not tonight" in session.refusal(poll)
    events = session.end()
    assert len(events("call.started")) == len(events("approval.requested")) == 1


def test_a_poll_repeats_no_report_and_takes_no_words(session):
    poll = from_client(session, polling=True)
    session.tell("Use tabs.")
    assert session.send(session.driver.prompt, poll, prompt="Again.") == {}
    assert session.send(session.driver.after_call, poll, **session.driver.shell("ls")) == {}
    assert session.stop(headers=poll) == {}
    events = session.end()
    assert len(events("turn.started")) == 1
    assert events("call.finished") == events("turn.ended") == events("inbox.delivered") == []


def test_the_owners_words_reach_the_model_once(session):
    session.tell("Use tabs.")
    said = session.finish_call()["hookSpecificOutput"]
    assert said["hookEventName"] == session.driver.after_call
    assert "Use tabs." in said["additionalContext"]
    assert session.finish_call() == {}


def test_the_owners_words_keep_an_agent_from_stopping(session):
    session.tell("Also the docs.")
    reply = session.stop()
    assert reply["decision"] == session.driver.goes_on_with
    assert "Also the docs." in reply["reason"]
    assert session.stop() == {}


def test_a_conversation_that_the_owner_has_stopped_gets_no_call_and_no_further_turn(desk, session):
    session.tell("Also the docs.")
    desk.post(f"/conversations/{session.id}/stop")
    assert "stopped this conversation" in session.refusal(session.call("ls"))
    assert session.stop() == {}
    assert len(session.end()("turn.ended")) == 1


def test_an_edit_is_shown_as_a_diff(desk, session):
    held = session.open(session.driver.before_call, **session.driver.edit("asked.txt", "a", "b"))
    card = session.card()
    desk.decide(card, allow=False)
    assert session.refusal(held)
    assert card["kind"] == "write"
    assert "-a\n+b" in card["command"]


def test_a_secret_in_a_call_is_masked(session):
    answer(session.call("API_TOKEN=plum7tree9otter ls"))
    assert "otter" not in json.dumps(session.end()("call.started"))


@pytest.mark.parametrize("given", [["ls"], {"command": ["ls"]}, None])
def test_a_call_that_is_not_understood_is_never_allowed(session, given):
    fields = tool(session.driver.shell_tool) | {"tool_input": given}
    assert decision(session.send(session.driver.before_call, **fields)) != "allow"
    assert [call["kind"] for call in session.end()("call.started")] == ["other"]


def test_a_large_payload_is_judged_like_any_other(session):
    assert "your rule denies it" in session.refusal(session.call("rm -rf data", pad="x" * 2**19))


def test_an_event_from_a_newer_agent_gets_no_opinion(session):
    assert session.send("BeforeTeleport", **session.driver.shell("rm -rf data")) == {}


def test_without_a_session_a_call_is_still_judged_and_a_report_is_dropped(session):
    assert "your rule denies it" in session.refusal(session.call("rm -rf data", session_id=""))
    assert session.send(session.driver.stop, session_id="") == {}


@pytest.mark.parametrize("payload", [b"{ nope", b"[]"])
def test_a_payload_that_cannot_be_read_is_refused_by_the_installed_hook(desk, session, payload):
    entries = attacher_of(session.agent).entries(HookTerms(home=Home(desk.home), longest_hold=60))
    command = entries[session.driver.before_call]["command"]
    done = subprocess.run(command, shell=True, input=payload, capture_output=True)
    assert "could not judge this call" in session.driver.refusal(json.loads(done.stdout))


def test_another_machine_is_told_what_to_send_of_a_transcript(desk, session):
    wanted = desk.get(f"/hooks/{session.agent}/usage", token="agent")
    assert wanted["needles"] and wanted["fields"]
