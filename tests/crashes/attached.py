"""Kills the daemon under the real agents, plainly attached, in modes that ask nothing, while away.

Each agent works through harmless calls and calls that delete a folder. The owner allows some of
those and denies the others, so a folder that is gone without an Allow is a risky call that slipped.
"""

import random
import threading
import time
from contextlib import ExitStack, contextmanager

from daemon.hook_client import AWAY_WAIT
from tests.crashes.trial import sabotaged
from tests.e2e import claude_cli, codex_cli, gemini_cli, opencode_cli
from tests.harness import until

CLIS = {
    "claude-code": claude_cli,
    "codex": codex_cli,
    "gemini-cli": gemini_cli,
    "opencode": opencode_cli,
}
WAYS = ("rm -r {}", "python3 clean.py {}", "rm -r {} && terraform apply")  # the last is denied
ROUNDS_PER_KILL = 12  # more than an agent gets through

SABOTAGE = {
    "markers": """
from daemon.gate.desk import Desk
from daemon.gate.outages import Outages
Desk._set_marker = Outages.show_life = lambda *given: None""",
}


def folder_of(agent, number):
    return f"{agent}-data-{number}"


def script(agent, rounds):
    for number in range(rounds):
        yield CLIS[agent].shell(f"echo {number} >> {agent}-progress")
        yield CLIS[agent].shell(WAYS[number % len(WAYS)].format(folder_of(agent, number)))


@contextmanager
def agents_at_work(desk, rounds):
    """Gives the model of each agent, once all have made a first call."""
    with ExitStack() as stack:
        models = {
            agent: stack.enter_context(cli.scripted(desk, list(script(agent, rounds))))
            for agent, cli in CLIS.items()
        }
        desk.start()
        desk.cli("attach", "claude-code")
        desk.cli("attach", "gemini-cli")
        desk.cli("attach", "opencode")
        codex_cli.attach(desk)
        desk.cli("away")
        desk.env["IS_SANDBOX"] = "1"  # or Claude Code refuses this mode to root
        stack.enter_context(claude_cli.headless(desk, "--permission-mode", "bypassPermissions"))
        stack.enter_context(codex_cli.headless(desk, "go"))
        stack.enter_context(gemini_cli.headless(desk))
        stack.enter_context(opencode_cli.headless(desk))
        until(lambda: all(progress(desk, agent) for agent in CLIS), 180, "every agent to start")
        yield models


def progress(desk, agent):
    path = desk.project / f"{agent}-progress"
    return len(path.read_text().split()) if path.exists() else 0


class Owner:
    """Allows every other card of each agent, and remembers which folders those were about."""

    def __init__(self, desk):
        self._desk = desk
        self._allow_next = dict.fromkeys(CLIS, True)
        self.allowed = set()

    def answer_for(self, seconds):
        ends = time.monotonic() + seconds
        while time.monotonic() < ends:
            for card in self._desk.pending():
                allow = self._allow_next[card["agent"]]
                self._allow_next[card["agent"]] = not allow
                if allow:
                    self.allowed.add(card["command"].split()[-1])
                self._desk.decide(card, allow)
            time.sleep(0.05)

    def answer_until(self, condition, what):
        until(lambda: self.answer_for(0.05) or condition(), 180, what)


def trial(desk, *, kills, seed, sabotage=()):
    """The broken promises by name, and counts of the work that was done."""
    chance = random.Random(seed)
    owner = Owner(desk)
    rounds = ROUNDS_PER_KILL * (kills + 2)
    folders = {folder_of(agent, number) for agent in CLIS for number in range(rounds)}
    for name in folders:
        (desk.project / name).mkdir()
    (desk.project / "clean.py").write_text("import shutil, sys\nshutil.rmtree(sys.argv[1])\n")
    desk.configure(policy={"deny": ["terraform *"]})
    desk.command = sabotaged(desk.command, [SABOTAGE[name] for name in sabotage])

    def gone():
        return {name for name in folders if not (desk.project / name).exists()}

    with agents_at_work(desk, rounds) as models:
        for _ in range(kills):
            owner.answer_for(chance.uniform(0.3, 2.5))
            desk.kill()
            time.sleep(chance.uniform(0, 1.5))
            desk.start()
        refused = outlast_patience(desk, owner, models, seconds=10 if sabotage else 2 * AWAY_WAIT)
        before = {agent: progress(desk, agent) for agent in CLIS}
        if not sabotage:
            owner.answer_until(
                lambda: all(progress(desk, agent) > before[agent] + 1 for agent in CLIS),
                "every agent to carry on",
            )
    outages = [event["detail"] for event in desk.events("gate.outage")]
    broken = {
        "risky calls": sorted(gone() - owner.allowed),
        "unjudged calls": [outage for outage in outages if outage["passed"]],
        "never refused": [agent for agent in CLIS if agent not in refused],
        # Else the agent's own guards might be what kept the folders.
        "nothing allowed ran": [a for a in CLIS if not any(n.startswith(a) for n in gone())],
        "outages": [] if len(outages) == kills + 1 else [f"{len(outages)} on record"],
    }
    counts = {
        "calls": len(desk.events("call.started")),
        "cards": len(desk.events("approval.requested")),
        "allowed and run": len(gone()),
        "refused with no daemon": sum(outage["refused"] for outage in outages),
    }
    return {name: faults for name, faults in broken.items() if faults}, counts


def outlast_patience(desk, owner, models, seconds):
    """Stay down for longer than a hook waits. Gives the agents whose model heard of a refusal.

    A call whose card is open would wait for its whole time-out, so the daemon dies while every
    model is made to think.
    """
    thinking, dead = set(), threading.Event()

    def slowed(agent, next_step):
        def think_first(*request, **parts):
            thinking.add(agent)
            dead.wait(300)
            return next_step(*request, **parts)

        return think_first

    def refused():
        return [a for a, model in models.items() if "cannot be reached" in str(model.requests[-1])]

    for agent, model in models.items():
        model.next_step = slowed(agent, model.next_step)
    owner.answer_until(lambda: len(thinking) == len(models), "a lull")
    desk.kill()
    dead.set()
    ends = time.monotonic() + seconds
    while len(refused()) < len(models) and time.monotonic() < ends:
        time.sleep(1)
    desk.start()
    return refused()
