"""Mixed work for a daemon that keeps being killed, and a record of all that it acknowledged."""

import contextlib
import http.client
import itertools
import json
import random
import re
import threading

from tests.bridges.chats.drivers import Matrix, Telegram
from tests.checkouts import Worker, make_project, shell, tree
from tests.harness import until
from tests.hooks import Agent, outcome
from tests.matrix.synapse import Refused
from tests.sentinels.loop.stage import Stage

MOST_WAITING = 6


class Work:
    """Each chore runs over and over in a thread of its own, and notes what it was told."""

    def __init__(self, desk, phone, matrix, seed):
        self.desk = desk
        self.phone = phone
        self.gateway = matrix.gateway
        self.chats = (Telegram(phone), Matrix(matrix))
        self.seed = seed
        self.decided = {}  # id -> status, as acknowledged over HTTP
        self.put_off = set()  # of (id, who), where Later was the first tap
        self.tapped = {}  # id -> each (who, status) that was tapped for
        self.tried = {}  # id -> the statuses that were sent over HTTP, acknowledged or not
        self.asked = {}  # key -> id
        self.hooks = {}  # command -> what its hook was told
        self.clients = {}  # command -> its hook client, while that waits
        self.mail = []
        self.notices = []
        self.runs = []
        self.undos = 0
        self.errors = []
        self._numbers = itertools.count()
        self._stop = threading.Event()
        self._threads = []
        for chat in self.chats:
            chat.set_up(desk)
        desk.configure(flags={"mailbox": "on"}, logs={"max_size": "200KB", "keep": 1000})
        record = 'echo "$NIGHTDESK_DUE" >> occurrences; setsid sleep 600 & sleep 0.2'
        job = {"every": 0.5, "cwd": str(desk.project), "run": record, "sandbox": False}
        desk.configure(jobs={"tick": job})
        self.stage = Stage(desk)
        self.stage.script({"run": "setsid sleep 600 & date +%N > work; sleep 0.1"})
        self._wrecker = Worker(desk, "wrecker", cwd=make_project(desk.project.with_name("wrecked")))

    def start(self):
        for chore in (
            self.ask,
            self.hook,
            self.decide,
            self.tap,
            self.write,
            self.loop,
            self.undo,
            self.reload,
            self.spoil,
        ):
            thread = threading.Thread(target=self._repeat, args=(chore,), daemon=True)
            thread.start()
            self._threads.append(thread)

    def stop(self):
        self._stop.set()
        for thread in self._threads:
            thread.join()

    def _repeat(self, chore):
        chance = random.Random(f"{self.seed} {chore.__name__}")
        while not self._stop.wait(chance.uniform(0.02, 0.25)):
            try:
                with contextlib.suppress(OSError, http.client.HTTPException):  # it was killed
                    chore(chance)
            except Exception as error:
                self.errors.append(f"{chore.__name__}: {error!r}")

    def ask(self, chance):
        if len(self.desk.pending()) < MOST_WAITING:
            number = next(self._numbers)
            command = chance.choice([f"rm script-{number}", f"rm script-{number}", f"ls {number}"])
            self.asked[command] = self.desk.ask(command, key=command)["id"]

    def hook(self, _):
        self.collect()
        if len(self.clients) < 3 and self.desk.http("GET", "/healthz")[0] == 200:
            command = f"rm hook-{next(self._numbers)}"
            self.clients[command] = Agent(self.desk, command).spawn("PermissionRequest", command)

    def collect(self):
        for command, client in list(self.clients.items()):
            if client.poll() is not None:
                self.hooks[command] = outcome(self.clients.pop(command))

    def decide(self, chance):
        waiting = [each["id"] for each in self.desk.pending() if not self.only_chat(each["id"])]
        if waiting and chance.random() < 0.3:
            approval, allow = chance.choice(waiting), chance.random() < 0.5
            self.tried.setdefault(approval, set()).add("allowed" if allow else "denied")
            status, reply = self.desk.http(
                "POST", f"/approvals/{approval}/decision", {"allow": allow}
            )
            if status == 200:
                assert self.decided.setdefault(approval, reply["status"]) == reply["status"]

    def only_chat(self, approval):
        """Half of the cards get one tap in one chat, since another answer would hide a lost tap."""
        return (*self.chats, None, None)[ord(approval[0]) % 4]

    def cards(self, chat):
        live = (message for message in chat.messages() if "Deny" in message.labels)
        return [(re.search(r"[/!]allow (\w+)", card.text)[1], card) for card in live]

    def tap(self, chance):
        chat = chance.choice(self.chats)
        if cards := self.cards(chat):
            approval, card = chance.choice(cards)
            only = self.only_chat(approval)
            if only and (only is not chat or approval in self.tapped):
                return
            if "Later" in card.labels and approval not in self.tapped and chance.random() < 0.2:
                self.put_off.add((approval, chat.by))
                _tap(chat, card, "Later")
            else:
                self.press(chat, approval, card, chance.choice(["Allow", "Deny"]))

    def press(self, chat, approval, card, label):
        status = {"Allow": "allowed", "Deny": "denied"}[label]
        self.tapped.setdefault(approval, set()).add((chat.by, status))
        _tap(chat, card, label)

    def write(self, chance):
        text = f"word-{next(self._numbers)}."
        if chance.random() < 0.2:
            if self.desk.http("POST", "/notices", {"text": text})[0] == 200:
                self.notices.append(text)
            return
        letter = {"from": "a", "to": "b", "type": "note", "subject": "s", "body": text}
        status, reply = self.desk.http("POST", "/mailbox/send", letter)
        if status == 201:
            self.mail.append((reply["id"], text))

    def loop(self, _):
        status, reply = self.stage.ask(maxTurns=3)
        if status == 202:
            self.runs.append(reply["runId"])

    def undo(self, _):
        """Whichever of these steps a kill falls into, the project must end as it began."""
        agent = self._wrecker
        before = tree(agent.cwd)
        command = f"rm -r src; echo {next(self._numbers)} > NOTES.md"
        _insist(agent.prompt)
        _, finish = _insist(lambda: agent.begin(command))
        shell(agent.cwd, command)
        _insist(finish)
        _insist(agent.stop)
        undone = _insist(lambda: self.desk.post(f"/conversations/{agent.session}/undo", {}))
        assert tree(agent.cwd) == before, undone
        self.undos += 1

    def reload(self, chance):
        if chance.random() < 0.2:
            self.desk.configure(flags={"stall": chance.choice(["off", "shadow", "on"])})

    def spoil(self, chance):
        if chance.random() < 0.08 and self.desk.http("GET", "/healthz")[0] == 200:
            kind = chance.choice(["drop", "drop", "429", "502"])
            method = chance.choice([None, None, "getUpdates"])
            after = kind == "drop" and chance.random() < 0.5
            self.phone.fail_next(kind, method=method, after=after, seconds=1)
            path = chance.choice(["", "/send/", "/sync"])
            self.gateway.fail_next("lose" if after else kind, path)

    def audit(self):
        logs = self.desk.home / "logs"
        older = sorted(logs.glob("audit.jsonl.*"), key=lambda path: -int(path.suffix[1:]))
        return [
            json.loads(line)
            for path in (*older, logs / "audit.jsonl")
            for line in path.read_text().splitlines()
        ]


def _tap(chat, card, label):
    try:
        chat.tap(card, label)
    except Refused as refused:
        assert "M_DUPLICATE_ANNOTATION" in str(refused)  # that tap is there already


def _insist(request):
    """Send it again until a daemon has lived long enough to answer."""

    def attempt():
        with contextlib.suppress(OSError, http.client.HTTPException):
            return [request()]

    return until(attempt, 120, "an answer")[0]
