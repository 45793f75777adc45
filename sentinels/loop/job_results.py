"""A run that has ended, as the result of its job."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Literal

from daemon.base import plain
from daemon.base.backlog import WEAKENED
from daemon.base.masking import excerpt
from daemon.base.questions import asks_a_question
from daemon.base.text import count, fingerprint
from daemon.plugin import Button, JobResult, Refusal
from sentinels.loop import cards, prompts
from sentinels.loop.model import Run, Turn
from sentinels.loop.parts import Loop


def of_refusal(refusal: Refusal) -> JobResult:
    skipped = refusal.code in ("DISABLED", "BUDGET", "BUSY")
    return JobResult(state="skipped" if skipped else "failed", reason=str(refusal))


def of_run(loop: Loop, run: Run) -> JobResult:
    assert run.ending
    turns = loop.records.turns(run.id)
    usd = loop.journal.cost(run)
    state = job_state(run)
    how: str = "done with denials" if state == "succeeded" and run.denied else run.ending.reason
    weakened = [warning.text for warning in run.all_warnings if warning.kind == WEAKENED]
    news = []
    # A failure has a notice of its own, which names the branch.
    if state not in ("failed", "blocked") and run.branch:
        news += [_branch(run), run.ending.detail, *(each.text for each in run.all_warnings)]
        news += [] if run.order.confined else [cards.confinement(run)]
    if state == "succeeded":
        if not (run.order.once or run.order.worktree) and any(turn.changed for turn in turns):
            news.append(f"It worked in your checkout. To see how: nightdesk changes {run.id}")
        # A job that is blocked says so itself. One that succeeds in spite of denials would not.
        news += _new_denials(loop, run)
    reply = _last_reply(run, turns)
    asks = state == "succeeded" and not run.order.once and asks_a_question(reply)
    report = _last_report(run, turns)
    if not report and (news or asks):
        report = reply or "(no reply)"
    summary = [*_facts(run, turns, usd), *news]
    if state in ("failed", "blocked") and reply:  # a check's output may crowd it out of the log
        summary.append(f"The agent's last words: “{excerpt(reply, 400)}”")
    reason = [] if state == "cancelled" else [cards.qualified(run, how)]
    reason += [*weakened, run.ending.detail, *run.left_out, *cards.denials(run)]
    reason += [] if state == "succeeded" else [_branch(run)]
    heading = f"nightdesk loop show {run.id}\n{count(run.turns, 'turn')}, ${usd:.2f}"
    return JobResult(
        state=state,
        reason="; ".join(filter(None, reason)),
        output="\n\n".join([heading, *map(_log, turns)]) + "\n",
        report=report,
        summary="\n".join(filter(None, summary)),
        buttons=(Button("Review", "review", run.id, plugin="loop"),) if run.branch else (),
        detail={
            "loopRun": run.id,
            "stopReason": run.ending.reason,
            "turns": run.turns,
            "costUsd": usd,
            "billing": run.billing,
            "branch": run.branch,
            "denied": run.denied,
            "confined": run.order.confined,
            "warnings": [asdict(warning) for warning in run.all_warnings],
        },
    )


def job_state(run: Run) -> Literal["succeeded", "failed", "blocked", "held", "cancelled"]:
    reason = run.ending.reason if run.ending else None
    if reason == "login-expired":
        return "held"
    if reason == "cancelled":
        return "cancelled"
    # A prompt with no check proves nothing by ending, so a denial outweighs the agent's success.
    unproven = run.order.once and not run.order.check
    if reason == "done" and not (run.denied and unproven):
        return "failed" if run.weakened_tests else "succeeded"
    return "blocked" if run.denied and reason in ("done", "max-turns", "stalled") else "failed"


def _facts(run: Run, turns: Sequence[Turn], usd: float) -> list[str]:
    asked = f"{'Prompt' if run.order.once else 'Goal'}: {excerpt(run.order.goal, 300)}"
    spent = f"{count(run.turns, 'turn')}, {plain.usd(usd)}"
    if run.order.once and not run.order.check:
        return [asked, spent]
    passed = turns[-1].check.passed if turns and turns[-1].check else None
    checked = cards.check_in_words(passed, weakened=bool(run.weakened_tests))
    check = f"Check: {excerpt(run.order.check, 200)}" if run.order.check else ""
    return [asked, check, checked, spent]


def _last_reply(run: Run, turns: Sequence[Turn]) -> str:
    replies = (run.without_marker(turn.reply).strip() for turn in reversed(turns))
    return next(filter(None, replies), "")


def _branch(run: Run) -> str:
    return f"Branch {run.branch}: {run.diffstat}" if run.branch else ""


def _new_denials(loop: Loop, run: Run) -> list[str]:
    """The run's denials, unless the job's last success had the same."""
    key = f"loop:denied:{run.order.job}"
    mark = fingerprint(run.denied) if run.denied else None
    if loop.context.store.get(key) == mark:
        return []
    loop.context.store.put(key, mark)
    return cards.denials(run)


def _last_report(run: Run, turns: Sequence[Turn]) -> str:
    reports = (prompts.report(turn.reply.replace(run.marker, "")) for turn in reversed(turns))
    return next(filter(None, reports), "")


def _log(turn: Turn) -> str:
    check = f"The check exits {turn.check.status}:\n{turn.check.output}" if turn.check else ""
    return "\n".join(filter(None, (f"Turn {turn.number}:", turn.reply, turn.error, check)))
