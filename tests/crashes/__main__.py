"""Kill the daemon many times: under mixed work, confined runs, the backlog and the real agents."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from tests.crashes import attached, backlog, confined, trial
from tests.fakes.telegram_api import FakeTelegram
from tests.harness import AGENT_BIN, Desk
from tests.matrix.phone import MatrixPhone
from tests.matrix.synapse import SYNAPSE_PYTHON, Synapse


def mixed_work(desk, **terms):
    folder = desk.project.with_name("synapse")
    folder.mkdir()
    with FakeTelegram() as phone, Synapse(folder) as synapse, MatrixPhone(synapse) as matrix:
        return trial.trial(desk, phone, matrix, **terms)


def holds(name, run, total, batch, known_sabotage):
    """In batches, since the fake phone and the agents slow down as their histories grow."""
    sabotage = [fault for fault in options.sabotage if fault in known_sabotage]
    held = True
    for seed, start in enumerate(range(0, total, batch), options.seed):
        kills = min(batch, total - start)
        folder = Path(tempfile.mkdtemp(prefix="nightdesk-crashes-"))
        desk = Desk(folder)
        try:
            broken, counts = run(desk, kills=kills, seed=seed, sabotage=sabotage)
        finally:
            desk.stop()
        verdict = f"BROKEN {broken}, see {folder}" if broken else "every promise held"
        print(f"{name}, seed {seed}, {kills} kills: {verdict}; {counts}", flush=True)
        held &= not broken
        if not broken:
            shutil.rmtree(folder)
    return held


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--kills", type=int, default=500, help="under mixed work")
parser.add_argument("--confined-kills", type=int, default=100, help="under confined runs")
parser.add_argument("--backlog-kills", type=int, default=100, help="under the queue and landing")
parser.add_argument("--agent-kills", type=int, default=100, help="under the real agents")
parser.add_argument("--seed", type=int, default=1)
faults = [*trial.SABOTAGE, *confined.SABOTAGE, *backlog.SABOTAGE, *attached.SABOTAGE]
parser.add_argument("--sabotage", choices=faults, action="append", default=[])
options = parser.parse_args()
if options.agent_kills and not AGENT_BIN.exists():
    parser.error("the agents are not installed: run `make agents`, or give --agent-kills 0")
if options.kills and not SYNAPSE_PYTHON.exists():
    parser.error("Synapse is not installed: run `make synapse`, or give --kills 0")
results = [
    holds("mixed work", mixed_work, options.kills, 100, trial.SABOTAGE),
    holds("confined runs", confined.trial, options.confined_kills, 50, confined.SABOTAGE),
    holds("backlog", backlog.trial, options.backlog_kills, 50, backlog.SABOTAGE),
    holds("real agents", attached.trial, options.agent_kills, 25, attached.SABOTAGE),
]
sys.exit(not all(results))
