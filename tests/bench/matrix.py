"""How long cards and taps take in Matrix, on a real Synapse: python -m tests.bench.matrix."""

import statistics
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from tests.bench.measure import options, rss, scratch_desk
from tests.bridges.chats.drivers import Matrix
from tests.harness import answer, until
from tests.hooks import Agent
from tests.matrix.phone import MatrixPhone
from tests.matrix.synapse import SYNAPSE_PYTHON, Synapse

ROUNDS = 20
AT_ONCE = 5
DEFAULT_LIMIT = {"per_second": 0.2, "burst_count": 10}


@contextmanager
def paired(**settings):
    with (
        tempfile.TemporaryDirectory() as folder,
        Synapse(Path(folder), **settings) as synapse,
        MatrixPhone(synapse) as phone,
        scratch_desk() as desk,
    ):
        chat = Matrix(phone)
        chat.in_state(chat.set_up(desk).configure(matrix={"homeserver": synapse.url}).start(), "ok")
        yield desk, chat


def taps():
    times = []
    with paired() as (desk, chat):
        for number in range(ROUNDS):
            approval = desk.ask(f"make target-{number}")
            card = chat.shown(approval["id"], "Later")
            waiting = desk.connect("GET", f"/approvals/{approval['id']}?wait=30", token="agent")
            time.sleep(1)  # for the other reactions to go out
            began = time.perf_counter()
            chat.tap(card, "Allow")
            assert answer(waiting)[1]["status"] == "allowed"
            times.append((time.perf_counter() - began) * 1000)
        memory = rss(desk.process.pid)
    print(f"tap to waiting asker, Synapse included: {statistics.median(times):.0f} ms")
    print(f"memory with Matrix on: {memory:.0f} MiB")


def cards(name, **settings):
    """New conversations that all ask at once."""
    with paired(**settings) as (desk, chat):
        began, times = time.perf_counter(), []
        hooks = [
            Agent(desk, f"s{n}").open("PermissionRequest", f"make {n}") for n in range(AT_ONCE)
        ]

        def ready():
            return sum("Deny" in message.labels for message in chat.messages())

        for number in range(AT_ONCE):
            until(lambda number=number: ready() > number, 300)
            times.append(f"{time.perf_counter() - began:.1f}")
        for hook in hooks:
            hook.close()
    print(f"{AT_ONCE} cards at once, {name}: Allow and Deny are there after {', '.join(times)} s")


if __name__ == "__main__":
    options(__doc__)
    if SYNAPSE_PYTHON.exists():
        taps()
        cards("no rate limit")
        cards("Synapse's default limit", rc_message=DEFAULT_LIMIT)
    else:
        print("left out; `make synapse` installs the server")
