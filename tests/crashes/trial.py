"""Kills the real daemon at random moments, and then checks what it promises."""

import contextlib
import math
import random
import sys
import time
from collections import Counter

import psutil

from tests.crashes.work import Work
from tests.harness import until


def at_each_start(sql):
    """A patch that has the daemon run this statement on its database."""
    return f"""
from daemon.store.database import Store
prepare = Store.prepare
def forgetful(self):
    prepare(self)
    self.execute({sql!r})
Store.prepare = forgetful"""


# Each takes one guarantee out of the daemon, to show that the checks notice.
SABOTAGE = {
    "decisions": at_each_start("UPDATE approvals SET status = 'allowed' WHERE status = 'denied'"),
    "claims": """
from daemon.jobs.service import Jobs
start = Jobs.start
def forgetful(self):
    self._store.execute("DELETE FROM runs")
    self._store.execute("UPDATE jobs SET cursor = anchor")
    start(self)
    for due in range(1, 4):
        self.runner.submit(self.get("tick"), "watch", self._stored("tick").anchor + due / 2)
Jobs.start = forgetful""",
    "audit": """
from daemon.events.files import LogFile
resume = LogFile._resume
LogFile._resume = lambda *given: max(resume(*given) - 1, 0)""",
    "room": """
import time
from bridges.matrix.taps import Taps
take, now = Taps.take, time.time() * 1000
Taps.take = lambda self, event: event["origin_server_ts"] < now + 1000 or take(self, event)""",
    "keeper": """
import os
from daemon.execution import process
process.KEEPER = os.environ["HOME"] + "/keeper.py"
open(process.KEEPER, "w").write("import os, sys; os.execvp(sys.argv[2], sys.argv[2:])")""",
}


def sabotaged(command, patches):
    """The command that starts the daemon with these patches."""
    program = "\n".join([*patches, "from daemon.cli import main", "main()"])
    return [sys.executable, "-c", program, "run"] if patches else command


def trial(desk, phone, matrix, *, kills, seed, sabotage=()):
    """The broken promises by name, and counts of the work that was done."""
    honest = desk.command
    desk.command = sabotaged(honest, [SABOTAGE[name] for name in sabotage])
    chance, work = random.Random(seed), Work(desk, phone, matrix, seed)
    patience = 15 if sabotage else 120
    stalls = []
    desk.start()
    desk.configure(server={"port": desk.port})
    work.start()
    try:
        for _ in range(kills):
            # A run that was cut waits out a grace and a checkpoint, which few lives would outlast.
            if chance.random() < 0.3 and not stalls:
                stalls = _let_the_loop_work(work, chance.randint(1, 7), patience)
            if chance.random() < 0.3:
                _let_matrix_connect(desk)
            time.sleep(chance.uniform(0.05, 1.2))
            desk.kill()
            desk.start()
        work.stop()
        broken = {"loop": stalls, "cards": _settle(work, patience)}
        desk.post("/jobs/tick/pause")
        desk.kill()
        broken["orphans"] = _orphans(desk)
        desk.command = honest
        desk.start().stop()
        broken |= _verify(work)
    finally:
        work.stop()
        for client in work.clients.values():
            client.stdout.close()
    counts = {
        "approvals": len(desk.query("SELECT 1 FROM approvals")),
        **{
            f"decided on {chat.name}": len(
                desk.query('SELECT 1 FROM approvals WHERE "by" = ?', chat.by)
            )
            for chat in work.chats
        },
        "decided over HTTP": len(work.decided),
        "hooks answered": sum(map(bool, work.hooks.values())),
        "mails": len(work.mail),
        "notices": len(work.notices),
        "job runs": len(_occurrences(desk)),
        "loop runs": sum(event["event"] == "loop.ended" for event in work.audit()),
        "loop turns cut short": sum(event["event"] == "puppet.recovered" for event in work.audit()),
        "undos": work.undos,
        "events": len(work.audit()),
    }
    return {name: faults for name, faults in broken.items() if faults}, counts


def _let_the_loop_work(work, turns, patience):
    """Wait until that many more turns have begun, however slow the machine is."""
    goal = len(work.stage.heard()) + turns
    with contextlib.suppress(AssertionError):
        until(lambda: len(work.stage.heard()) >= goal, patience)
        return []
    return ["its runs have stalled"]


def _let_matrix_connect(desk):
    """It looks at its room before it sends, which would take up most short lives."""
    with contextlib.suppress(AssertionError):
        until(lambda: desk.get("/status").get("matrix", {}).get("lastPoll"), 10)
        time.sleep(1)


def _settle(work, patience):
    """Every approval that still waits must have a card in each chat, and a tap must decide it."""
    desk = work.desk

    def unsent():
        return len(desk.query("SELECT 1 FROM deliveries WHERE due IS NOT NULL"))

    def all_done():
        cards = [dict(work.cards(chat)) for chat in work.chats]
        for approval in (waiting := desk.pending()):
            # One that was tapped before gets no second tap: the first must not have been lost.
            if (name := approval["id"]) not in work.tapped and all(name in each for each in cards):
                work.press(work.chats[-1], name, cards[-1][name], "Deny")
        work.collect()
        running = [run for run in desk.get("/loop/runs")["runs"] if run["status"] != "ended"]
        return not (waiting or work.clients or unsent() or running)

    # A real Synapse on a busy machine takes its time, so go on while the queue gets shorter.
    before = math.inf
    while (left := unsent()) < before:
        before = left
        with contextlib.suppress(AssertionError):
            until(all_done, patience)
            return []
    return [approval["id"] for approval in desk.pending()] or ["the work never came to rest"]


def _occurrences(desk):
    path = desk.project / "occurrences"
    return path.read_text().split() if path.exists() else []


def survivors(is_ours):
    """The processes that do not end soon. `is_ours` is given each one's folder and name."""

    def left():
        everyone = psutil.process_iter(["cwd", "name", "status"])
        return [
            p
            for p in everyone
            if is_ours(p.info["cwd"] or "", p.info["name"]) and p.info["status"] != "zombie"
        ]

    with contextlib.suppress(AssertionError):
        until(lambda: not left(), 10)
    return left()


def _orphans(desk):
    orphans = survivors(lambda cwd, _: cwd == str(desk.project))
    for orphan in orphans:  # only this trial's jobs work in its scratch folder
        with contextlib.suppress(psutil.NoSuchProcess):
            orphan.kill()
    return [orphan.pid for orphan in orphans]


def _verify(work):
    """By the name of each promise, what breaks it."""
    desk = work.desk
    rows = desk.query("""SELECT id, status, "by", json_extract(subject, '$.body') FROM approvals""")
    status = {approval: state for approval, state, _, _ in rows}
    cards_by_command = Counter(command for _, _, _, command in rows)
    numbers = [event["seq"] for event in work.audit()]
    ((newest,),) = desk.query("SELECT max(seq) FROM events")
    crashes = [event["detail"] for event in work.audit() if event["event"] == "plugin.failed"]
    # One that was answered in a chat got there after the Later that was tapped in it.
    never_put_off = desk.query('SELECT id, "by" FROM approvals WHERE NOT put_off')
    lost_laters = [approval for approval, by in never_put_off if (approval, by) in work.put_off]
    return {
        "unasked": _allowed_by_nobody(work, rows),
        "decisions": [
            approval for approval, state in work.decided.items() if status.get(approval) != state
        ],
        "taps": lost_laters + [each for each in work.tapped if status[each] == "pending"],
        "requests": [approval for approval in work.asked.values() if approval not in status],
        "doubled": [command for command, n in cards_by_command.items() if n > 1],
        "matrix": _twice_or_left_open(work.chats[-1], status),
        "messages": _acknowledged_but_lost(work),
        "occurrences": [due for due, n in Counter(_occurrences(desk)).items() if n > 1],
        "audit": [] if numbers == list(range(1, newest + 1)) else ["gap or repeat"],
        "database": [row for row in desk.query("PRAGMA integrity_check") if row != ("ok",)],
        "errors": work.errors + crashes,
    }


def _allowed_by_nobody(work, approvals):
    """The commands that are stored as allowed, or whose hook was told so, without due cause."""
    allowed = set()
    faults = []
    for approval, state, by, command in approvals:
        if state != "allowed":
            continue
        allowed.add(command)
        if by == "policy":
            had_cause = command.startswith("ls")
        elif by == "api":
            had_cause = "allowed" in work.tried.get(approval, ())
        else:
            had_cause = (by, "allowed") in work.tapped.get(approval, ())
        if not had_cause:
            faults.append(command)
    told_to_run = [command for command, told in work.hooks.items() if told == "allow"]
    return faults + [command for command in told_to_run if command not in allowed]


def _twice_or_left_open(matrix, approvals):
    """Unlike Telegram, Matrix lets a sender know its own messages again."""
    texts = [message.text for message in matrix.messages()]
    cards = {
        name: [text for text in texts if name in text and "wants to" in text] for name in approvals
    }
    words = Counter(text for text in texts if text.startswith("word-"))
    return [
        *(name for name, copies in cards.items() if len(copies) > 1 or "!allow" in "".join(copies)),
        *(text for text, times in words.items() if times > 1),
    ]


def _acknowledged_but_lost(work):
    chats = ["\n".join(message.text for message in chat.messages()) for chat in work.chats]
    stored_mail = set(work.desk.query("SELECT id, body FROM mailbox_messages"))
    runs = {run for (run,) in work.desk.query("SELECT id FROM loop_runs")}
    return [
        *(mail for mail in work.mail if mail not in stored_mail),
        *(text for text in work.notices if not all(text in chat for chat in chats)),
        *(run for run in work.runs if run not in runs),
    ]
