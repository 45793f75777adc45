"""The supervised turn on the real core, with an agent whose turn the test writes."""

import asyncio
from dataclasses import replace
from types import SimpleNamespace

import pytest

from daemon.agents.supervision.billing import METERED_USD, metered_limit
from daemon.agents.supervision.call_watch import with_denial
from daemon.agents.supervision.model import RunTerms
from daemon.agents.supervision.supervisor import Stopwatch, Supervisor
from daemon.plugin import Context, SessionRef, TurnResult, Usage, events

DOLLAR_A_TOKEN = {"robot-1": {"input": 0, "output": 1_000_000}}


class Robot:
    """A runner whose turn lasts until the test gives it a result. Its clean-up can be held."""

    def __init__(self):
        self.started = asyncio.Event()
        self.result = asyncio.get_running_loop().create_future()
        self.cleaning_up = asyncio.Event()
        self.may_leave = asyncio.Event()
        self.may_leave.set()
        self.gone = False

    async def turn(self, request):
        self.request = request
        self.started.set()
        try:
            return await self.result
        finally:
            self.cleaning_up.set()
            await self.may_leave.wait()
            self.gone = True


class Rig:
    """One supervised turn in the background, with the stopwatch's clock in the test's hands."""

    def __init__(self, bench, folder):
        self.settings = SimpleNamespace(turn_timeout=3, ask_timeout=60, metered_usd=None)
        self.context = Context(bench.core, "driver", False, self.settings, print)
        self.robot = Robot()
        self.cwd = str(folder)
        self.seconds = 0
        self._clock_read = asyncio.Event()

    def monotonic(self):
        self._clock_read.set()
        return self.seconds

    async def begin(self, **terms):
        self.task = asyncio.create_task(
            self._turn(RunTerms(agent="robot", profile="edit", **terms))
        )
        await self.robot.started.wait()

    async def _turn(self, terms):
        with Supervisor(context=self.context, run="r", terms=terms, cwd=self.cwd) as supervisor:
            return await supervisor.turn(self.robot, "Fix it")

    async def let_pass(self, seconds):
        """Returns once the supervisor has looked at the last of these seconds."""
        for _ in range(seconds):
            self.seconds += 1
            self._clock_read.clear()
            self.context.budget.changed.ring()
            await asyncio.wait_for(self._clock_read.wait(), 30)

    async def spend(self, dollars):
        ref = SessionRef(agent="robot", session="s", cwd=self.cwd, run="r")
        usage = Usage(key="reply", model="robot-1", output=dollars)
        await self.context.budget.record(self.context.reports.working(ref), [usage])

    async def finish(self, **result):
        self.robot.result.set_result(TurnResult(**result))
        return await self.task


@pytest.fixture
async def rig(bench, tmp_path, monkeypatch):
    bench.configure(budget={"prices": DOLLAR_A_TOKEN})
    rig = Rig(bench, tmp_path)
    monkeypatch.setattr("daemon.agents.supervision.supervisor.time", rig)
    return rig


async def test_the_gate_governs_the_run_until_the_supervisor_is_left(rig):
    await rig.begin(model="robot-1")
    assert rig.context.gate.governs("r")
    assert (rig.robot.request.model, rig.robot.request.longest_hold) == ("robot-1", 60)
    report = await rig.finish(reply="Fixed.")
    assert (report.outcome, report.result.reply) == ("finished", "Fixed.")
    assert not rig.context.gate.governs("r")


@pytest.mark.parametrize(("max_usd", "ceiling"), [(5, "maxUsd"), (None, "metered_usd")])
async def test_a_ceiling_cuts_the_turn_short(rig, max_usd, ceiling):
    await rig.begin(max_usd=max_usd)
    await rig.spend(25)
    report = await rig.task
    assert (report.outcome, report.spent.usd) == ("budget", 25)
    assert ceiling in report.result.error
    assert rig.robot.gone


async def test_a_subscription_has_no_metered_cap(rig):
    await rig.begin()
    rig.robot.request.on_billing("subscription")
    await rig.spend(25)
    await rig.let_pass(1)
    assert (await rig.finish()).outcome == "finished"


async def test_the_time_out_counts_only_working_time(rig):
    await rig.begin()
    rig.context.emit(events.ApprovalRequested(run="r"), "a1", None, "pending")
    await rig.let_pass(10)
    rig.context.emit(events.ApprovalDecided(run="r"), "a1", "pending", "allowed")
    rig.context.desk.set_paused(True, by="cli")
    await rig.let_pass(10)
    rig.context.desk.set_paused(False, by="cli")
    await rig.let_pass(3)
    report = await rig.task
    assert (report.outcome, report.result.error) == ("timeout", "The turn took over 3s.")


async def test_the_report_lists_this_runs_denials_from_the_gate_and_the_agent(rig):
    await rig.begin()
    emit = rig.context.emit
    emit(events.CallStarted(run="r", summary="halt", verdict="deny", reason="never"), "c")
    emit(events.CallStarted(run="other", summary="reboot", verdict="deny"), "c")
    emit(events.ApprovalDecided(run="r", summary="git push", by="cli"), "a1", "pending", "denied")
    emit(events.ApprovalExpired(run="r", summary="deploy"), "a2", "pending", "expired")
    report = await rig.finish(denied=("Bash: git push", "WebFetch x"))
    assert report.denials == {
        "halt": "policy: never",
        "git push": "denied by cli",
        "deploy": "nobody answered in time",
        "WebFetch x": "reported by the agent",
    }


async def test_a_runner_that_raises_has_failed_its_turn(rig):
    await rig.begin()
    rig.robot.result.set_exception(ValueError("no line"))
    report = await rig.task
    assert report.outcome == "error"
    assert report.result == TurnResult(failure="spawn", error="ValueError: no line")


async def test_a_stop_does_not_interrupt_the_clean_up_of_a_turn_that_was_cut(rig):
    rig.robot.may_leave.clear()
    await rig.begin()
    await rig.let_pass(3)
    await rig.robot.cleaning_up.wait()
    rig.task.cancel()
    asyncio.get_running_loop().call_soon(rig.robot.may_leave.set)
    with pytest.raises(asyncio.CancelledError):
        await rig.task
    assert rig.robot.gone


@pytest.mark.parametrize(
    ("own", "loop", "limit"),
    [
        (3, {"metered_usd": 7}, 3),
        (None, {"metered_usd": 7}, 7),
        (None, {}, METERED_USD),
        (None, {"metered_usd": "plenty"}, METERED_USD),
        (None, {"metered_usd": -1}, METERED_USD),
    ],
)
async def test_the_metered_limit_falls_back_on_the_loops(bench, rig, own, loop, limit):
    rig.settings.metered_usd = own
    live = bench.core.live
    live.current = replace(live.current, tables={"loop": loop})
    assert metered_limit(rig.context) == limit


def test_sleep_and_waiting_do_not_count_as_work():
    watch = Stopwatch(0)
    watch.read(1, waiting=False)
    watch.read(2, waiting=True)
    assert watch.read(8 * 3600, waiting=False) == 3


def test_a_denial_that_the_gate_and_the_agent_both_report_is_listed_once():
    denied = with_denial({}, "git push", "see [policy]")
    assert with_denial(denied, "Bash: git  push") == denied
    assert len(with_denial(denied, "git push -f", "policy: no")) == 2
    assert len(with_denial(denied, "WebFetch x")) == 2
