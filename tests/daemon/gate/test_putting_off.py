"""Calls that wait for the owner while their agent goes on."""

import asyncio
import functools
import json
from dataclasses import replace
from datetime import UTC

import pytest

from daemon.agents.supervision.call_watch import CallWatch
from daemon.approvals.card import card
from daemon.approvals.model import Choice, Pinned, Subject
from daemon.base.calls import Call, Question
from daemon.base.errors import Invalid, Refusal
from daemon.base.tasks import owned_task
from daemon.budget.model import Usage
from daemon.events.kinds import LoopContinued, LoopEnded
from daemon.gate.model import Hook, HookConnection, RunRules, ScriptRequest
from tests.harness import answer
from tests.hooks import Agent, outcome, ruling
from tests.in_process import Bench

DAY = 86400


class Scene(Bench):
    """One conversation at the gate, which may be a run's."""

    def __init__(self, folder):
        super().__init__(folder)
        self.head = "a1"
        self.set()

    def set(self, **tables):
        self.configure(checkpoints={"enabled": False}, **tables)

    @property
    def ledger(self):
        return self.core.approvals

    def start_run(self, *, confined=True):
        async def pin(call):
            if "&&" in call.command:
                raise Refusal("Make it a call of its own.")
            return Pinned(
                note=f"On commit {self.head}", data={"commit": self.head}, aim=call.command
            )

        self.ref = replace(self.ref, run="r1")
        profile = "confined" if confined else "commit"
        rules = RunRules(profile=profile, ask_timeout=60, confined=confined, pin=pin)
        self.core.gate.govern("r1", rules)
        watch = CallWatch("r1", {}, lambda _: None)
        self.core.events.subscribe(lambda e: e.is_a(*watch.EVENTS) and watch.see(e))
        return watch

    def shell(self, command, **fields):
        return Call(**{"kind": "shell", "command": command, "cwd": self.ref.cwd, **fields})

    async def call(self, call, *, prompting=False, **terms):
        gate = self.core.gate
        ask = gate.permission if prompting else gate.before_call
        return await ask(
            self.ref, self.shell(call) if isinstance(call, str) else call, Hook(**terms)
        )

    async def held(self, call, **terms):
        """The waiting hook, and its approval."""
        known = {approval.id for approval in self.ledger.pending()}
        hook = asyncio.create_task(self.call(call, **terms))
        while not (new := [each for each in self.ledger.pending() if each.id not in known]):
            assert not hook.done(), hook.result()
            await asyncio.sleep(0.01)
        return hook, new[0].id

    async def later(self, call, **terms):
        hook, approval = await self.held(call, **terms)
        self.ledger.put_off(approval, "cli")
        return await hook, approval

    async def pass_time(self, seconds):
        self.now += seconds
        async with owned_task(self.ledger.keep_time()):
            await asyncio.sleep(0)

    async def crash(self):
        await self.core.store.close()
        self.restart()
        self.set()

    def allow(self, approval, **more):
        return self.ledger.decide(approval, allow=True, by="cli", **more)

    def card(self, approval):
        return card(self.ledger.get(approval), UTC)

    def inbox(self):
        return self.core.inbox.take(self.core.conversations.find(self.ref).id)


def in_a_scene(test):
    @functools.wraps(test)
    def run(tmp_path):
        async def play():
            scene = Scene(tmp_path)
            try:
                await test(scene)
            finally:
                await scene.core.workers.close()
                await scene.core.store.close()

        asyncio.run(play())

    del run.__wrapped__  # or pytest would look for a fixture named `scene`
    return run


@in_a_scene
async def test_a_runs_outward_calls_are_queued_once_each_and_are_no_denials(scene):
    watch = scene.start_run()
    told = await scene.call("git push")
    assert (told.outcome, told.halt) == ("deny", False) and "has not run" in told.reason
    assert await scene.call("git push", prompting=True) == told == await scene.call("git push")
    scene.now += 1
    await scene.call("gh pr create --fill")
    first, request = scene.ledger.pending()
    scene.now += 1
    scene.head = "b2"
    await scene.call("git push")
    push, _ = scene.ledger.pending()
    assert scene.ledger.get(first.id).status == "cancelled" and push.put_off
    assert scene.card(push.id).silent and "On commit b2" in scene.card(push.id).text
    scene.core.scripts.withdraw(push)
    watch.add_agents_own(["git push", "gh pr create --fill"])
    assert not watch.denials and not watch.pending
    assert (await scene.call("make && git push")).reason == "Make it a call of its own."

    scene.core.reports.ended(scene.ref)
    await scene.crash()
    await scene.pass_time(6 * DAY)
    scene.allow(request.id)
    scene.allow(push.id)
    assert [approval.id for approval in scene.ledger.due()] == [push.id, request.id]
    assert "not run yet" in scene.card(push.id).footer and not scene.inbox()
    assert scene.ledger.begin(push.id) and not scene.ledger.begin(push.id)
    secret = "ghp_" + "a1B2" * 9
    scene.ledger.finish(push.id, "failed", f"rejected {secret}")
    assert scene.ledger.finish(push.id, "succeeded").result == "failed"
    assert "rejected" in scene.card(push.id).text and secret not in scene.card(push.id).text
    assert scene.ledger.begin(request.id)
    await scene.crash()
    await scene.pass_time(1)
    assert scene.ledger.get(request.id).result == "unknown" and not scene.ledger.due()


@in_a_scene
async def test_a_rule_has_a_confined_runs_push_carried_out_once(scene):
    scene.set(policy={"allow": ["git push"]})
    scene.start_run()
    for _ in range(2):
        assert "output follows" in (await scene.call("git push")).reason
    (push,) = scene.ledger.due()
    assert push.by == "policy" and not scene.ledger.pending()
    scene.ledger.finish(push.id, "succeeded")
    assert "already been carried out" in (await scene.call("git push")).reason

    scene.start_run(confined=False)  # outside a cell, the agent can make such calls itself
    assert (await scene.call("git push")).outcome == "allow"
    hook, approval = await scene.held("make && gh pr create")
    scene.allow(approval)
    assert (await hook).outcome == "allow"


@in_a_scene
async def test_a_runs_other_calls_go_through_late_only_while_it_works(scene):
    scene.set(policy={"ask": ["make *"]})
    watch = scene.start_run()
    post = Call(kind="other", tool="mcp__github__create_issue", cwd=scene.ref.cwd)
    assert "queued" in (await scene.call(post)).reason
    scene.allow(scene.ledger.pending()[0].id)
    assert (await scene.call(post)).outcome == "allow"
    _, allowed = await scene.later("make one")
    _, unanswered = await scene.later("make two")
    watch.add_agents_own(["make one"])
    assert not watch.denials and not watch.pending
    scene.allow(allowed)
    scene.core.events.emit("loop", LoopEnded(), "r1")
    assert "the run has ended" in scene.card(unanswered).text
    scene.allow(unanswered)
    assert all("Nothing ran" in scene.card(each).footer for each in (allowed, unanswered))


@in_a_scene
async def test_an_unanswered_call_can_be_allowed_again_once_its_run_is_continued(scene):
    scene.set(policy={"ask": ["make *"]})
    scene.start_run()
    _, lost = await scene.later("make one")
    _, unanswered = await scene.later("make two")
    scene.allow(lost)
    scene.core.events.emit("loop", LoopEnded(), "r1")
    scene.core.events.emit("loop", LoopContinued(), "r1")
    assert "the run has ended" not in scene.card(unanswered).text
    scene.allow(unanswered)
    assert (await scene.call(scene.shell("make two"))).outcome == "allow"
    assert scene.ledger.get(lost).delivery == "lost"


@in_a_scene
async def test_while_away_an_unanswered_push_is_put_off_and_a_late_allow_counts_once(scene):
    push, approval = await scene.held("git push", prompting=True, terminal="open")
    removal, other = await scene.held("rm -rf /srv/data", prompting=True, terminal="open")
    await scene.pass_time(899)
    scene.core.desk.set_away(True, by="cli")
    await scene.pass_time(0)
    assert not scene.ledger.get(approval).put_off
    await scene.pass_time(1)
    assert "queued" in (await push).reason and not scene.ledger.get(other).put_off
    scene.core.reports.turn_ended(scene.ref)
    await removal
    assert "queued" in (await scene.call("git push")).reason
    scene.core.reports.ended(scene.ref)
    await scene.pass_time(DAY)
    scene.allow(approval)
    await scene.crash()
    assert "has not run" in scene.card(approval).footer
    assert "same call again" in scene.inbox()

    unsandboxed = scene.shell("git push", arguments={"noSandbox": True})
    for unlike in ("git push origin", scene.shell("git push", cwd="/elsewhere"), unsandboxed):
        hook, asked = await scene.held(unlike)
        scene.ledger.cancel(asked, "asker", "enough")
        await hook
    assert (await scene.call("git push")).outcome == "allow"
    assert (await scene.call("git push", prompting=True)).outcome == "allow"  # the same call
    assert "Allowed" in scene.card(approval).footer
    _, second = await scene.later("git push")
    scene.allow(second)
    await scene.pass_time(DAY)
    assert scene.ledger.get(second).delivery == "lost"
    _, regretted = await scene.later("git push")
    scene.allow(regretted)
    scene.core.controls.stop("all", "cli")
    assert scene.ledger.get(regretted).delivery == "lost" and not scene.inbox()
    scene.core.reports.prompt(scene.ref, "Go on", typed=False)
    _, third = await scene.later("git push")
    await scene.pass_time(7 * DAY)
    assert scene.ledger.get(third).status == "expired"


@in_a_scene
async def test_a_hook_that_cannot_wait_puts_off_early_and_a_shorter_timeout_stands(scene):
    scene.core.desk.set_away(True, by="cli")
    hook, _ = await scene.held("git push", connection=HookConnection(left=60))
    await scene.pass_time(55)
    assert "queued" in (await hook).reason
    scene.set(approvals={"timeout": "5m"})
    hook, _ = await scene.held("git push origin")
    await scene.pass_time(300)
    assert "did not answer" in (await hook).reason


@in_a_scene
async def test_a_call_that_has_run_meanwhile_is_not_made_again(scene):
    dialog = {"prompting": True, "terminal": "open"}
    for is_allowed in (False, True):
        _, approval = await scene.later("git push", **dialog)
        if is_allowed:
            scene.allow(approval)
        scene.core.reports.call_finished(scene.ref, scene.shell("git push"))
        assert not scene.ledger.pending() and not scene.inbox()
    _, approval = await scene.later("git push", **dialog)
    scene.core.reports.prompt(scene.ref, "Push it after all", typed=True)
    hook, asked_anew = await scene.held("git push", **dialog)
    assert [each.id for each in scene.ledger.pending()] == [asked_anew]
    scene.ledger.put_off(asked_anew, "cli")
    await hook
    scene.ledger.decide(asked_anew, allow=False, by="cli", reason="CI is down")
    assert "CI is down" in scene.inbox()


@in_a_scene
async def test_later_approves_no_question_plan_script_or_held_call(scene):
    question = Call(kind="question", tool="Ask", questions=(Question("Which?", ("A", "B")),))
    told, approval = await scene.later(question, prompting=True)
    assert told.outcome == "deny" and not told.answers
    scene.core.cards.answer_in_words(approval, ["the blue one"], "cli")
    assert "the blue one" in scene.inbox()

    plan = Call(kind="plan", tool="Plan", text="Tidy up")
    told, approval = await scene.later(plan, prompting=True)
    assert "not approved" in told.reason
    scene.allow(approval)
    await scene.later(replace(plan, text="Delete it all"), prompting=True)
    assert (await scene.call(plan, prompting=True)).outcome == "allow"

    patient = scene.core.scripts.ask("Ship?", ScriptRequest())
    hurried = scene.core.scripts.ask("Ship now?", ScriptRequest(timeout=60))
    for script in (patient, hurried):
        scene.ledger.put_off(script.id, "cli")
    await scene.pass_time(DAY)
    assert [scene.ledger.get(each.id).status for each in (patient, hurried)] == [
        "pending",
        "expired",
    ]

    scene.set(budget={"daily_usd": 1, "prices": {"m": {"input": 0, "output": 1_000_000}}})
    who = scene.core.conversations.find(scene.ref)
    await scene.core.budget.record(who, [Usage(key="k", model="m", output=2)])
    scene.core.desk.set_away(True, by="cli")
    told, approval = await scene.later("ls")
    assert told.outcome == "deny" and told.halt
    scene.allow(approval)
    assert (await scene.call("ls")).outcome == "allow"


@in_a_scene
async def test_a_choice_is_taken_by_button_scope_name_or_default(scene):
    choices = (Choice("run", "Allow for this run"), Choice("project", "Allow for this project"))
    subject = Subject(kind="host", body="example.com", choices=choices)
    ids = [scene.ledger.open(subject, put_off=True).id for _ in range(3)]
    notices = scene.core.notices
    (_, for_project), (deny,) = notices.get(notices.find(f"approval:{ids[0]}")).buttons
    scene.core.chat.press(for_project.token, "phone")
    scene.core.cards.allow_with_rule(ids[1], "project", "cli")
    with pytest.raises(Invalid, match="run or project"):
        scene.allow(ids[2], choice="ever")
    scene.allow(ids[2])
    assert [scene.ledger.get(each).choice for each in ids] == ["project", "project", "run"]
    assert deny.label == "Deny" and not scene.core.store.all("SELECT * FROM rules")


def test_later_on_the_phone_frees_the_agent_and_the_allow_outlasts_a_kill(desk, phone):
    desk.use_telegram(phone)
    agent = Agent(desk.configure(approvals={"put_off_after": 0.2}).start())
    desk.cli("away")
    client = agent.spawn("PreToolUse", "rm -rf /srv/data")
    shown = phone.wait_message("rm -rf", timeout=30)
    assert shown.labels[:2] == ["Allow", "Deny"] and shown.labels[-1] == "Later"
    phone.tap("Later", message_id=shown.message_id)
    assert outcome(client) == "deny"
    assert "queued" in json.dumps(answer(agent.open("PreToolUse", "git push"))[1])
    agent.send("Stop")
    script = desk.ask("rm -rf /srv/more")
    assert script["putOff"] is False
    desk.cli("later", script["id"])
    removal, push, _ = pending = desk.pending()
    assert all(approval["putOff"] for approval in pending)
    assert f"Put off: {push['id']}" in "\n".join(desk.get("/status")["summary"])
    assert desk.get("/report")["waiting"][0]["detail"].startswith("put off")
    desk.decide(push)
    desk.kill()
    desk.start()
    assert "same call again" in json.dumps(agent.send("UserPromptSubmit", prompt="Morning"))
    assert ruling(agent.send("PreToolUse", "git push")) == "allow"
    assert desk.pending()[0]["id"] == removal["id"]
